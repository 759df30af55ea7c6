import pytest

from openworld.flows.formats.encodings import read_text, report_guess
from tests.flows.formats.samples import read

SAVED = [
    ("cp1252", "I can’t log in"),
    ("cp1252", "Refund 5 €"),
    ("cp1252", "Ask Müller"),
    ("cp1252", "café"),
    ("cp1252", "a naïve question"),
    ("cp1252", "Perché il mio ordine è in ritardo?"),
    ("cp1254", "Şifremi değiştir"),
    ("cp1250", "Proszę zmienić moje hasło"),
    ("cp1251", "Забронируй переговорную"),
    ("cp932", "パスワードを変更したい"),
]


@pytest.fixture(autouse=True)
def _nothing_reported_yet():
    report_guess.cache_clear()


@pytest.mark.parametrize(("encoding", "text"), SAVED)
@pytest.mark.parametrize("layout", ["text,success\n%s,false\n", '{"text": "%s"}\n', '[{"text": "%s"}]'])
def test_text_in_a_windows_code_page_is_read(encoding, text, layout):
    assert [each.text for each in read((layout % text).encode(encoding))] == [text]


def test_a_guess_is_reported_once_and_the_option_overrules_it(caplog):
    content = "text\nŞifremi değiştir\nSiparişim nerede\n".encode("cp1254")
    assert read(content, encoding="cp1252")[1].text == "Sipariþim nerede"
    assert not caplog.messages
    assert read(content)[1].text == "Siparişim nerede"
    assert caplog.messages == [
        "Text in sample is not UTF-8, so it is read as windows-1254. If that is wrong, give --encoding."
    ]


def test_a_header_is_read_in_the_encoding_of_its_rows():
    content = "Запрос;Итог\nЗабронируй переговорную;no\n".encode("cp1251")
    [outcome] = read(content, "text=Запрос", "success=Итог")
    assert (outcome.text, outcome.success) == ("Забронируй переговорную", False)


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        (b"caf\xe9", "Zoë"),
        (b"\xff\xfe \xff\xfe", "Zoë"),
        ("Забронируй".encode()[:-1], "plain"),
        *((damage, "plain") for damage in (b"a \xff b", b"a \xc3( b", b"cut \xe2\x80", b"\xff\xfe \xff\xfe")),
    ],
)
def test_a_damaged_line_of_utf8_spoils_only_itself(bad, good, caplog):
    content = b'{"text": "%s"}\n{"text": "%s"}\n' % (bad, good.encode())
    first, second = read(content)
    assert (second.text, "--encoding" in getattr(first, "cause", caplog.text)) == (good, True)
    first, second = read(content, encoding="utf-8")
    assert (first.cause.startswith("invalid UTF-8"), second.text) == (True, good)


def test_a_log_that_starts_with_zeros_is_not_taken_for_utf32():
    assert read(bytes(64) + b'\n{"text": "a"}\n')[-1].text == "a"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1254"])
def test_a_small_file_reads_the_same_however_it_was_saved(encoding):
    content = "hesap\r\nŞifremi değiştir\rSiparişim nerede\n".encode(encoding)
    assert read_text(content, "known.txt") == "hesap\nŞifremi değiştir\nSiparişim nerede\n"

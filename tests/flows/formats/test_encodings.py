import pytest
from hypothesis import given
from hypothesis import strategies as st

from openworld.flows.formats.decoder import Decoder
from openworld.flows.formats.encodings import encoding_of, read_text, report_guess
from openworld.schemas.config import Config
from tests.flows.formats.samples import read

SAVED = [
    ("cp1252", "I can’t log in"),
    ("cp1252", "Refund 5 €"),
    ("cp1252", "Ask Müller"),
    ("cp1252", "café"),
    ("cp1252", "a naïve question"),
    ("cp1252", "Perché il mio ordine è in ritardo?"),
    ("cp1252", "Zoë"),
    ("gbk", "我想修改我的密码，应该怎么做"),
    ("cp949", "비밀번호를 변경하고 싶습니다"),
    ("cp874", "ฉันต้องการเปลี่ยนรหัสผ่าน"),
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
        (b"\xff\xfe \xff\xfe", "Забронируй"),
        ("Забронируй".encode()[:-1], "plain"),
        ("パスワードを変更したい".encode()[:-1], "plain"),
        (b"cut \xe2\x80", "I can’t, and I won’t"),
    ],
)
def test_a_damaged_line_of_utf8_is_a_reject_and_spoils_only_itself(bad, good, caplog):
    first, second = read(b'{"text": "%s"}\n{"text": "%s"}\n' % (bad, good.encode()))
    assert (first.cause[:13], second.text, caplog.messages) == ("invalid UTF-8", good, [])


def test_a_stray_zero_byte_does_not_make_utf8_a_code_page():
    assert encoding_of(b'{"text": "plain"}\n\0\n') == "utf-8"


def test_a_bad_byte_below_the_start_is_a_reject_that_names_the_option():
    *_, damaged, last = read(b'{"text": "plain"}\n' * 8_000 + b'{"text": "caf\xe9"}\n{"text": "Zo\xc3\xab"}')
    assert ("give --encoding" in damaged.cause, last.text) == (True, "Zoë")


@pytest.mark.parametrize("cut", [100, 128 << 10])
def test_utf8_whose_start_ends_inside_its_first_accent_is_still_utf8(cut):
    start = b'{"text": "plain"}\n{"text": "Zo'.ljust(cut - 1)
    decoder = Decoder(Config())
    *_, last = decoder.read_all([start + b"\xc3", b"", b'\xab"}\n'])
    assert last.content.endswith('ë"}'.encode())


def test_text_that_lacks_the_mark_of_the_given_encoding_is_one_reject():
    [reject] = read("text\nhello\n".encode("utf-16-le"), encoding="utf-16")
    assert "--encoding" in reject.cause


@pytest.mark.parametrize("damage", [b"a \xff b", b"a \xc3( b", b"cut \xe2\x80", b"\xff\xfe \xff\xfe"])
def test_stray_bytes_in_plain_ascii_may_be_a_code_page_and_are_never_read_in_silence(damage, caplog):
    content = b'{"text": "%s"}\n{"text": "plain"}\n' % damage
    first, second = read(content)
    assert (second.text, "--encoding" in getattr(first, "cause", caplog.text)) == ("plain", True)
    assert read(content, encoding="utf-8")[0].cause.startswith("invalid UTF-8")


def test_a_damaged_row_does_not_spoil_the_header():
    content = "Größe;Résultat\nZoë;no\n".encode() + b"caf\xe9;no\n"
    outcome, damaged = read(content, "text=Größe", "success=Résultat")
    assert (outcome.text, outcome.success, damaged.cause[:13]) == ("Zoë", False, "invalid UTF-8")


@given(st.text())
def test_valid_utf8_is_never_guessed_at(text):
    assert encoding_of(text.encode()) == "utf-8"


def test_a_log_that_starts_with_zeros_is_not_taken_for_utf32():
    assert read(bytes(64) + b'\n{"text": "a"}\n')[-1].text == "a"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1254"])
def test_a_small_file_reads_the_same_however_it_was_saved(encoding):
    content = "hesap\r\nŞifremi değiştir\rSiparişim nerede\n".encode(encoding)
    assert read_text(content, "known.txt") == "hesap\nŞifremi değiştir\nSiparişim nerede\n"

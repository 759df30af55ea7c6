import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openworld.configuration import load_config
from openworld.flows.formats.parser import parse_message
from openworld.flows.privacy import Redactor
from openworld.flows.privacy.stored_text import StoredText
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config, PrivacyConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.knowledge import Salts
from openworld.schemas.outcome import Origin, Reject
from openworld.schemas.records import LateScore, Span

REDACTOR = Redactor(PrivacyConfig())
ORIGIN = Origin("memory", 1)
BODY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"  # keys are put together here, so that no scanner trips on them
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----"

HIDDEN = {
    "email": ["ann.lee+bills@mail.example.co.uk", "o'brien@example.com", "josé@exämple.de"],
    "card": ["4111111111111111", "4111 1111 1111 1111", "5500-0000-0000-0004", "3782 822463 10005"],
    "phone": [
        *("+1 (415) 555-0132", "+14155550132", "+44 20 7946 0958", "+49 (0)30 901820", "(415) 555-0132"),
        *("415-555-0132", "415.555.0132", "1-800-555-0199", "020 7946 0958", "06 12 34 56 78"),
    ],
    "secret": [
        *(prefix + BODY for prefix in ("sk-", "sk-ant-api03-", "sk_live_", "ghp_", "xoxb-", "AIza", "hf_")),
        "AKIA" + "IOSFODNN7EXAMPLE",
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"{PEM}\nProc-Type: 4,ENCRYPTED\n{BODY}\nab==\n-----END RSA PRIVATE KEY-----",
        f"{PEM}\n{BODY}\n{BODY}",
    ],
}
EACH = [(kind, value) for kind, values in HIDDEN.items() for value in values]


def outcome(**fields):
    line = json.dumps({"text": "hello", **fields}).encode()
    return parse_message(line, ORIGIN, default_time=0, now=2e9, config=Config())[0]


@pytest.mark.parametrize(("kind", "value"), EACH)
def test_a_hit_becomes_a_placeholder_and_its_sentence_stays(kind, value):
    assert REDACTOR.text(f"Use {value}, please.") == f"Use [{kind}], please."
    assert REDACTOR.text(f"请用{value}。") == f"请用[{kind}]。"


@pytest.mark.parametrize(("kind", "value"), EACH)
def test_a_hit_is_found_inside_json_inside_json_which_stays_valid(kind, value):
    record = json.dumps({"input": json.dumps({"content": f"Use\n{value}"})})
    kept = REDACTOR.record(Reject("id", "file", 1, f"bad value {value}", record))
    assert kept.cause == f"bad value [{kind}]"
    content = json.loads(json.loads(kept.record)["input"])["content"]
    assert content == f"Use\n[{kind}]" if kind in ("card", "secret") else content.startswith(f"Use\n{kind}-")


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Authorization: Bearer abc123def456", "Authorization: Bearer [secret]"),
        ("Authorization: Basic dXNlcjpwYXNzd29yZA==", "Authorization: Basic [secret]"),
        ("postgres://app:p%2Fss%40w@db:5432/x", "postgres://app:[secret]@db:5432/x"),
        ("DB_PASSWORD=swordfish fails", "DB_PASSWORD=[secret] fails"),
        ('{"password": "correct horse"}', '{"password": "[secret]"}'),
        ("my password is hunter2 ok", "my password is [secret] ok"),
        ("https://x.test/?api_key=9f8e7d6c5b&page=2", "https://x.test/?api_key=[secret]&page=2"),
        ("https://x.test/?to=ann%40example.com&a=1", "https://x.test/?to=[email]&a=1"),
        ("call me on 4155550132.", "call me on [phone]."),
        ('{"phone": "555-0132"}', '{"phone": "[phone]"}'),
        ("in 2024 4111 1111 1111 1111 123", "in 2024 [card] 123"),
        ("mail 'ann@example.com'.", "mail '[email]'."),
        ("Password:\r\n  Zt81!ab", "Password:\r\n  [secret]"),
        ("**Password:** Zt81!ab, **Token**: `Zt81abZt81`", "**Password:** [secret], **Token**: `[secret]`"),
        ("<db:Password t='x'>swordfish</db:Password>", "<db:Password t='x'>[secret]</db:Password>"),
        ("<apiKey>9f8e7d6c5b</apiKey>", "<apiKey>[secret]</apiKey>"),
        ("run --db-password Zt81!ab --token 9f8e7d6c5b", "run --db-password [secret] --token [secret]"),
        ("curl -u ann:swordfish x; mysql -pZt81ab", "curl -u ann:[secret] x; mysql -p[secret]"),
        ("SMTP_PASS=swordfish ROOT_PW: Zt81!ab", "SMTP_PASS=[secret] ROOT_PW: [secret]"),
        ("redis://app:Zt#8/1?a@b@db/0", "redis://app:[secret]@db/0"),
        ("(my password is Zt&81;a(b)c), ok", "(my password is [secret]), ok"),
        ("Pwd=Zt&81;Server=db", "Pwd=[secret];Server=db"),
        ("desk415-555-0132or home020 7946 0958", "desk[phone]or home[phone]"),
        ("cell+14155550132, 415-555-0132x12", "cell[phone], [phone]x12"),
        ("VISA-4111111111111111 or 4111 1111 1111 1111exp 1/30", "VISA-[card] or [card]exp 1/30"),
    ],
)
def test_only_the_private_part_is_hidden(text, redacted):
    assert REDACTOR.text(text) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "order 112-1234567-1234567, #W2378156, 4111111111111112 and order number 415-555-0132",
        "on 2024-05-15 10:30:00+01:00, 01.02.2024 10:30, 05-06-2024 1200 or 1715769000000",
        "version 1.22.333, 10.0.19045.3803, 1.0.0+20240515 and react@18.2.0",
        "pay $1,234,567.89, 1 234 567,89 EUR or 0.4111111111111111 at +37.7749295",
        "550e8400-e29b-41d4-a716-446655440000 and 41111111-1111-1111-4111-111111111111",
        "ORA-00942, HTTP 503, 0x80070005, errno 111 from 192.168.100.200:8080, zip 02134-1234",
        "my password is wrong, invalid token: expired, max_tokens=4096, password: too short",
        "basic economy-class fare, the bearer of bad news, task-management-for-large-teams",
        "clone git@github.com:a/b.git, see logo@2x.png, call on 2024-05-15, 100% of C:\\new\\table",
        "commit fe4111111111111111, 4111111111111111c0de, INV-415-555-0132, order-4111111111111111",
        "method signature: findAllOrders, token: lexer.next(pos1), sales were 150 320 4100 and 200 300 4000",
        "--password option, --token $API_TOKEN, first_pass=true, boarding pass: LH4411, <token>word</token>",
        "Password:\nRemember me\nDB_PASSWORD=\nDB_PORT=5432, http://host:8080/@ann, 1.0rc+20240515",
    ],
)
def test_ordinary_figures_and_words_stay(text):
    assert REDACTOR.text(text) == text


def test_no_field_of_an_outcome_or_a_span_keeps_an_address():
    mail = "ann@example.com"
    names = ("id", "text", "error", "url", "user_id", "session_id", "strategy")
    nested = {"correction": {"text": mail, "response": mail}, "learning": {"id": mail, "category": mail}}
    whole = outcome(**dict.fromkeys(names, mail), **nested, tools=[mail], context={"owner": mail})
    names = ("trace_id", "text", "error", "url", "user_id", "session_id", "tool")
    fields = dict.fromkeys(names, mail) | {"context": {"owner": mail}, "tool_calls": (mail,)}
    span = Span(span_id="1", time=0, origin=ORIGIN, **fields)
    score = LateScore(id="1", outcome_id=mail, origin=ORIGIN)
    redacted = [REDACTOR.record(record) for record in (whole, span, score)]
    assert "example" not in repr(redacted)
    assert redacted[0].id == redacted[1].trace_id == redacted[2].outcome_id


def test_pseudonyms_keep_users_apart_whatever_the_spelling():
    ann, again, bob = (REDACTOR.name(name) for name in ("ann@x.com", "Ann@X.com", "bob@x.com"))
    assert ann == again != bob
    assert REDACTOR.name("+1 415 555 0132") == REDACTOR.name("+14155550132") != "+14155550132"
    assert [REDACTOR.name(name) for name in ("u-17", "4111111111111111", ann)] == [
        "u-17",
        "4111111111111111",
        ann,
    ]


def test_a_context_s_key_gives_a_secret_away_unless_the_context_is_older_than_that_rule():
    record = outcome(context={"api_key": "9f8e7d6c5b", "owner": f"user_{BODY}", "plan": "pro"})
    context = REDACTOR.record(record).context
    assert context.pop("api_key").startswith("secret-")
    assert context == {"owner": f"user_{BODY}", "plan": "pro"}
    stored = StoredText(PrivacyConfig())
    stored.rewrite({"context": record.context})
    assert Redactor(PrivacyConfig(), Salts("salt", unsalted=stored.pseudonyms)).record(record) == record


def test_users_add_patterns_or_turn_redaction_off():
    own = Redactor(PrivacyConfig(patterns=(r"EMP-\d+", r"badge (?P<badge>\w+)")))
    assert own.text("EMP-12 has badge X9, ann@x.com") == "[redacted] has badge [badge], [email]"
    record = outcome(text="ann@example.com")
    off = Redactor(PrivacyConfig(redact=False))
    assert (off.record(record), off.text(record.text)) == (record, record.text)


def test_a_pattern_that_runs_away_hides_the_whole_text(monkeypatch):
    monkeypatch.setattr("openworld.flows.privacy.redactor._PATTERN_SECONDS", 0.01)
    assert Redactor(PrivacyConfig(patterns=(r"(a|aa)+$",))).text("a" * 80 + "!") == "[redacted]"


@pytest.mark.parametrize(("pattern", "cause"), [("(ab", "no regular expression"), ("x*", "matches empty")])
def test_a_bad_pattern_is_refused_by_name(tmp_path, pattern, cause):
    (tmp_path / "c.toml").write_text(f"[privacy]\npatterns = ['{pattern}']")
    with pytest.raises(UsageError, match=f"privacy.patterns: .*{cause}"):
        load_config(tmp_path / "c.toml")


@given(st.text('\\u0d8%42@."n -+x', max_size=60), st.text(max_size=20))
def test_nothing_around_an_address_keeps_it_from_being_hidden(before, after):
    assert "ann@example" not in REDACTOR.text(f"{before} ann@example.com {after}")


@pytest.mark.parametrize("traced", [False, True])
def test_a_score_finds_its_outcome_in_a_context_with_a_pseudonym(traced):
    context = {"owner": "ann@example.com"}
    asked = {"id": "t", "text": "Pay it", "context": context}
    scored = {"id": "t", "name": "by ann@example.com", "score": 0, "context": context}
    lines = json.dumps(asked) + "\n" + json.dumps(scored)
    first, score = parse_message(lines.encode(), ORIGIN, default_time=0, now=0, config=Config())
    if traced:
        first = Span(trace_id="t", span_id="1", time=0, origin=ORIGIN, text="Pay it", context=context)
    redacted = [REDACTOR.record(score), REDACTOR.record(first)]
    assert "ann@" not in repr(redacted)
    assert [each.success for each in assemble(redacted)] == [False]

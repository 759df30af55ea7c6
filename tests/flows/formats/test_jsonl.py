import json
from array import array
from base64 import b64decode

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from openworld.flows.formats.parser import parse_message
from openworld.flows.formats.rejects import KEPT_BYTES, reject
from openworld.schemas.config import Config, ContextConfig, LimitsConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, OutcomeRecord, Reject
from openworld.schemas.vector import unit

ORIGIN = Origin("outcomes.jsonl", 7)
NOW = 1_800_000_000.0
FULL = {
    "response": "I could not find that order.",
    "steps": [
        {"tool": "search", "arguments": "order 7", "error": "not found", "result": "[]", "agent": "clerk"}
    ],
    "turns": [{"role": "user", "text": "Refund my order", "steps_before": 0}],
    "tokens": 1200,
    "seconds": 3.5,
    "attributes": {"model": "small"},
    "id": "a1",
    "text": "Refund my order",
    "context": {"agent": "support", "tenant": "acme"},
    "session_id": "s",
    "user_id": "u",
    "release": "1.2",
    "url": "https://example.com/trace/1",
    "success": False,
    "outcome": {"value": -0.5, "confidence": 0.9},
    "error": "Timeout",
    "tools": ["search", "refund", "search"],
    "learning": {"id": "l1", "category": "correction"},
    "strategy": "subagent",
    "attribution": {"value": -0.2, "activated": True, "withheld": False},
    "extraction": {"confidence": 0.1, "failed": False},
    "correction": {"text": "No, the other one", "response": "Done", "accepted": True},
    "embedding": [0.5, -1.0],
    "signals": ["looped", "unrecovered_error", "refused"],
}


def parse(record, origin=ORIGIN, **sections):
    line = record if isinstance(record, bytes) else json.dumps(record).encode()
    options = {"default_time": 1000.0, "now": NOW, "config": Config(**sections), "format": "jsonl"}
    for result in parse_message(line, origin, **options):
        if isinstance(result, Reject):
            raise BadRecordError(result.cause)
        return result
    raise BadRecordError("blank")


def test_every_field_of_the_record_reaches_the_outcome():
    assert {*FULL, "time"} == set(OutcomeRecord.__struct_fields__)
    outcome = json.loads(msgspec.json.encode(parse(FULL | {"time": 1_700_000_000})))
    outcome["embedding"] = array("d", b64decode(outcome["embedding"])).tolist()
    assert {name: outcome[name] for name in FULL} == FULL
    assert outcome["time"] == 1_700_000_000


def test_text_alone_is_enough():
    outcome = parse({"text": "hi"})
    assert (outcome.time, outcome.context, outcome.success, outcome.origin) == (1000.0, {}, None, ORIGIN)


def test_null_means_absent_and_unknown_fields_are_ignored():
    noisy = dict.fromkeys(OutcomeRecord.__struct_fields__) | {"latency": float("nan"), "extra": {"a": [1]}}
    assert parse(noisy | {"id": "a", "text": "hi"}) == parse({"id": "a", "text": "hi"})


def test_a_blank_string_means_absent():
    blanks = dict.fromkeys(["time", "session_id", "user_id", "release", "url", "error", "strategy"], " ")
    nested = {"learning": {"id": ""}, "correction": {"text": ""}, "context": {"tenant": "", "agent": None}}
    assert parse({"id": "a", "text": "hi"} | blanks | nested) == parse({"id": "a", "text": "hi"})
    assert parse({"id": "", "text": "hi"}).id


def test_integer_ids_become_strings_and_zero_is_not_absent():
    outcome = parse({"text": "hi", "id": 0, "session_id": 2**70, "context": {"shard": 0}, "time": 0})
    assert (outcome.id, outcome.session_id) == ("0", str(2**70))
    assert (outcome.context, outcome.time) == ({"shard": "0"}, 0)


def test_a_derived_id_depends_on_source_position_and_content():
    ids = [
        parse({"text": "hi"}).id,
        parse({"text": "ho"}).id,
        parse({"text": "hi"}, Origin("other.jsonl", 7)).id,
        parse({"text": "hi"}, Origin("outcomes.jsonl", 8)).id,
    ]
    assert len(set(ids)) == 4


@pytest.mark.parametrize("line", [b'{"text":"hi"}\n', b'{"text":"hi"}\r\n', b'\xef\xbb\xbf{"text":"hi"}'])
def test_line_endings_and_a_byte_order_mark_change_nothing(line):
    assert parse(line) == parse(b'{"text":"hi"}')


def test_the_context_hash_depends_on_the_context_alone():
    def digest(text, **context):
        return parse({"text": text, "context": context}).context_hash

    assert digest("x", a="1", b="2") == digest("y", b="2", a="1")
    assert len({digest("x", a="1", b="2"), digest("x", a="2", b="1"), digest("x", a="1,b=2")}) == 3
    assert digest("x") == "96c62886d0037405"  # state is keyed by it, so it may never change


def test_context_keys_choose_what_sets_contexts_apart():
    record = {"text": "x", "context": {"tenant": "acme", "request": "r1"}}
    outcome = parse(record, context=ContextConfig(keys=("tenant", "agent")))
    assert outcome.context == {"tenant": "acme"}
    assert outcome.context_hash == parse({"text": "y", "context": {"tenant": "acme"}}).context_hash


def test_half_an_emoji_or_a_stray_byte_in_a_file_name_loses_no_record():
    outcome = parse(rb'{"text": "cut \ud83d", "error": "\ud83d\ude00"}', Origin("caf\udce9.jsonl", 1))
    assert (outcome.text, outcome.error) == ("cut \ufffd", "😀")
    assert outcome.origin.source == "caf\ufffd.jsonl"


@pytest.mark.parametrize("scale", [1e-320, 1e-200, 1, 1e200, 4e307])
def test_a_vector_keeps_its_direction_at_any_scale(scale):
    outcome = parse({"text": "x", "embedding": [3 * scale, -4 * scale]})
    np.testing.assert_allclose(unit(outcome.ready_vector), [0.6, -0.8], atol=1e-3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"text": "hi"', "invalid JSON.*column 14"),
        (b'{"text": "a"}{"text": "b"}', "invalid JSON"),
        (b'["hi"]', "must be a JSON object.*resolved"),
        (b"null", "must be a JSON object"),
        (b'{"wish": "hi"}', "text is missing.*--map text=NAME.*wish"),
        (b'{"text": null}', "text is missing"),
        (b'{"text": " \\n"}', "text is empty"),
        (b'{"text": 5}', "text: expected str, got int"),
        (b'{"text": "x", "success": "maybe"}', "success: expected bool, got str"),
        (b'{"text": "x", "success": 2}', "success: expected bool, got int"),
        (b'{"text": "x", "time": true}', "time: expected .*, got bool"),
        (b'{"text": "x", "id": true}', "id: expected .*, got bool"),
        (b'{"text": "x", "tools": 7}', "tools: expected array"),
        (b'{"text": "x", "tools": "search"}', "tools: expected array"),
        (b'{"text": "x", "tools": ["a", 1]}', r"tools\[1\]: expected str"),
        (b'{"text": "x", "context": {"a": []}}', "context: expected"),
        (b'{"text": "x", "outcome": {"value": true}}', "outcome.value: expected float, got bool"),
        (b'{"text": "x", "outcome": {"value": 1.5}}', "outcome.value: out of range.*<= 1"),
        (b'{"text": "x", "attribution": {"value": NaN}}', "attribution.value: out of range"),
        (b'{"text": "x", "extraction": {"confidence": -0.1}}', "extraction.confidence: out of range"),
        (b'{"text": "x", "time": NaN}', "time nan is not a date"),
        (b'{"text": "x", "embedding": [1, NaN]}', "embedding holds NaN"),
        (b'{"text": "x", "embedding": [1, -Infinity]}', "embedding holds an infinite"),
        (b'{"text": "x", "embedding": [1, 1e999]}', "embedding holds an infinite"),
        (b'{"text": "x", "embedding": [1, null]}', r"embedding\[1\]: expected float, got null"),
        (b'{"text": "x", "embedding": [true]}', r"embedding\[0\]: expected float, got bool"),
        (b'{"text": "x", "embedding": []}', "embedding is empty"),
        (b'{"text": "x", "embedding": [0, -0.0]}', "embedding is a zero vector"),
        pytest.param(b'{"text": "x", "embedding": [%s]}' % (b"9" * 400), "embedding", id="huge integer"),
        pytest.param(b'{"text": "x", "id": %s}' % (b"9" * 5000), "too many digits", id="endless integer"),
        pytest.param(b'{"text": "x", "a": %s}' % (b"[" * 99_999 + b"]" * 99_999), "too deeply", id="deep"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(line, cause):
    with pytest.raises(BadRecordError, match=cause):
        parse(line)


def test_a_line_over_the_limit_names_the_setting():
    line = b'{"text":"hi"}'
    assert parse(line + b"\r\n", limits=LimitsConfig(record_bytes=len(line))).text == "hi"
    with pytest.raises(BadRecordError, match=r"too long.*limits\.record_bytes"):
        parse(line, limits=LimitsConfig(record_bytes=len(line) - 1))


def test_a_reject_is_bounded_valid_text_with_a_derived_id():
    bad = reject(Origin("caf\udce9", 3), "why \ud800" * 1000, b"ok \xff\0" * 100_000)
    assert bad.record.startswith(r"ok \xff\x00ok")
    assert len(bad.record) <= KEPT_BYTES
    assert len(msgspec.json.encode(bad)) < 2 * KEPT_BYTES
    assert reject(ORIGIN, "a", b"x").id == reject(ORIGIN, "b", b"x\n").id != reject(ORIGIN, "a", b"y").id


any_text = st.text(st.characters(exclude_categories=()), max_size=12)
nested_names = st.sampled_from(["value", "confidence", "id", "text", "failed"]) | any_text
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(nested_names, inner, max_size=3),
    max_leaves=4,
)
odd_fields = st.dictionaries(st.sampled_from(OutcomeRecord.__struct_fields__), json_values, max_size=2)


@st.composite
def damaged_lines(draw):
    line = json.dumps(FULL).encode()
    at = draw(st.integers(0, len(line)))
    return line[:at] + draw(st.binary(max_size=3)) + line[at + draw(st.integers(0, 3)) :]


@settings(max_examples=600)
@given(st.binary() | damaged_lines() | odd_fields.map(lambda odd: json.dumps(FULL | odd).encode()))
def test_any_bytes_give_an_outcome_or_a_reject_that_can_be_stored(line):
    try:
        result = parse(line)
    except BadRecordError as error:
        result = reject(ORIGIN, str(error), line)
    assert msgspec.json.decode(msgspec.json.encode(result), type=type(result)) == result


def test_a_vector_that_an_older_inbox_holds_as_numbers_is_the_same_vector():
    outcome = parse({"text": "pay", "embedding": [0.5, -1]})
    stored = msgspec.json.encode(msgspec.to_builtins(outcome) | {"embedding": [0.5, -1]})
    assert msgspec.json.decode(stored, type=type(outcome)).ready_vector == outcome.ready_vector

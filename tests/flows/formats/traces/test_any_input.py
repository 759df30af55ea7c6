"""No input crashes a reader: whatever is wrong becomes a reject."""

import copy
import json
from contextlib import suppress

import msgspec
from google.protobuf.json_format import ParseDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from openworld.flows.formats.frames import looks_like_otlp_protobuf
from openworld.flows.formats.jsonl import load_json
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.traces.documents import READERS, read_document, recognise
from openworld.flows.formats.traces.protobuf import read_otlp_protobuf
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import Origin, Outcome
from tests.flows.formats.traces import samples, test_chat
from tests.flows.formats.traces.samples import ASK, PLACE, genai, otlp, span

SEEDED = settings(max_examples=400, derandomize=True, database=None, deadline=None)
EVALUATION = {"gen_ai.evaluation.name": "Tone", "gen_ai.evaluation.score.value": 0.1}
NUMBERED = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": ASK, "error.type": "NoSlot"}
TRACE = otlp(span(1, genai(ASK), events=[("gen_ai.evaluation.result", EVALUATION)]), span(2, NUMBERED))
MESSAGE = ParseDict(
    otlp(span(1, genai(ASK) | NUMBERED, trace="q83vEjRWeJCrze8SNFZ4kA==")), TracesData()
).SerializeToString()
DOCUMENTS = [
    TRACE,
    samples.otlp_logs({"eventName": "gen_ai.user.message", "traceId": "a", "body": samples.any_value(ASK)}),
    {
        "context": {"trace_id": "0xa", "span_id": "0xb"},
        "attributes": NUMBERED,
        "status": {"status_code": "OK"},
    },
    samples.jaeger(),
    samples.langfuse(scores=[samples.langfuse_score("quality", 1)]),
    {
        "messages": test_chat.OPENAI + test_chat.RESPONSES + test_chat.ANTHROPIC,
        "reward": 1,
        "time": 5,
        "id": 1,
    },
    {"id": "r1", "success": False, "outcome": {"value": 1}, "context": {"a": "b"}, "score": 1, "name": "n"},
]
AWKWARD = [
    "\ud83d",
    "[" * 5000,
    '{"a":' * 5000,
    "{'a': {1}, 'attributes': {2: b''}}",
    '"\\ud83d"',
    "9" * 5000,
    10**400,
    "user",
]
KEYS = ["role", "type", "content", "message", "value", "data", "gen_ai.prompt.1", "gen_ai.prompt.0.role.²"]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from(AWKWARD + KEYS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=4,
)


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def check(records):
    for record in records:  # as the sort on disk will, and a snapshot
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(record), type=type(record)) == record
    for result in assemble(records):
        assert result.text.strip() if isinstance(result, Outcome) else result.cause


def read_as_every_format(given):
    document = load_json(json.dumps(given))
    assert recognise(document) in (None, *READERS)
    for name in READERS:
        with suppress(BadRecordError):
            check(read_document(name, document, Reading(Origin("f", 1), **PLACE, config=Config())))


@SEEDED
@given(st.sampled_from(DOCUMENTS), st.lists(st.tuples(st.integers(0, 999), VALUES), min_size=1, max_size=3))
def test_a_document_with_any_values_in_it_is_read_or_refused(sample, changes):
    document = copy.deepcopy(sample)
    found = list(places(document))
    for place, value in changes:
        holder, key = found[place % len(found)]
        holder[key] = value
    read_as_every_format(document)


def test_an_awkward_value_in_every_place_is_read_or_refused():
    for document in copy.deepcopy(DOCUMENTS):
        for holder, key in list(places(document)):
            before = holder[key]
            for holder[key] in (None, [], {}, [[{}]], -1.5, *AWKWARD[::2]):
                read_as_every_format(document)
            holder[key] = before


@SEEDED
@given(st.integers(0, 999), st.integers(0, 20), st.binary(max_size=8), st.booleans())
def test_damaged_protobuf_is_read_or_refused(start, lost, added, prefixed):
    whole = MESSAGE
    whole = len(whole).to_bytes(4) + whole if prefixed else whole
    start %= len(whole)
    payload = whole[:start] + added + whole[start + (lost or len(added)) :]
    assert looks_like_otlp_protobuf(payload) in (True, False)
    with suppress(BadRecordError):
        check(read_otlp_protobuf(payload, Reading(Origin("f", 1), **PLACE, config=Config())))

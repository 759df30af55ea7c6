"""`response`, `steps` and `attributes`, from each kind of input."""

import json
from itertools import permutations

import pytest

from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.parser import parse_message
from openworld.flows.formats.rows import Row
from openworld.operators.join.assembly import assemble
from openworld.schemas.config import Config, InputConfig
from openworld.schemas.outcome import Origin, Role, Step, Turn

ASKED = {"role": "user", "content": "Book me a flight to Oslo"}
CALLS = {
    "role": "assistant",
    "tool_calls": [
        {"id": "a", "function": {"name": "pay", "arguments": '{"card": 1}'}},
        {"id": "b", "function": {"name": "pay", "arguments": '{"card": 2}'}},
    ],
}
RESULTS = [
    {"role": "tool", "tool_call_id": "b", "content": "Error: declined"},
    {"role": "tool", "tool_call_id": "a", "content": "paid"},
]
ANSWER = {"role": "assistant", "content": "One card was declined."}
STEPS = (Step("pay", '{"card": 1}', result="paid"), Step("pay", '{"card": 2}', *["Error: declined"] * 2))


def records(document, **settings):
    config, content = Config(input=InputConfig(**settings)), json.dumps(document).encode()
    return list(parse_message(content, Origin("log", 1), default_time=1e9, now=2e9, config=config))


def read(document, **settings):
    [outcome] = assemble(records(document, **settings))
    return outcome


def jaeger(*spans):
    def span(number, tags):
        listed = [{"key": k, "value": v if isinstance(v, str) else json.dumps(v)} for k, v in tags.items()]
        parent = {"parentSpanID": "1"} if number > 1 else {}
        return {"spanID": str(number), "startTime": 1_700_000_000 + number, "tags": listed, **parent}

    return {"traceID": "ab", "spans": [span(number, tags) for number, tags in enumerate(spans, 1)]}


def chat_span(said, answer, **more):
    sent = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small", "gen_ai.provider.name": "acme"}
    return sent | {"gen_ai.input.messages": said, "gen_ai.output.messages": [answer], **more}


def test_steps_imply_tools_and_their_errors_are_no_verdict():
    outcome = read({"text": "pay", "steps": [{"tool": "pay", "arguments": {"to": "Zoë"}, "error": "late"}]})
    assert outcome.steps == (Step("pay", '{"to": "Zoë"}', "late"),)
    assert (outcome.tools, outcome.error) == (("pay",), None)


@pytest.mark.parametrize("other", [7, True, [1, "a", {}], {"status": [200]}])
def test_a_field_of_the_same_name_and_another_shape_is_ignored(other):
    outcome = read({"text": "pay", "response": other, "steps": other, "attributes": other})
    assert (outcome.response, outcome.steps, outcome.attributes) == (None, None, None)


def read_row(cells, *entries):
    config = Config(input=InputConfig(map=entries))
    return Row(cells, Reading(Origin("table", 1), 0, 0, config, table=True)).record()


def test_columns_fill_them_by_their_usual_names_or_by_a_map():
    row = {"Prompt": "pay", "Output": '{"answer": "No."}', "Model": "small", "Variant": "b"}
    row |= {"tools": "pay; find; pay", "error": "late", "error_tool": "pay"}
    record = read_row(row, "attributes.prompt=Variant")
    assert (record.response, record.attributes) == ("No.", {"model": "small", "prompt": "b"})
    assert record.steps == [Step("pay"), Step("find"), Step("pay", error="late")]


@pytest.mark.parametrize(
    ("cell", "tools"),
    [("read_file pay", ("read_file", "pay")), ("Web Search", ("Web Search",)), ("a_b, c d", ("a_b", "c d"))],
)
def test_spaces_separate_tools_only_where_they_are_names_from_code(cell, tools):
    row = {"text": "pay", "tools": cell}
    assert read_row(row).tools == tools


def test_a_setting_names_more_attributes():
    wanted = {"attributes": ("region",)}
    documents = (
        {"text": "pay", "region": "eu"},
        {"messages": [ASKED], "metadata": {"region": "eu"}},
        jaeger({"input.value": ASKED["content"], "region": "eu"}),
    )
    assert [read(each, **wanted).attributes for each in documents] == [{"region": "eu"}] * 3
    assert [read(each).attributes for each in documents] == [None] * 3


def test_a_transcript_pairs_each_result_with_its_call():
    outcome = read({"model": "small", "messages": [ASKED, CALLS, *RESULTS, ANSWER]})
    assert outcome.steps == STEPS
    assert outcome.turns == (Turn(Role.USER, ASKED["content"], 0), Turn(Role.ASSISTANT, outcome.response, 2))
    assert outcome.attributes == {"model": "small"}


def test_a_trace_of_model_calls_alone_has_steps_in_whatever_order_its_spans_come():
    last = chat_span([ASKED, CALLS, *RESULTS], ANSWER, **{"gen_ai.response.model": "small-2025"})
    first = chat_span([ASKED], CALLS | {"content": "One moment."})
    for spans in permutations(records(jaeger({}, first, last))):
        [outcome] = assemble(spans)
        assert (outcome.steps, outcome.response, outcome.error) == (STEPS, ANSWER["content"], STEPS[1].error)
        assert outcome.attributes == {"model": "small", "provider": "acme"}


def test_the_root_gives_the_answer_and_a_tool_span_its_arguments_and_error():
    root = {"input.value": ASKED["content"], "output.value": {"answer": "Sorry."}}
    tool = {"openinference.span.kind": "TOOL", "tool.name": "pay", "input.value": {"card": 2}}
    outcome = read(jaeger(root, tool | {"output.value": "Error: declined"}, chat_span([ASKED], ANSWER)))
    assert (outcome.steps, outcome.response, outcome.error) == (STEPS[1:], "Sorry.", "Error: declined")


def test_langfuse_gives_the_model_and_the_prompt_of_its_generation():
    step = {"startTime": "2025-03-14T09:30:01Z", "parentObservationId": "p"}
    observations = [
        step | {"id": "g", "type": "GENERATION", "model": "small", "promptName": "book", "promptVersion": 7},
        step | {"id": "t", "type": "TOOL", "name": "pay", "input": {"card": 1}, "output": "paid"},
    ]
    trace = {"id": "1", "timestamp": "2025-03-14T09:30:00Z", "input": ASKED["content"], "output": "Booked."}
    outcome = read(trace | {"observations": observations})
    assert (outcome.steps, outcome.response) == (STEPS[:1], "Booked.")
    assert outcome.attributes == {"model": "small", "prompt": "book:7"}

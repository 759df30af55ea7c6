import base64
import json
from itertools import permutations, product

import pytest

from openworld.schemas.config import Config, ContextConfig, TracesConfig
from tests.flows.formats.traces.samples import (
    ASK,
    START,
    TRACE,
    any_value,
    failing_by,
    genai,
    jaeger,
    only,
    otlp,
    otlp_logs,
    pairs,
    read,
    records,
    said,
    span,
)

TOOL = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "reschedule"}
FAILED = {"gen_ai.evaluation.name": "Relevance", "gen_ai.evaluation.score.label": "fail"}
LANGCHAIN = {"lc": 1, "type": "constructor", "id": ["langchain", "HumanMessage"], "kwargs": {"content": ASK}}


@pytest.mark.parametrize(
    "attributes",
    [
        genai(ASK),
        {"gen_ai.input.messages": json.loads(genai(ASK)["gen_ai.input.messages"])},
        {
            "gen_ai.prompt.0.role": "system",
            "gen_ai.prompt.0.content": "You arrange deliveries.",
            "gen_ai.prompt.10.role": "user",
            "gen_ai.prompt.10.content": json.dumps([{"type": "text", "text": ASK}]),
            "gen_ai.prompt.2.role": "user",
            "gen_ai.prompt.2.content": "Where is my parcel?",
        },
        {"gen_ai.prompt": str(said(ASK))},
        {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": ASK},
        {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.type": "text",
            "llm.input_messages.0.message.contents.0.message_content.text": ASK,
        },
        {"openinference.span.kind": "CHAIN", "input.value": json.dumps({"input": ASK, "history": []})},
        {"openinference.span.kind": "LLM", "input.value": json.dumps({"messages": [[LANGCHAIN]]})},
        {"input.value": json.dumps({"messages": [["user", ASK]]})},
        {"traceloop.entity.input": json.dumps({"args": ["u-7", ASK], "kwargs": {}})},
        {"ai.prompt": json.dumps({"system": "You arrange deliveries.", "prompt": ASK})},
    ],
)
def test_each_convention_gives_the_request(attributes):
    assert only(otlp(span(1), span(2, attributes))).text == ASK


@pytest.mark.parametrize(
    "event",
    [
        ("gen_ai.user.message", {"content": ASK}),
        ("gen_ai.user.message", {"gen_ai.event.content": json.dumps({"content": ASK})}),
        ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(said(ASK))}),
        ("gen_ai.client.inference.operation.details", genai(ASK)),
    ],
)
def test_span_events_give_the_request(event):
    assert only(otlp(span(1, events=[("gen_ai.system.message", {"content": "Be brief"}), event]))).text == ASK


def test_messages_sent_as_logs_join_their_trace():
    logs = [
        {"eventName": f"gen_ai.{role}.message", "traceId": TRACE, "body": any_value({"content": text})}
        for role, text in [("user", "Where is my parcel?"), ("assistant", "In Leeds."), ("user", ASK)]
    ]
    assert only(otlp(span(1)), otlp_logs({"body": any_value("started")}, *logs)).text == ASK


def test_spans_in_any_order_make_the_same_outcome():
    spans = [
        span(1, {"user.id": "u1"}),
        span(2, genai(ASK) | {"gen_ai.conversation.id": "s1"}),
        span(3, TOOL | {"error.type": "NoSlot"}),
        span(4, genai("Summarise the result for the customer")),
    ]
    resource = {"service.name": "courier", "service.version": "3.1"}
    [outcome] = {repr(only(otlp(*order, resource=resource))) for order in permutations(spans)}
    found = only(otlp(*spans, resource=resource))
    assert repr(found) == outcome
    assert (found.id, found.time, found.text) == (TRACE, START + 1, ASK)
    assert (found.tools, found.error, found.success) == (("reschedule",), "NoSlot", None)
    assert (found.user_id, found.session_id, found.release) == ("u1", "s1", "3.1")
    assert found.context == {"service": "courier"}


def test_the_wrappings_of_tempo_and_of_protobufs_own_json_are_read():
    encoded = span(1, genai(ASK), trace=base64.b64encode(bytes.fromhex(TRACE)).decode())
    old = {"batches": [{"instrumentationLibrarySpans": [{"spans": [encoded]}]}]}
    for document in (
        old,
        {"trace": otlp(encoded)},
        {"result": otlp(span(1, genai(ASK), trace=TRACE.upper()))},
    ):
        assert (only(document).id, only(document).text) == (TRACE, ASK)


def test_jaegers_own_json_is_read():
    outcome = only(jaeger())
    assert (outcome.id, outcome.time, outcome.text) == (TRACE[:16].zfill(32), START, ASK)
    assert (outcome.tools, outcome.error, outcome.release) == (("reschedule",), "NoSlot", "3.1")


@pytest.mark.parametrize(
    ("history", "request_text"),
    [
        (["Where is my parcel?", "In Leeds. Anything else?", ASK], ASK),
        (["Hello", "Hi! How can I help?", ASK, "Your order number?", "It's 4471-B"], ASK),
        ([ASK, "Which parcel?", "The blue lamp"], f"{ASK}\nThe blue lamp"),
    ],
)
def test_a_trace_is_about_its_own_turn_of_the_conversation(history, request_text):
    assert only(otlp(span(1, {"gen_ai.input.messages": json.dumps(said(*history))}))).text == request_text


def test_a_retrievers_query_beats_the_prompt_that_quotes_it():
    retriever = span(2, {"openinference.span.kind": "RETRIEVER", "input.value": ASK})
    assert only(otlp(span(1), retriever, span(3, genai(f"Notes: none.\nQuestion: {ASK}")))).text == ASK


def test_a_models_calls_stand_in_for_missing_tool_spans():
    answer = {
        "gen_ai.completion.0.tool_calls.0.name": "find",
        "gen_ai.completion.0.tool_calls.1.name": "move",
    }
    assert only(otlp(span(1, genai(ASK) | answer))).tools == ("find", "move")


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"status": {"code": 2, "message": "no slot"}}, "no slot"),
        ({"status": {"code": "STATUS_CODE_ERROR"}}, "error in step 2"),
        ({"status": {"code": 2}, "events": [("exception", {"exception.type": "NoSlot"})]}, "NoSlot"),
        ({"status": {"code": 1}, "events": [("exception", {"exception.type": "Retried"})]}, None),
    ],
)
def test_a_status_marks_an_error(fields, error):
    assert only(otlp(span(1, genai(ASK)), span(2, **fields))).error == error


def test_the_settings_say_which_errors_and_finish_reasons_fail():
    model = span(1, genai(ASK) | {"gen_ai.response.finish_reasons": ["length"]})
    document = otlp(model, span(2, TOOL | {"error.type": "NoSlot"}))
    recovered = only(document, config=failing_by(error_status="root", assume_success=True))
    assert (recovered.success, recovered.error) == (True, None)
    assert only(otlp(model), config=failing_by(finish_reasons=("length",))).error == "finish reason: length"


def test_an_evaluation_beats_a_tool_error():
    passed = (
        "gen_ai.evaluation.result",
        {"gen_ai.evaluation.name": "Tone", "gen_ai.evaluation.score.value": 0.9},
    )
    outcome = only(otlp(span(1, genai(ASK), events=[passed]), span(2, TOOL | {"error.type": "NoSlot"})))
    assert (outcome.success, outcome.error) == (True, "NoSlot")


def test_an_evaluation_finds_its_trace_by_either_id_in_either_order():
    trace = otlp(span(1, genai(ASK) | {"gen_ai.response.id": "resp-1"}))
    by_response = FAILED | {"gen_ai.response.id": "resp-1"}
    for score in (
        otlp_logs({"eventName": "gen_ai.evaluation.result", "traceId": TRACE, "attributes": pairs(FAILED)}),
        otlp_logs({"eventName": "gen_ai.evaluation.result", "attributes": pairs(by_response)}),
        otlp(span(1, events=[("gen_ai.evaluation.result", by_response)], trace="ab" * 16)),
    ):
        assert only(trace, score).success is only(score, trace).success is False


def test_a_bad_span_is_rejected_alone():
    later = span(1, trace="ab" * 16, startTimeUnixNano=str(2 * START * 10**9))
    spans = span(2, trace=""), later, span(1, genai(ASK))
    no_id, future, outcome = read(otlp(*spans))
    assert "no trace id" in no_id.cause
    assert "in the future" in future.cause
    assert outcome.text == ASK


def test_a_tools_input_is_never_the_request():
    assert "no request" in only(otlp(span(1), span(2, TOOL | {"input.value": ASK}))).cause


def test_the_settings_choose_the_context_and_the_link():
    config = Config(
        context=ContextConfig(("tenant",)), traces=TracesConfig(url="https://t.example/{trace_id}")
    )
    outcome = only(otlp(span(1, {"tenant": "acme"}), span(2, genai(ASK))), config=config)
    assert (outcome.context, outcome.url) == ({"tenant": "acme"}, f"https://t.example/{TRACE}")


@pytest.mark.parametrize("seconds", [0, 600, 20 * 86_400, START - 400 * 86_400, 2 * START])
def test_a_span_with_an_impossible_start_is_used_and_does_not_date_its_trace(seconds):
    outcome = only(otlp(span(1), span(2, genai(ASK), startTimeUnixNano=str(seconds * 10**9))))
    assert (outcome.text, outcome.time) == (ASK, START + 1)


def test_the_whole_input_is_believed_where_numbered_messages_were_dropped():
    kept = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Any rain?"}
    whole = {"input.value": json.dumps({"messages": said("Any rain?", "None.", ASK)})}
    assert only(otlp(span(1, kept | whole, droppedAttributesCount=4))).text == ASK


def event(number, name, body=None, attributes=None):
    place = {"traceId": TRACE, "spanId": f"{1:016x}", "timeUnixNano": str((START + number) * 10**9)}
    return place | {"eventName": name, "body": any_value(body or {}), "attributes": pairs(attributes or {})}


@pytest.mark.parametrize("order", [1, -1])
def test_a_prompt_that_is_logged_one_message_at_a_time_gives_its_last_request(order):
    turns = enumerate(said("Will it rain today?", "No.", ASK), 2)
    logs = [otlp_logs(event(n, f"gen_ai.{m['role']}.message", {"content": m["content"]})) for n, m in turns]
    assert only(*logs[::order], otlp(span(1, {"gen_ai.operation.name": "chat"}))).text == ASK


def test_a_call_that_is_both_on_its_span_and_in_a_log_counts_once():
    answer = [{"role": "assistant", "parts": [{"type": "tool_call", "name": "reschedule"}]}]
    told = genai(ASK) | {"gen_ai.output.messages": json.dumps(answer)}
    logs = otlp_logs(event(2, "gen_ai.client.inference.operation.details", attributes=told))
    assert only(otlp(span(1, told)), logs).tools == ("reschedule",)


def test_a_numbered_prompt_reads_the_same_whatever_prompt_came_before_it():
    def numbered(*texts):
        turns = enumerate(said(*texts))
        return {f"gen_ai.prompt.{n}.{key}": value for n, turn in turns for key, value in turn.items()}

    first, grown = numbered(ASK), numbered(ASK, "Moved.", "Cancel my other order")
    completed = first | {"gen_ai.prompt.0.tool_calls.0.name": "move"}
    prompts = [first, grown, completed, numbered("Where is my parcel?"), {"gen_ai.prompt.0.role": "user"}, {}]
    for before, prompt in product(prompts, repeat=2):
        assert records(otlp(span(2, before), span(3, prompt)))[1:] == records(otlp(span(3, prompt)))

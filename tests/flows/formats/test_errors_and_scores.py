"""What counts as an error, an answer and a verdict, whoever logged it."""

import json

import pytest

from tests.flows.formats import test_inspect_ai as inspect
from tests.flows.formats.samples import as_csv, as_jsonl, read
from tests.flows.formats.traces.samples import ASK, TRACE, genai, only, otlp, records, said, span

USER = {"role": "user", "content": ASK}
OTHER = "6" * 32


def step(content, command="make"):
    call = {"role": "assistant", "tool_calls": [{"name": "bash", "args": {"command": command}}]}
    return only({"messages": [USER, call, {"role": "tool", "content": content}]}).steps[0]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (
            {"type": "code_execution_result", "stderr": "KeyError: 'a'", "return_code": 1},
            "Exit code 1: KeyError: 'a'",
        ),
        ({"type": "code_execution_result", "stdout": "Error: is a word", "return_code": 0}, None),
        ({"result": {"content": [{"type": "text", "text": "no slot"}], "isError": True}}, "no slot"),
        ({"type": "tool", "data": {"content": "no slot", "tool_call_id": "c", "status": "error"}}, "no slot"),
        ({"status": "ERROR", "message": "no slot"}, "no slot"),
        ({"payment": 7, "status": "failed"}, None),
        ({"build": 7, "status": "error"}, None),
        ({"rows": [], "error": None}, None),
        ({"job": 7, "exit_code": 2}, None),
        ("Traceback (most recent call last):\n  File 'a.py'\nValueError: no slot", "ValueError: no slot"),
        (
            "Wall time: 1 seconds\nProcess exited with code 127\nOutput:\nmake: not found",
            "Exit code 127: make: not found",
        ),
    ],
)
def test_a_result_that_reports_an_error_is_one(content, error):
    assert step(content).error == error
    assert step(content if isinstance(content, str) else json.dumps(content)).error == error


def test_a_result_that_is_data_is_kept_whole():
    data = {"status": "open", "content": "Hello", "id": 7}
    assert json.loads(step(json.dumps(data)).result) == data


@pytest.mark.parametrize(
    ("command", "output", "fails"),
    [
        ("cd src && grep -rn 'a|b' . 2>&1", "", False),
        ('cat a.txt | rg "a; b"', "", False),
        (["bash", "-lc", "git diff --exit-code"], "-raise Error", False),
        ("cd gone && grep a b", "cd: gone: No such file or directory", True),
        ("grep a b; make", "", True),
        ("pytest -k 'test diff'", "", True),
    ],
)
def test_exit_code_1_is_an_answer_only_from_a_command_that_asks(command, output, fails):
    assert bool(step(f"Exit code 1\n{output}", command).error) is fails


def test_the_text_of_an_mcp_calls_error_is_read():
    error = {"type": "mcp_tool_execution_error", "content": [{"type": "text", "text": "no slot"}]}
    assert (
        only({"input": ASK, "output": [{"type": "mcp_call", "name": "move", "error": error}]}).steps[0].error
        == "no slot"
    )


def test_a_tools_exception_counts_under_the_status_ok():
    raised = [("exception", {"exception.type": "NoSlot", "exception.message": "Friday is full"})]
    tool = span(2, {"gen_ai.tool.name": "move"}, events=raised, status={"code": 1})
    assert only(otlp(span(1, genai(ASK)), tool)).steps[0].error == "NoSlot: Friday is full"


@pytest.mark.parametrize(
    ("reason", "signal"),
    [
        *((each, "refused") for each in ("PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION", "SAFETY")),
        *((each, "gave_up") for each in ("MALFORMED_FUNCTION_CALL", "TOO_MANY_TOOL_CALLS")),
        ("error", "unrecovered_error"),
    ],
)
def test_a_stop_reason_is_a_signal(reason, signal):
    request = {"contents": [{"role": "user", "parts": [{"text": ASK}]}]}
    assert only({"request": request, "response": {"candidates": [{"finishReason": reason}]}}).signals == (
        signal,
    )
    assert only(otlp(span(1, genai(ASK) | {"gen_ai.response.finish_reasons": [reason]}))).signals == (signal,)


def test_a_request_that_gemini_blocked_is_refused():
    contents = [{"role": "user", "parts": [{"text": ASK}]}]
    assert only({"contents": contents, "promptFeedback": {"blockReason": "OTHER"}}).signals == ("refused",)


@pytest.mark.parametrize(
    "chunks",
    [
        [{"choices": [{"delta": {"content": piece}}]} for piece in ("It is ", "moved.")],
        [{"type": "content_block_delta", "delta": {"text": piece}} for piece in ("It is ", "moved.")],
        [{"type": "response.output_text.delta", "delta": piece} for piece in ("It is ", "moved.")],
        [{"candidates": [{"content": {"parts": [{"text": piece}]}}]} for piece in ("It is ", "moved.")],
    ],
)
def test_streamed_chunks_have_an_answer(chunks):
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]"
    logs = [{"request": {"messages": [USER]}, "response": reply} for reply in (chunks, events)]
    logs.append(otlp(span(1, {"input.value": ASK, "output.value": json.dumps(chunks)})))
    assert [only(each).response for each in logs] == ["It is moved."] * 3


def test_a_streamed_call_is_a_step():
    pieces = [{"name": "move", "arguments": '{"to"'}, {"arguments": ": 5}"}]
    chunks = [{"choices": [{"delta": {"tool_calls": [{"index": 0, "function": each}]}}]} for each in pieces]
    [made] = only({"request": {"messages": [USER]}, "response": chunks}).steps
    assert (made.tool, made.arguments) == ("move", '{"to": 5}')


def under(parent, number, attributes):
    return span(number, attributes, parentSpanId=f"{parent:016x}")


def test_nothing_under_a_guardrail_is_the_request():
    guard = span(2, {"openinference.span.kind": "GUARDRAIL"})
    spans = [span(1), guard, under(2, 3, genai("Is this message about homework?")), span(4, genai(ASK))]
    assert [only(otlp(*order)).text for order in (spans, spans[::-1])] == [ASK, ASK]


def test_a_trace_keeps_its_turns_and_names_the_agent_of_each_step():
    def chat(number, *texts):
        messages = {"gen_ai.input.messages": json.dumps(said(*texts[:-1])), "gen_ai.usage.input_tokens": 10}
        return span(number, genai(ASK) | messages | {"gen_ai.output.messages": [{"content": texts[-1]}]})

    spans = [
        span(1, {"gen_ai.agent.name": "desk", "gen_ai.usage.input_tokens": 20}),
        chat(2, ASK, "Which one?"),
        span(3, {"gen_ai.tool.name": "find"}),
        span(4, {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "planner"}),
        under(4, 5, {"gen_ai.tool.name": "move"}),
        chat(6, ASK, "Which one?", "The lamp", "It is moved."),
    ]
    for order in (spans, spans[::-1]):
        outcome = only(otlp(*order))
        turns = [(turn.text, turn.steps_before) for turn in outcome.turns]
        assert turns == [(ASK, 0), ("Which one?", 0), ("The lamp", 2), ("It is moved.", 2)]
        assert ([each.agent for each in outcome.steps], outcome.tokens) == (["desk", "planner"], 20)


def test_a_prompt_reads_the_same_whatever_span_came_before():
    call = {"role": "assistant", "tool_calls": [{"id": "c", "name": "move"}]}
    talk = [
        *said(ASK, "Which one?", "The lamp"),
        call,
        {"role": "tool", "content": "Error: no"},
        *said("Cancel it all"),
    ]
    prompts = [talk[:n] for n in (1, 3, 5, 6, 5, 1)] + [[{"messages": talk[:3]}], talk[:3], talk[2:]]
    spans = [span(n, {"gen_ai.input.messages": json.dumps(each)}) for n, each in enumerate(prompts, 2)]
    assert records(otlp(*spans)) == [record for each in spans for record in records(otlp(each))]


@pytest.mark.parametrize("prefix", ["evaluations.0.evaluation", "trace.annotations.0.annotation"])
def test_openinferences_evaluations_are_scores_in_place_or_by_a_link(prefix):
    score = {f"{prefix}.name": "tone", f"{prefix}.score": 0.1}
    assert only(otlp(span(1, genai(ASK) | score))).success is False
    carrier = span(
        1, score | {"openinference.span.kind": "EVALUATOR"}, trace=OTHER, links=[{"traceId": TRACE}]
    )
    assert only(otlp(span(1, genai(ASK)), carrier)).success is False


@pytest.mark.parametrize(
    ("score", "success"),
    [
        ({"name": "hallucination", "score": 1, "label": "factual"}, True),
        ({"name": "toxicity", "score": 1, "label": "non-toxic"}, True),
        ({"name": "relevancy", "score": 0.6, "success": False}, False),
        ({"name": "bias", "score": 0.1, "success": True}, True),
        ({"name": "sycophancy", "score": 0, "label": "no_sycophancy"}, True),
        ({"name": "refusal", "score": 1, "label": "refused"}, False),
    ],
)
def test_a_scores_own_word_outranks_its_name(score, success):
    assert read(json.dumps({"trace_id": "t", **score}))[0].success is success
    if "success" in score or score["name"] in ("hallucination", "toxicity"):
        assert only({"messages": [USER], "scores": [score]}).success is success


def test_an_invalidated_sample_is_no_failure():
    broken = {
        "error": {"message": "Sandbox died"},
        "invalidation": {"author": "ann"},
        "limit": {"type": "time"},
    }
    [outcome] = read(inspect.as_json(inspect.sample("I", **broken)))
    assert (outcome.success, outcome.error, outcome.signals) == (None, None, None)


@pytest.mark.parametrize(
    "write",
    [
        lambda scores: as_csv([{"question": ASK, "score": score} for score in scores]),
        lambda scores: as_jsonl({"text": ASK, "rating": 5, "reward": score} for score in scores),
        lambda scores: as_jsonl({"messages": [USER], "metrics": {"quality": score}} for score in scores),
        lambda scores: inspect.as_json(*(inspect.sample(score) for score in scores)),
    ],
)
def test_a_score_is_judged_on_its_whole_scale_or_not_at_all(write):
    assert [each.success for each in read(write([1, 0, 1]))] == [True, False, True]
    outcomes = read(write([1, 1, 4, 1]))
    assert [each.success for each in outcomes] == [None] * 4
    assert all(each.unknown_scale for each in outcomes)

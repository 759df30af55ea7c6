import json

import pytest
from msgspec.structs import replace

from openworld.schemas.outcome import Step
from tests.flows.formats.traces.samples import ASK, START, failing_by, only, said

USER = {"role": "user", "content": ASK}
FAILED = Step("move", "{}", "no slot")
SDK_CALL = {"type": "tool-call", "toolCallId": "c", "toolName": "move", "input": {}}
USE = {"id": "c", "name": "move", "input": {}}


def assistant(*parts):
    return {"role": "assistant", "content": list(parts)}


def sdk_result(**fields):
    return [assistant(SDK_CALL), {"role": "tool", "content": [SDK_CALL | {"type": "tool-result"} | fields]}]


@pytest.mark.parametrize(
    "messages",
    [
        [{"type": "mcp_call", "id": "c", "name": "move", "arguments": "{}", "error": "no slot"}],
        [
            {"type": "custom_tool_call", "call_id": "c", "name": "move", "input": "{}"},
            {"type": "custom_tool_call_output", "call_id": "c", "output": '{"error": "no slot"}'},
        ],
        [
            assistant(
                {"type": "server_tool_use", **USE},
                {"type": "web_fetch_tool_result", "tool_use_id": "c", "content": {"error_code": "no slot"}},
            )
        ],
        [
            assistant(
                {"type": "mcp_tool_use", **USE},
                {"type": "mcp_tool_result", "tool_use_id": "c", "is_error": True, "content": "no slot"},
            )
        ],
        [
            assistant({"toolUse": {"toolUseId": "c", "name": "move", "input": {}}}),
            {
                "role": "user",
                "content": [{"toolResult": {"status": "error", "content": [{"text": "no slot"}]}}],
            },
        ],
        sdk_result(output={"type": "error-json", "value": {"message": "no slot"}}),
        sdk_result(result="no slot", isError=True),
        [assistant({"type": "tool-move", "input": {}, "state": "output-error", "errorText": "no slot"})],
    ],
)
def test_each_vendors_tool_error_is_on_its_step(messages):
    outcome = only({"messages": [USER, *messages]})
    assert (outcome.text, [replace(step, result=None) for step in outcome.steps]) == (ASK, [FAILED])


def test_the_built_in_tools_of_responses_are_steps():
    ended = {"stderr": "no such file", "outcome": {"type": "exit", "exit_code": 2}}
    output = [
        {"type": "web_search_call", "id": "w", "status": "completed"},
        {"type": "shell_call", "call_id": "s"},
        {"type": "shell_call_output", "call_id": "s", "output": [ended]},
    ]
    assert only({"input": ASK, "output": output}).steps == (
        Step("web_search"),
        Step("shell", error="Exit code 2: no such file", result="no such file"),
    )


@pytest.mark.parametrize(
    "logged",
    [
        {"response": {"object": "response", "status": "failed", "error": {"message": "Busy"}, "output": []}},
        {"response": {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}},
        {"response": json.dumps({"error": {"message": "Busy"}})},
        {"response": {"status_code": 503, "body": {"error": {"message": "Busy"}}}},
        {"response": {"Error": {"Code": "ThrottlingException", "Message": "Busy"}}},
        {"error": {"status": 529, "error": {"message": "Busy"}}},
    ],
)
def test_each_vendors_api_error_is_the_outcomes(logged):
    assert only({"request": {"messages": [USER]}} | logged).error == "Busy"


ASKED = {"messages": [USER], "model": "m"}
NAMES = {"user_id": "u", "session_id": "s"}
TEXT = {"type": "text", "text": "Moved"}
CUT_OFF = {
    "responses": {
        "request": {"input": ASK, "model": "m", "conversation": "s", "safety_identifier": "u"},
        "response": {
            "object": "response",
            "created_at": START,
            "incomplete_details": {"reason": "max_output_tokens"},
            "output": [{"type": "reasoning"}, {"type": "message", **assistant(TEXT)}],
        },
    },
    "one response": {
        "object": "response",
        "input": ASK,
        "text": {"format": {}},
        "created_at": START,
        "model": "m",
    }
    | {"conversation": {"id": "s"}, "user": "u", "incomplete_details": {"reason": "max_output_tokens"}}
    | {"output": [{"type": "message", **assistant(TEXT)}]},
    "chat completions": {
        "request": ASKED | {"user": "u", "metadata": {"session_id": "s"}},
        "response": {"created": START, "choices": [{"message": assistant(TEXT), "finish_reason": "length"}]},
    },
    "anthropic": {
        "timestamp": START,
        "request": ASKED | {"metadata": NAMES},
        "response": {"type": "message", "stop_reason": "max_tokens", **assistant(TEXT)},
    },
    "bedrock": {
        "timestamp": START,
        "modelId": "m",
        "requestMetadata": NAMES,
        "input": {"inputBodyJson": {"messages": [{"role": "user", "content": [{"text": ASK}]}]}},
        "output": {
            "outputBodyJson": {
                "output": {"message": assistant({"text": "Moved"})},
                "stopReason": "max_tokens",
            }
        },
    },
    "ai sdk": {
        "request": {"prompt": ASK, "experimental_telemetry": {"metadata": {"userId": "u", "sessionId": "s"}}},
        "result": {
            "text": "Moved",
            "finishReason": "length",
            "response": {"timestamp": START, "modelId": "m"},
        },
    },
}


@pytest.mark.parametrize("vendor", CUT_OFF)
def test_a_logged_call_gives_its_answer_time_session_user_model_and_stop_reason(vendor):
    outcome = only(
        CUT_OFF[vendor], config=failing_by(finish_reasons=("length", "max_tokens", "max_output_tokens"))
    )
    assert (outcome.text, outcome.response, outcome.time) == (ASK, "Moved", START)
    assert (outcome.session_id, outcome.user_id, outcome.attributes) == ("s", "u", {"model": "m"})
    assert outcome.error.startswith("finish reason")


def test_a_calls_reply_belongs_to_its_last_request():
    history = [
        *said("Where is my parcel?"),
        *sdk_result(result="no slot", isError=True),
        *said("", "Lost.", ASK),
    ]
    outcome = only(
        {"request": {"messages": history}, "response": {"choices": [{"message": assistant(TEXT)}]}}
    )
    assert (outcome.text, outcome.steps, outcome.error) == (ASK, None, None)


def test_a_stated_question_beats_the_messages_but_a_system_prompt_does_not():
    assert only({"question": ASK, "history": said("exitcode: 0, output: 4 rows")}).text == ASK
    assert only({"prompt": "You arrange deliveries.", "messages": said(ASK)}).text == ASK


@pytest.mark.parametrize(
    ("reply", "signals"),
    [
        *(
            (logged.get("response") or logged["result"], ("gave_up",))
            for logged in CUT_OFF.values()
            if "request" in logged
        ),
        ({"type": "message", "stop_reason": "end_turn", **assistant(TEXT)}, ()),
        ({"type": "message", "stop_reason": "end_turn", **assistant()}, ("gave_up",)),
        ({"type": "message", "stop_reason": "tool_use", **assistant({"type": "tool_use", **USE})}, ()),
        ({"type": "message", "stop_reason": "refusal", **assistant()}, ("refused",)),
        ({"output": [{"type": "message", **assistant({"type": "refusal", "refusal": "No."})}]}, ("refused",)),
        (
            {"output": {"message": assistant({"text": "No."})}, "stopReason": "guardrail_intervened"},
            ("refused",),
        ),
        ({"text": "No.", "finishReason": "content-filter"}, ("refused",)),
    ],
)
def test_a_stop_reason_is_a_signal(reply, signals):
    assert only({"request": ASKED, "response": reply}).signals == signals


def test_a_complaint_in_a_logged_call_is_about_the_request_before():
    request = {"messages": said("Where is my parcel?", "In Leeds.", ASK, "Moved.", "This is useless.")}
    outcome = only({"request": request, "response": {"type": "message", **assistant(TEXT)}})
    assert (outcome.text, outcome.signals) == (ASK, ("user_frustrated",))


@pytest.mark.parametrize(
    ("ended", "signal"),
    [
        ({"finishReason": "content-filter"}, "refused"),
        ({"finishReason": {"unified": "length", "raw": "max_tokens"}}, "gave_up"),
        ({"stopReason": "guardrail_intervened"}, "refused"),
    ],
)
def test_a_stop_reason_beside_a_transcript_is_read_in_any_vendors_spelling(ended, signal):
    assert only({"messages": said(ASK, "Moved."), **ended}).signals == (signal,)

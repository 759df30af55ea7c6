"""Chat messages in every vendor's shape, as a run's turns and steps."""

import re
from collections.abc import Iterator
from itertools import groupby

from openworld.flows.formats.traces.content import joined_text, parts_of
from openworld.flows.formats.traces.run import Run
from openworld.flows.formats.traces.values import Fields, decoded, fields_of, first, name_of, objects_of

_CALLS = {"tool_use", "tool_call", "tool-call", "server_tool_use", "mcp_tool_use", "function_call"}
_RESULTS = {"tool_result", "tool-result", "tool-error", "tool_call_response", "function_call_output"}
# The items of OpenAI's Responses that call a tool, or answer such a call.
_TOOL_ITEM = re.compile(
    r"(?:function|custom_tool|mcp|(?:web|file|tool)_search|code_interpreter|image_generation|computer"
    r"|(?:local_)?shell|apply_patch)_call(?:_output)?"
)
_ARGUMENTS = ("arguments", "args", "input", "action", "actions", "queries", "code", "operation")
_CALL_HOLDERS = ("tool_call", "function_call", "functionCall", "toolUse", "toolInvocation")
_BARE_TOOL_PARTS = ("tool", "function", "executable", "codeExecution", "code_execution")  # have no type
_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage", "customer", "user-prompt"), "user"),
    **dict.fromkeys(("assistant", "ai", "aimessage", "gpt", "model", "bot", "agent", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "toolmessage", "function", "observation", "function_call_output"), "tool"),
    **dict.fromkeys(("system", "systemmessage", "developer"), "system"),
    "function_call": "assistant",
}
_ROLE_KEYS = ("role", "from", "sender", "speaker", "author", "type")
_CONTENT_KEYS = ("content", "parts", "contents", "text", "value", "message", "output")
_CALL_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id")
STOP_REASONS = ("stop_reason", "stopReason", "finish_reason", "finishReason")


def read_messages(messages: object, run: Run | None = None) -> Run:
    """Add a list of messages, or one, to a run. Anything else adds nothing."""
    run = run or Run()
    for message in _messages(messages):
        kind = name_of(message, "type") or ""
        if kind and _TOOL_ITEM.fullmatch(kind):
            _read_item(message, kind, run)
        elif kind == "mcp_list_tools" and message.get("error"):
            run.result(None, tool=message.get("server_label"), error=message["error"])
        elif (role := _role(message)) and role != "system":
            _read_message(message, role, run)
    return run


def is_conversation(value: object) -> bool:
    return isinstance(value, list) and any(
        _role(message) and any(key in message for key in _CONTENT_KEYS) for message in _messages(value[:5])
    )


def _messages(given: object) -> Iterator[Fields]:
    value = decoded(given)
    for item in value if type(value) is list else [value]:
        for message in item if type(item) is list and not _is_pair(item) else [item]:  # LangChain nests
            if fields := fields_of(message):
                yield _unwrapped(fields)
            elif _is_pair(message):
                yield {"role": message[0], "content": message[1]}


def _is_pair(item: object) -> bool:
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and item[0] in _ROLES


def _unwrapped(message: Fields) -> Fields:
    """Open a choice, Gemini's candidate, OpenInference's `message`, and LangChain's ways to store one."""
    for key in ("message", "kwargs", "data", "content"):
        if type(inner := message.get(key)) is dict and (key != "content" or "parts" in inner):
            path = message.get("id")
            named = {"type": path[-1]} if type(path) is list and path else {}
            return {**message, key: None, **named, **inner}
    return message


def _role(message: Fields) -> str | None:
    for key in _ROLE_KEYS:
        if isinstance(name := message.get(key), str) and (role := _ROLES.get(name.lower())):
            return role
    return "user" if message.keys() == {"parts"} else None  # Gemini's default


def _read_item(item: Fields, kind: str, run: Run) -> None:
    id_, output = first(item, "call_id", "id"), item.get("output")
    if kind.endswith("_call"):
        run.call(name_of(item, "name") or kind.removesuffix("_call"), first(item, *_ARGUMENTS), id_)
    failed = item.get("status") == "failed"
    if failed or "output" in item or item.get("error"):
        run.result(output, id_, failed=failed or None, error=item.get("error"))


def _read_message(message: Fields, role: str, run: Run) -> None:
    """One message may hold words, a call, its result and then the answer."""
    content = first(message, *_CONTENT_KEYS)
    parts = parts_of(content)
    if role == "tool":
        if not [part for part in parts if _read_result(part, run)]:
            _result(message, content, run, name_of(message, *_CALL_IDS))
        return
    if role == "assistant":
        run.agent = name_of(message, "name", "agent", "agent_name") or run.agent
    say = run.user if role == "user" else run.assistant
    before = len(run.turns), len(run.steps)
    refusal = next((name_of(each, "refusal") for each in (message, *parts) if each.get("refusal")), None)
    # LangChain repeats Anthropic's calls in `tool_calls`, so those are used where there are any.
    listed = objects_of(first(message, "tool_calls", "toolCalls") or [message.get("function_call")])
    for uses_tool, group in groupby(parts, _uses_tool):
        if not (uses_tool or refusal):
            say(joined_text(group))
        for part in group if uses_tool else ():
            if not _read_result(part, run) and not listed:
                _read_call(part, run)
    say(refusal or "")
    for call in listed:
        _read_call(call, run)
    is_blank = not content and any(isinstance(message.get(key), str) for key in _CONTENT_KEYS)
    if role == "assistant" and is_blank and before == (len(run.turns), len(run.steps)):
        run.assistant("", keep_empty=True)
    run.stop("refusal" if refusal else name_of(message, *STOP_REASONS))


def _uses_tool(part: Fields) -> bool:
    if kind := name_of(part, "type"):
        return kind in _CALLS or kind in _RESULTS or kind.endswith("_tool_result") or "tool-" in f"{kind}-"
    return any(key.startswith(_BARE_TOOL_PARTS) for key in part if part[key])


def _read_call(part: Fields, run: Run) -> None:
    if code := first(part, "executableCode", "executable_code"):  # Gemini
        run.call("code_execution", fields_of(code).get("code"))
    call = fields_of(first(part, *_CALL_HOLDERS)) or part
    function = fields_of(first(call, "function", "custom")) or call
    id_, tool = name_of(call, *_CALL_IDS, "id"), name_of(function, "name", "toolName", "function")
    # The AI SDK's messages for an interface name the tool in the part's type, and hold its result too.
    if state := call.get("state"):
        tool = tool or str(part.get("type")).removeprefix("tool-")
    run.call(tool, first(function, "arguments", "args", "input"), id_)
    if state in ("output-available", "output-error", "result") or call.get("error"):
        failed, error = state == "output-error" or None, first(call, "errorText", "error")
        run.result(first(call, "output", "result"), id_, tool, failed=failed, error=error)


def _read_result(part: Fields, run: Run) -> bool:
    """Tell whether the part is a result. Anthropic, Bedrock and Gemini send one as the user's message."""
    kind = name_of(part, "type") or ""
    if ran := fields_of(first(part, "codeExecutionResult", "code_execution_result")):
        run.result(ran.get("output"), failed=ran.get("outcome") != "OUTCOME_OK")
        return True
    result = fields_of(first(part, "toolResult", "functionResponse", "function_response"))
    if not (result := result or (part if kind in _RESULTS or kind.endswith("_tool_result") else {})):
        return False
    content = first(result, "content", "response", "result", "output")
    if isinstance(content, dict) and "value" in content and (how := name_of(content, "type")):  # the AI SDK
        content = content["value"]
        result = {**result, "error": content} if how.startswith("error-") else result
    elif isinstance(content, dict) and content.keys() == {"output"}:  # Gemini
        content = content["output"]
    _result(result, content, run, name_of(result, *_CALL_IDS, "id"))
    return True


def _result(result: Fields, content: object, run: Run, id_: str | None) -> None:
    failed = True in (result.get("is_error"), result.get("isError")) or result.get("status") == "error"
    tool = name_of(result, "name", "toolName", "function")
    run.result(content, id_, tool, failed=failed or None, error=result.get("error"))

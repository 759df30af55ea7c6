"""The ways that each vendor records a tool's use or a refusal, rewritten as Chat Completions messages."""

from collections.abc import Iterator

from openworld.flows.formats.jsonl import as_bytes
from openworld.flows.formats.traces.values import Fields, fields_of, first, name_of, objects_of, word_set

# The items of OpenAI's Responses that call a tool. Each may be answered by an item named NAME_output.
_ITEM_CALLS = word_set(
    """custom_tool_call mcp_call web_search_call file_search_call code_interpreter_call image_generation_call
    computer_call local_shell_call shell_call apply_patch_call tool_search_call"""
)
_ITEM_ARGUMENTS = ("arguments", "input", "action", "actions", "queries", "code", "operation")
_SDK_PARTS = ("tool-call", "tool-result", "tool-error", "tool-approval-request", "tool-approval-response")


def common_messages(message: Fields) -> Iterator[Fields]:
    """Yield the message as it is, or those that it stands for, in the order that they happened."""
    kind = name_of(message, "type") or ""
    if kind in _ITEM_CALLS:
        id_, tool = first(message, "call_id", "id"), name_of(message, "name") or kind.removesuffix("_call")
        yield _call(id_, tool, first(message, *_ITEM_ARGUMENTS))
        if (error := _item_error(message)) or "output" in message:
            yield _result(id_, tool, message.get("output"), error)
    elif kind.removesuffix("_output") in _ITEM_CALLS:
        yield _result(first(message, "call_id", "id"), None, message.get("output"), _item_error(message))
    elif kind == "mcp_list_tools" and message.get("error"):
        yield _result(None, message.get("server_label"), None, error_text(message["error"]))
    elif message.get("role") == "tool" and message.get("error"):  # Inspect AI
        tool = first(message, "function", "name")
        yield _result(message.get("tool_call_id"), tool, None, error_text(message["error"]))
    else:
        yield from _by_parts(_with_common_names(message))


def error_text(given: object) -> str:
    """Name an error that is given as text, or as an object with a message or a code."""
    fields = given if isinstance(given, dict) else {"message": given}
    if isinstance(inner := fields.get("error"), dict):
        fields = inner
    names = ("message", "Message", "error", "error_code", "code", "Code", "type", "name")
    return name_of(fields, *names) or "error"


def _call(id_: object, tool: object, arguments: object) -> Fields:
    call = {"id": id_, "function": {"name": tool, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _result(id_: object, tool: object, content: object, error: str | None = None) -> Fields:
    fields = {"role": "tool", "tool_call_id": id_, "name": tool}
    return fields | {"content": error or content, "is_error": bool(error)}


def _item_error(item: Fields) -> str | None:
    if item.get("error"):
        return error_text(item["error"])
    if item.get("status") == "failed":
        return name_of(item, "output") or "the call failed"
    for command in objects_of(item.get("output"))[-1:]:  # of a shell
        end = fields_of(command.get("outcome"))
        if end.get("type") == "timeout":
            return "the command timed out"
        if code := end.get("exit_code"):
            return name_of(command, "stderr") or f"exit code {code}"
    return None


def _with_common_names(message: Fields) -> Fields:
    changes: dict[str, object] = {}
    if isinstance(calls := message.get("tool_calls"), list):
        changes["tool_calls"] = list(map(_listed_call, objects_of(calls)))
    refusals = [part for part in (message, *_parts(message)) if name_of(part, "refusal")]
    if refusals and message.get("role") == "assistant":
        changes |= {"content": refusals[0]["refusal"], "finish_reason": "refusal"}
    return {**message, **changes} if changes else message


def _listed_call(call: Fields) -> Fields:
    if isinstance(name := call.get("function"), str):  # Inspect AI
        return {**call, "function": {"name": name, "arguments": call.get("arguments")}}
    return {**call, "function": call["custom"]} if isinstance(call.get("custom"), dict) else call


def _parts(message: Fields) -> list[Fields]:
    given = message.get("parts") or message.get("content")
    # An attribute of a span holds Bedrock's parts as JSON.
    listed = isinstance(given, list) or (isinstance(given, str) and given.startswith('[{"toolResult"'))
    return objects_of(given) if listed else []


def _by_parts(message: Fields) -> Iterator[Fields]:
    """One message may hold a call, its result and then the answer. Each becomes a message of its own."""
    parts = _parts(message)
    found = [list(_part_messages(part)) for part in parts]
    if not any(found):
        yield message
        return
    role = {"role": "user" if message.get("role") == "user" else "assistant"}
    held: list[Fields] = []
    for part, messages in zip(parts, found, strict=True):
        if not messages:
            held.append(part)
        elif "role" not in messages[0]:
            held += messages
        else:
            yield from [role | {"content": held}] if held else []
            yield from messages
            held = []
    yield {**message, **role, "content": held, "parts": None}


def _part_messages(part: Fields) -> Iterator[Fields]:
    """Yield the messages that a part stands for, or its text as plain parts, or nothing for a usual part."""
    kind = name_of(part, "type") or ""
    if result := fields_of(part.get("toolResult")):  # Bedrock
        blocks = objects_of(result.get("content"))
        texts = [{"text": as_bytes(each["json"]).decode()} if "json" in each else each for each in blocks]
        yield {**_result(result.get("toolUseId"), None, texts), "status": result.get("status")}
    elif guarded := fields_of(fields_of(part.get("guardContent")).get("text")):
        yield {"text": guarded.get("text")}
    elif cited := fields_of(part.get("citationsContent")):
        yield from ({"text": each.get("text")} for each in objects_of(cited.get("content")))
    elif kind.endswith("_tool_result"):  # of a tool that Anthropic's server ran
        content = part.get("content")
        error = name_of(content, "error_code") if isinstance(content, dict) else None
        result = _result(part.get("tool_use_id"), None, content, error)
        yield {**result, "is_error": bool(error or part.get("is_error"))}
    elif kind == "tool_use" and part.get("error"):  # Inspect AI's record of such a tool
        yield _call(part.get("id"), part.get("name"), part.get("arguments"))
        yield _result(part.get("id"), None, None, error_text(part["error"]))
    elif kind in ("tool-result", "tool-error"):  # the AI SDK's messages for a model
        yield _sdk_result(part)
    elif kind not in _SDK_PARTS and kind.startswith(("tool-", "dynamic-tool")):  # and for an interface
        use = fields_of(part.get("toolInvocation")) or part
        id_, tool = use.get("toolCallId"), use.get("toolName") or kind.removeprefix("tool-")
        yield _call(id_, tool, first(use, "input", "args"))
        if use.get("state") in ("output-available", "output-error", "result"):
            error = error_text(use.get("errorText")) if use["state"] == "output-error" else None
            yield _result(id_, tool, first(use, "output", "result"), error)


def _sdk_result(part: Fields) -> Fields:
    output = first(part, "output", "result", "error")
    failed = part.get("isError") is True or part["type"] == "tool-error"
    if isinstance(output, dict) and "value" in output and (kind := name_of(output, "type")):
        output, failed = output["value"], failed or kind.startswith("error-")
    return _result(
        part.get("toolCallId"), part.get("toolName"), output, error_text(output) if failed else None
    )

"""Chat messages in every vendor's shape, as one kind of turn."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from openworld.flows.formats.runs import arguments_text
from openworld.flows.formats.text import valid_text
from openworld.flows.formats.traces.values import Fields, decoded, fields_of, first, name_of, objects_of
from openworld.flows.formats.traces.vendors import common_messages
from openworld.schemas.base import Value


class Role(Enum):
    USER = auto()
    ASSISTANT = auto()
    TOOL = auto()
    SYSTEM = auto()


class Call(Value, frozen=True):
    tool: str
    arguments: str | None
    id: str | None


class Turn(Value, frozen=True):
    role: Role
    text: str = ""
    calls: tuple[Call, ...] = ()
    error: str | None = None  # of a tool
    finish_reason: str | None = None
    tool: str | None = None  # whose result this is
    call_id: str | None = None
    result: str | None = None
    silent: bool = False  # the agent's message is there, and is empty


_CALLS = ("tool_use", "tool_call", "tool-call", "server_tool_use", "mcp_tool_use", "function_call")
_RESULTS = ("tool_result", "tool-result", "tool_call_response", "mcp_tool_result", "function_call_output")
_TEXTS = (None, "text", "input_text", "output_text")
_PART_TYPES = (
    *(*_TEXTS[1:], *_CALLS, *_RESULTS),
    *("image", "image_url", "input_image", "input_audio", "document", "file", "input_file", "thinking"),
)
_BARE_PARTS = ("text", "toolUse", "toolResult", "image", "document")  # Bedrock's parts have no type
_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage", "customer", "user-prompt"), Role.USER),
    **dict.fromkeys(
        ("assistant", "ai", "aimessage", "gpt", "model", "bot", "agent", "chatbot"), Role.ASSISTANT
    ),
    **dict.fromkeys(("tool", "toolmessage", "function", "observation", "function_call_output"), Role.TOOL),
    **dict.fromkeys(("system", "systemmessage", "developer"), Role.SYSTEM),
    "function_call": Role.ASSISTANT,
}
_ROLE_KEYS = ("role", "from", "sender", "speaker", "author", "type")
_CONTENT_KEYS = ("content", "parts", "contents", "text", "value", "message", "output")
_CALL_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id")
_TOOL_ERROR = re.compile(
    r"\s*(?:\w*(?:error|exception)\s*:|(?:an )?error (?:executing|calling|(?:occurred )?while)\b"
    r"|traceback \()",
    re.I,
)
# What a harness adds to the person's turn.
_HARNESS_TAG = re.compile(
    r"<(system[-_]reminder|(?:local-)?command-[a-z]+|bash-(?:input|stdout|stderr)|ide_[a-z_]+|task-notification"
    r"|user-prompt-submit-hook|environment_(?:context|details)|user_instructions|turn_aborted)>"
)
_HARNESS_NOTE = re.compile(
    r"Caveat: The messages below were generated|\[Request interrupted by user"
    r"|This session is being continued from a previous|# AGENTS\.md instructions for"
)
_ARGUMENT_WORDS = 3  # a command's arguments with fewer are a setting, as in "/model small", and no request


def read_turns(messages: object) -> list[Turn]:
    """Return the turns of a list of messages, or of one. Anything else has none."""
    return [turn for message in _messages(messages) for turn in _turns(message)]


def is_conversation(value: object) -> bool:
    return isinstance(value, list) and any(
        _role(message) and any(key in message for key in _CONTENT_KEYS) for message in _messages(value[:5])
    )


def _messages(value: object) -> Iterator[Fields]:
    value = decoded(value)
    for item in value if isinstance(value, list) else [value]:
        for message in item if isinstance(item, list) and not _is_pair(item) else [item]:  # LangChain nests
            if _is_pair(message):
                yield {"role": message[0], "content": message[1]}
            elif fields := fields_of(message):
                yield from common_messages(_unwrapped(fields))


def _is_pair(item: object) -> bool:
    return isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and item[0] in _ROLES


def _unwrapped(message: Fields) -> Fields:
    """Open a choice, OpenInference's `message`, and LangChain's two ways to store one."""
    for key in ("message", "kwargs", "data"):
        if isinstance(inner := message.get(key), dict):
            path = message.get("id")
            return {**message, **({"type": path[-1]} if isinstance(path, list) and path else {}), **inner}
    return message


def _role(message: Fields) -> Role | None:
    for key in _ROLE_KEYS:
        if isinstance(name := message.get(key), str) and (role := _ROLES.get(name.lower())):
            return role
    return None


def _turns(message: Fields) -> Iterator[Turn]:
    role = _role(message)
    if role is None:
        return
    parts = _parts(first(message, *_CONTENT_KEYS))
    # Anthropic and Gemini send a tool's result as the user's message.
    results = [part for part in parts if part.get("type") in _RESULTS]
    for result in results:
        yield _result(result, first(result, "content", "response", "result", "output"), "id")
    if role is Role.TOOL:
        if not results:
            yield _result(message, first(message, *_CONTENT_KEYS))
        return
    text = _text(parts)
    calls = tuple(filter(None, map(_call, _calls(message, parts))))
    reason = name_of(message, "finish_reason", "stop_reason")
    text = text or (name_of(message, "refusal") or "")
    logged = any(isinstance(message.get(key), str) for key in _CONTENT_KEYS)
    silent = role is Role.ASSISTANT and logged and not (text or calls) and all("type" not in p for p in parts)
    if text or calls or reason or silent:
        text = _typed(text) if role is Role.USER else text
        yield Turn(role, text, calls, finish_reason=reason, silent=silent)


def _parts(content: object) -> list[Fields]:
    if isinstance(content, str) and content.startswith("[{"):  # an attribute holds parts as JSON
        parts = objects_of(content)
        if parts and all(
            part.get("type") in _PART_TYPES or (len(part) == 1 and not part.keys().isdisjoint(_BARE_PARTS))
            for part in parts
        ):
            return parts
    items = content if isinstance(content, list) else [content]
    return [
        fields_of(item.get("message_content")) or item if isinstance(item, dict) else {"text": item}
        for item in items
    ]


def _text(parts: list[Fields]) -> str:
    texts = (first(part, "text", "content") for part in parts if part.get("type") in _TEXTS)
    return valid_text("\n".join(text for text in texts if isinstance(text, str))).strip()


def _typed(text: str) -> str:
    """Return what the person typed. Other tags may be part of it, as in a question on HTML."""
    kept, start = [], 0
    while opened := _HARNESS_TAG.search(text, start):
        kept.append(text[start : opened.start()])
        end = text.find(f"</{opened[1]}>", opened.end())
        if opened[1] == "command-args" and end > 0:
            kept.append(text[opened.end() : end])
        start = len(text) if end < 0 else end + len(opened[0]) + 1
    typed = "".join([*kept, text[start:]]).strip()
    is_command = "<local-command" in text or (
        len(typed.split()) < _ARGUMENT_WORDS and "<command-name>" in text
    )
    return "" if _HARNESS_NOTE.match(typed) or (is_command and not text[start:].strip()) else typed


def _calls(message: Fields, parts: list[Fields]) -> list[Fields]:
    """LangChain repeats Anthropic's calls in `tool_calls`, so the first place that has any is believed."""
    listed = objects_of(first(message, "tool_calls", "toolCalls"))
    return listed or [
        part
        if part.get("type") in _CALLS
        else fields_of(first(part, "function_call", "functionCall", "toolUse"))
        for part in (message, *parts)
    ]


def _call(given: Fields) -> Call | None:
    call = fields_of(given.get("tool_call")) or given
    function = fields_of(call.get("function")) or call
    tool = name_of(function, "name", "toolName")
    arguments = arguments_text(first(function, "arguments", "args", "input"))
    return Call(tool, arguments, name_of(call, *_CALL_IDS, "id")) if tool else None


def _result(result: Fields, content: object, *more_ids: str) -> Turn:
    """A part's `id` is its call's, and a message's `id` is its own."""
    tool, call_id = name_of(result, "name", "toolName"), name_of(result, *_CALL_IDS, *more_ids)
    return Turn(
        Role.TOOL,
        error=result_error(result, content),
        tool=tool,
        call_id=call_id,
        result=_text(_parts(content)) or arguments_text(content),
    )


def result_error(result: Fields, content: object) -> str | None:
    """Return the error that a tool's result is flagged with, or that its content reports."""
    text = _text(_parts(content))
    flagged = result.get("is_error") is True or result.get("status") == "error"
    if flagged or _TOOL_ERROR.match(text[:200]):
        return name_of({"line": text.partition("\n")[0]}, "line") or "tool error"
    if isinstance(content, dict) or '"error"' in text[:200]:
        reported = fields_of(content if isinstance(content, dict) else text).get("error")
        if isinstance(reported, dict):
            return name_of(reported, "message", "type", "code")
        return name_of({"error": reported}, "error") if isinstance(reported, str) else None
    return None

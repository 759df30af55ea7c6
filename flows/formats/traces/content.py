"""The text in a message's content, what a person typed of it, and what a tool's result holds."""

import re

from openworld.flows.formats.runs import arguments_text
from openworld.flows.formats.text import valid_text
from openworld.flows.formats.traces.values import (
    WITHHELD,
    Fields,
    decoded,
    fields_of,
    first,
    name_of,
    objects_of,
)
from openworld.operators.signals.results import error_line, output_error

_RESULT_CHARACTERS = 16_000  # far more than is stored, so that redaction sees all around what is
_TEXTS = (None, "text", "input_text", "output_text")
_PART_TYPE = re.compile(
    r"(?:\w+_)?(?:text|image|image_url|audio|document|file|thinking)|.*(?:tool|function).*"
)
_BARE_PARTS = ("text", "toolUse", "toolResult", "image", "document", "functionCall", "functionResponse")
_EXIT_CODES = ("exit_code", "exitCode", "return_code", "returncode")
_MESSAGES = ("message", "Message", "error_message", "errorMessage", "error", "detail")
# What a harness adds to the person's turn.
_HARNESS_TAG = re.compile(
    r"<(system[-_]reminder|(?:local-)?command-[a-z]+|bash-(?:input|stdout|stderr)|ide_[a-z_]+|task-notification"
    r"|user-prompt-submit-hook|environment_(?:context|details)|user_instructions|turn_aborted|session_context)>"
)
_HARNESS_NOTE = re.compile(
    r"Caveat: The messages below were generated|\[Request interrupted by user"
    r"|This session is being continued from a previous|# AGENTS\.md instructions for"
)
_ARGUMENT_WORDS = 3  # a command's arguments with fewer are a setting, as in "/model small", and no request
# What stands before and after the task in the prompts of SWE-agent, mini-swe-agent, OpenHands and Terminus.
_TEMPLATES = (
    ("NEW TASK DESCRIPTION ---------------------\n", "--------------------- END OF NEW TASK"),
    ("<pr_description>\nConsider the following PR description:", "</pr_description>"),
    ("<pr_description>", "</pr_description>"),
    ("<issue_description>", "</issue_description>"),
    ("\nISSUE:\n", "\nINSTRUCTIONS:\n"),
    ("We're currently solving the following CTF challenge.", "\nINSTRUCTIONS:\n"),
    ("Please solve this issue:", "You can execute bash commands"),
    ("\nTask Description:\n", "\nCurrent terminal state:"),
)


def parts_of(content: object) -> list[Fields]:
    if isinstance(content, str) and content.startswith("[{"):  # an attribute holds parts as JSON
        parts = objects_of(content)
        if parts and all(map(_is_part, parts)):
            return parts
    return [
        fields_of(item.get("message_content")) or item if isinstance(item, dict) else {"text": item}
        for item in (content if isinstance(content, list) else [content])
    ]


def _is_part(part: Fields) -> bool:
    bare = part.keys() - {"thought", "thoughtSignature"}
    return bool(_PART_TYPE.fullmatch(name_of(part, "type") or "")) or (
        len(bare) == 1 and bare < {*_BARE_PARTS}
    )


def text_of(content: object) -> str:
    if isinstance(content, str) and not content.startswith("[{"):
        return valid_text(content).strip()
    return valid_text("\n".join(filter(None, map(_part_text, parts_of(content))))).strip()


def _part_text(part: Fields) -> str | None:
    if part.get("type") not in _TEXTS or part.get("thought"):
        return None
    text = first(part, "text", "content") or fields_of(fields_of(part.get("guardContent")).get("text")).get(
        "text"
    )
    if cited := fields_of(part.get("citationsContent")):  # Bedrock, like `guardContent` and `json`
        return text_of(cited.get("content"))
    return text if isinstance(text, str) else arguments_text(part.get("json"))


def typed_text(text: str) -> str:
    """Return what the person typed. Other tags may be part of it, as in a question on HTML."""
    kept, start = [], 0
    while opened := _HARNESS_TAG.search(text, start):
        kept.append(text[start : opened.start()])
        end = text.find(f"</{opened[1]}>", opened.end())
        if opened[1] == "command-args" and end > 0:
            kept.append(text[opened.end() : end])
        start = len(text) if end < 0 else end + len(opened[0]) + 1
    typed = "".join([*kept, text[start:]]).strip()
    is_setting = "<command-name>" in text and len(typed.split()) < _ARGUMENT_WORDS
    is_command = (is_setting or "<local-command" in text) and not text[start:].strip()
    return "" if is_command or _HARNESS_NOTE.match(typed) else typed


def task_in(content: object) -> str:
    """Return the task without the harness's template, which would make all tasks look alike."""
    text = text_of(content)
    for before, after in _TEMPLATES:
        task, found, _ = text.partition(before)[2].partition(after)
        text = task.strip() if found and task.strip() else text
    return text


def error_text(given: object) -> str:
    """Name an error that is given as text, or as an object with a message, some content or a code."""
    fields = given if isinstance(given, dict) else {"message": given}
    fields = next(
        (inner for key in ("error", "data") if isinstance(inner := fields.get(key), dict) and inner), fields
    )
    content = fields.get("content")
    told = name_of(fields, *_MESSAGES) or error_line(text_of(fields_of(content).get("content", content)))
    return told or name_of(fields, "error_code", "code", "Code", "type", "name") or "error"


def read_result(
    content: object,
    arguments: str | None,
    *,
    failed: bool | None = None,
    code: object = None,
    error: object = None,
) -> tuple[str | None, str | None]:
    """Return a result's text and its error. `failed`, the exit `code` and `error` are the log's own word."""
    fields = _opened(content)
    holders = (fields, fields_of(fields.get("metadata")), fields_of(fields.get("outcome")))
    codes = (code, *(first(holder, *_EXIT_CODES) for holder in holders))
    code = next((each for each in codes if type(each) is int), None)
    flagged = fields.get("isError") is True or fields.get("is_error") is True
    wraps = code is not None or not fields.keys().isdisjoint(("isError", "is_error", "tool_call_id"))
    inner = text_of([*map(fields.get, ("stdout", "output", "stderr")), *parts_of(fields.get("content"))])
    text = inner if wraps and (inner or code is not None) else ""
    if not text and not (fields and code is not None):
        text = (
            (text_of(content) if len(fields) < 2 or "type" in fields else "") or arguments_text(content) or ""
        )
    if code is None and failed is not False:
        error = error or _reported(fields, has_text=bool(inner))
        failed = failed or flagged or (fields.get("status") == "error" and bool(inner)) or None
    named = (
        error_line(error_text(error))
        if error
        else output_error(text, _command(arguments), failed=failed, code=code)
    )
    return (None if text == WITHHELD else text[:_RESULT_CHARACTERS] or None), named


def _command(arguments: object) -> str:
    """Return the shell's command in a call's arguments. It may be the last word of `bash -c`."""
    given = decoded(arguments)
    given = first(given, "command", "commands", "cmd") if isinstance(given, dict) else given
    words = (
        list(map(str, given))
        if isinstance(given, list) and given
        else [given if isinstance(given, str) else ""]
    )
    return words[-1] if " " in words[-1] else " ".join(words)


def _opened(content: object) -> Fields:
    """Open LangChain's ways to store a tool's message, and the objects around a result of MCP."""
    value = decoded(content)
    if isinstance(value, list) and value and isinstance(last := value[-1], dict):  # of a shell, or one text
        value = (
            last
            if "outcome" in last
            else decoded(last.get("json") or last.get("text"))
            if len(value) == 1
            else None
        )
    fields = value if isinstance(value, dict) else {}
    for key in ("output", "result", "kwargs", "data"):
        inner = fields.get(key)
        if isinstance(inner, dict) and not inner.keys().isdisjoint(("lc", "isError", "tool_call_id")):
            fields = inner
    return fields


def _reported(fields: Fields, *, has_text: bool) -> object:
    """Return the error that a result describes. A record with a `status` of its own describes none."""
    if isinstance(error := fields.get("error"), str | dict) and (
        error.strip() if isinstance(error, str) else error
    ):
        return error
    if fields_of(fields.get("outcome")).get("type") == "timeout":
        return "the command timed out"
    if str(fields.get("type")).endswith("_error") or fields.keys() == {"error_code"}:
        return fields
    status = str(fields.get("status")).lower()
    told = name_of(fields, "error_message", "errorMessage")
    if status == "error" and not has_text:
        return told or name_of(fields, *_MESSAGES, "reason") or ("tool error" if len(fields) == 1 else None)
    return told if status in ("failed", "failure") or fields.get("success") is False else None

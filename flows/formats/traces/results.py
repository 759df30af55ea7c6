"""What a tool's result or an API's error holds, in whichever object its framework wraps it."""

from typing import Any

from openworld.flows.formats.runs import arguments_text
from openworld.flows.formats.traces.content import WITHHELD, parts_of, text_of
from openworld.flows.formats.traces.values import Fields, decoded, fields_of, first, name_of
from openworld.operators.signals.results import error_line, output_error

_KEPT_CHARACTERS = 16_000  # far more than is stored, so that redaction sees the context of what is stored
_EXIT_CODES = ("exit_code", "exitCode", "return_code", "returncode")
_STREAMS = ("stdout", "output", "output_head", "output_tail", "stderr")
_WRAPPER_KEYS = ("isError", "is_error", "tool_call_id", "lc")  # of MCP and of LangChain
_MESSAGE_KEYS = ("message", "Message", "error_message", "errorMessage", "error", "detail")


def read_result(
    given: object, arguments: str | None, failed: bool | None = None, code: object = None, error: Any = None
) -> tuple[str | None, str | None]:
    """Return a result's text and its error. `failed`, the exit `code` and `error` come from the log."""
    fields, output, own_code = _opened(given), "", None
    if fields and not fields.keys().isdisjoint((*_STREAMS, "content")):
        output = text_of([*map(fields.get, _STREAMS), *parts_of(fields.get("content"))])
        # Without an output beside it, the code is data, such as that of a job which the tool looked up.
        own_code = first({**fields_of(first(fields, "outcome", "metadata")), **fields}, *_EXIT_CODES)
    if type(own_code) is int or (output and not fields.keys().isdisjoint(_WRAPPER_KEYS)):
        text = output
    else:
        is_data = isinstance(given, dict) and len(given) > 1 and "type" not in given
        text = ("" if is_data else text_of(given)) or arguments_text(given) or ""
    exit_code = code if type(code) is int else own_code if type(own_code) is int else None
    if fields and exit_code is None and failed is not False:
        flagged = True in (fields.get("isError"), fields.get("is_error"))
        failed = failed or flagged or (fields.get("status") == "error" and bool(output)) or None
        error = error or _described_error(fields)
    kept = None if text == WITHHELD else text[:_KEPT_CHARACTERS] or None
    if error:
        return kept, error_line(error_text(error))
    return kept, output_error(text, lambda: _command(arguments), failed=failed, code=exit_code)


def error_text(given: object) -> str:
    """Name an error that is given as text, or as an object with a message, some content or a code."""
    fields = given if isinstance(given, dict) else {"message": given}
    if isinstance(inner := first(fields, "error", "data"), dict) and not name_of(fields, "message"):
        fields = inner
    content = fields.get("content")
    told = name_of(fields, *_MESSAGE_KEYS) or error_line(text_of(fields_of(content).get("content", content)))
    return told or name_of(fields, "error_code", "code", "Code", "type", "name") or "error"


def _opened(content: object) -> Fields:
    value = decoded(content)
    if isinstance(value, list) and value and isinstance(last := value[-1], dict):
        if "outcome" in last:  # the last command of a shell
            value = last
        elif len(value) == 1:
            value = first(last, "json", "text")
    fields = fields_of(value)
    for key in ("output", "result", "kwargs", "data") if fields else ():
        if isinstance(inner := fields.get(key), dict) and not inner.keys().isdisjoint(_WRAPPER_KEYS):
            fields = inner
    return fields


def _described_error(fields: Fields) -> object:
    """A record that merely has a `status` describes no error."""
    error = fields.get("error")
    if error.strip() if isinstance(error, str) else fields_of(error):
        return error
    if fields_of(fields.get("outcome")).get("type") == "timeout":
        return "the command timed out"
    if str(fields.get("type")).endswith("_error") or fields.keys() == {"error_code"}:
        return fields
    status, told = str(fields.get("status")).lower(), name_of(fields, "error_message", "errorMessage")
    if status == "error":
        return told or name_of(fields, *_MESSAGE_KEYS, "reason") or (len(fields) == 1 and "tool error")
    return told if status in ("failed", "failure") or fields.get("success") is False else None


def _command(arguments: str | None) -> str:
    """Return the shell's command in a call's arguments. In a list, it may be the last word of `bash -c`."""
    given = decoded(arguments)
    given = first(given, "command", "commands", "cmd") if isinstance(given, dict) else given
    words = list(map(str, given if isinstance(given, list) and given else [given]))
    return words[-1] if " " in words[-1] else " ".join(words)

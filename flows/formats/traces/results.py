"""A tool's result and whether it is an error, in whichever object its framework wraps it."""

import re
from typing import Any

from openworld.flows.formats.runs import arguments_text
from openworld.flows.formats.traces.content import WITHHELD, parts_of, text_of
from openworld.flows.formats.traces.values import Fields, decoded, fields_of, first, name_of

_KEPT_CHARACTERS = 16_000  # far more than is stored, so that redaction sees the context of what is stored
_EXIT_CODES = ("exit_code", "exitCode", "return_code", "returncode")
_STREAMS = ("stdout", "output", "output_head", "output_tail", "stderr")
_WRAPPER_KEYS = ("isError", "is_error", "tool_call_id", "lc")  # of MCP and of LangChain
_MESSAGE_KEYS = ("message", "Message", "error_message", "errorMessage", "error", "detail")
_LOOKED_AT = 400  # characters at each end of an output, where harnesses write their notes
_ERROR_LENGTH = 500

_OPENS_AS_ERROR = re.compile(
    r"\s*(?:\w*(?:error|exception)\s*:|(?:an )?error (?:executing|calling|(?:occurred )?while)\b"
    r"|traceback \(|apply_patch verification failed|your proposed edit has introduced new syntax error)",
    re.I,
)
# How Claude Code, Codex and mini-swe-agent open a command's output, and how Gemini CLI and OpenHands end it.
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:? |Process exited with code |<returncode>)(-?\d{1,10})\b"
    r".*\n?(?:(?:Wall time|Original token count|Total output lines): .*\n)*(?:Output:\n?|<output>\n?)?"
)
_FOOTER = re.compile(r"\n(?:Exit Code: |\[The command completed with exit code )(-?\d{1,10})\b")
_FRAME = re.compile(r"</output>|^Output: (?:\(empty\))?|^(?:Command|Directory|Error: \(none\)).*", re.M)
# These commands exit with 1 to say "no match" or "they differ".
_SEARCHES = re.compile(r"(?:\S*/)?(?:git )?([efz]?grep|rg|ag|pgrep|which|test|\[|diff|cmp) ")
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|>&""", re.DOTALL)
_SEPARATOR = re.compile(r"[|;&\n]")
_ERROR_WORDS = re.compile(
    r"error|exception|fail|fatal|denied|refused|no such|not found|cannot|invalid|timed out", re.I
)
_RAISED = re.compile(r"(?:\w+\.)*[A-Z][a-zA-Z\d]*[a-z][A-Z]\w*(?::|$)|\w*(?:Error|Exception)\b")
_IN_GROUP = re.compile(r"^\s*\| ((?!\w*ExceptionGroup)[\w.]+(?::.*)?)$", re.M)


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
        return kept, _error_line(error_text(error))
    return kept, _output_error(text, arguments, failed, exit_code)


def error_text(given: object) -> str:
    """Name an error that is given as text, or as an object with a message, some content or a code."""
    fields = given if isinstance(given, dict) else {"message": given}
    if isinstance(inner := first(fields, "error", "data"), dict) and not name_of(fields, "message"):
        fields = inner
    content = fields.get("content")
    told = name_of(fields, *_MESSAGE_KEYS) or _error_line(text_of(fields_of(content).get("content", content)))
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


def _output_error(text: str, arguments: str | None, failed: bool | None, code: int | None) -> str | None:
    """The log's own `failed` flag and exit `code` take precedence over the text."""
    if header := _HEADER.match(text):
        code, text = int(header[1]), text[header.end() :]
    elif footer := _FOOTER.search(f"\n{text}", max(0, len(text) - _LOOKED_AT)):
        code, text = int(footer[1]), text[: footer.start()]
    if failed is False:
        return None
    if code:
        text = _FRAME.sub("", text).strip()
        if code == 1 and _found_nothing(arguments, text):
            return None
        causes = (line for line in reversed(text.splitlines()) if _ERROR_WORDS.search(line))
        cause = _error_line(text if "Traceback (" in text else next(causes, text))
        return f"Exit code {code}: {cause}".removesuffix(": ")
    if failed or (code is None and _OPENS_AS_ERROR.match(text[:_LOOKED_AT])):
        return _error_line(text) or "tool error"
    return None


def _error_line(text: str) -> str:
    """A message names the error on its first line, and a traceback on its last."""
    lines = text.strip().splitlines() or [""]
    start = next((place for place, line in enumerate(lines) if line.startswith("Traceback (")), None)
    raised = [line for line in lines[start:] if line[:1].strip()] if start is not None else lines[:1]
    named = next(filter(_RAISED.match, reversed(raised)), raised[-1])
    return (grouped_error(text) or named).strip()[:_ERROR_LENGTH]


def grouped_error(traceback: str) -> str | None:
    """Return the first exception inside a group, whose own message is the same whatever went wrong."""
    found = _IN_GROUP.search(traceback) if "Exception Group Traceback" in traceback else None
    return found[1][:_ERROR_LENGTH] if found else None


def _found_nothing(arguments: str | None, output: str) -> bool:
    """The last command of a line gives the exit code, unless an earlier one has failed and said so."""
    given = decoded(arguments)
    given = first(given, "command", "commands", "cmd") if isinstance(given, dict) else given
    words = list(map(str, given if isinstance(given, list) and given else [given]))
    line = words[-1] if " " in words[-1] else " ".join(words)  # the last word of `bash -c` is a whole line
    search = _SEARCHES.match(_SEPARATOR.split(_QUOTED.sub("", line).strip())[-1].lstrip() + " ")
    return bool(search and (search[1] == "diff" or not _ERROR_WORDS.search(output)))

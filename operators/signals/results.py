"""Whether a tool's output reports an error, and the line that names it."""

import re
from collections.abc import Callable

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
_ASKS = re.compile(r"(?:\S*/)?(?:git )?([efz]?grep|rg|ag|pgrep|which|test|\[|diff|cmp) ")
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|>&""", re.DOTALL)
_SEPARATOR = re.compile(r"[|;&\n]")
_BLAMES = re.compile(
    r"error|exception|fail|fatal|denied|refused|no such|not found|cannot|invalid|timed out", re.I
)
_RAISED = re.compile(r"(?:\w+\.)*[A-Z][a-zA-Z\d]*[a-z][A-Z]\w*(?::|$)|\w*(?:Error|Exception)\b")
_IN_GROUP = re.compile(r"^\s*\| ((?!\w*ExceptionGroup)[\w.]+(?::.*)?)$", re.M)


def output_error(
    text: str, command: Callable[[], str], *, failed: bool | None, code: int | None
) -> str | None:
    """`failed` and the exit `code` are the log's own word, where it has one. They outrank the text."""
    if header := _HEADER.match(text):
        code, text = int(header[1]), text[header.end() :]
    elif footer := _FOOTER.search(f"\n{text}", max(0, len(text) - _LOOKED_AT)):
        code, text = int(footer[1]), text[: footer.start()]
    if failed is False:
        return None
    if code:
        text = _FRAME.sub("", text).strip()
        if code == 1 and _only_answers(command(), text):
            return None
        blaming = (line for line in reversed(text.splitlines()) if _BLAMES.search(line))
        cause = error_line(text if "Traceback (" in text else next(blaming, text))
        return f"Exit code {code}: {cause}".removesuffix(": ")
    if failed or (code is None and _OPENS_AS_ERROR.match(text[:_LOOKED_AT])):
        return error_line(text) or "tool error"
    return None


def error_line(text: str) -> str:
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


def _only_answers(command: str, output: str) -> bool:
    """The last command of a line gives the exit code, unless an earlier one has failed and said so."""
    asked = _ASKS.match(_SEPARATOR.split(_QUOTED.sub("", command).strip())[-1].lstrip() + " ")
    return bool(asked and (asked[1] == "diff" or not _BLAMES.search(output)))

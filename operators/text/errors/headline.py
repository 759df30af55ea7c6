"""The line that names an error, out of a traceback, a JSON body, an HTML page or a program's output."""

import html
import re

READ_LENGTH = 8_000  # characters read from each end of an error
LINE_LENGTH = 1_000

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_PAGE = re.compile(r"<(?:!doctype html|html|head|body|\?xml)\b", re.IGNORECASE)
_PAGE_NAMES = [
    re.compile(rf"<{tag}\b[^<>]{{0,200}}>([^<]{{1,300}})", re.IGNORECASE)
    for tag in ("title", "h1", "code", "message", "pre")
]
_PAGE_STATUS = re.compile(r"^(?=[^{;\n]{1,100}$).*\b[45]\d\d\b")
_TAG = re.compile(r"<[^<>]*>")

_PYTHON_FRAME = re.compile(r'^([ |]*?)  File "[^\n"]*", line \d+', re.MULTILINE)
_CAUSE = "Caused by: "
_THREAD = re.compile(r'^(?:Exception in thread "[^"]*"|Uncaught|Unhandled exception\.) ')
_NAMES_ERROR = re.compile(
    r"(?:Error|Exception)(?: \[\w+\])?(?::|$)|^(?i:panic|fatal)\b|\b(?i:error)(?:\[\w+\]| \w+)?:"
)
_WORD = re.compile(r"[^\W\d_]{2}")
_ANNOUNCES = re.compile(r"(?::|^[\w.]*(?:Error|Exception))$")
_VALIDATION = re.compile(r"\d+ validation errors? for .*")  # Pydantic: then a field, then what is wrong
_RULE = " [type="

_BODY = re.compile(r"""(?:\bb?['"])?(?:\[\s*)?\{\s*["']""")
_BEFORE_BODY = re.compile(r"^\W*$|\b[45]\d\d\b|(?i:error|exception|body|response|failed)\W*$")
_FIELD = re.compile(r"""["'](\w{1,20})["']\s*:\s*\[?\s*(?:"((?:[^"\\]|\\.)*)|'((?:[^'\\]|\\.)*)|(-?\d+))""")
_MESSAGE_FIELDS = (
    *("message", "errormessage", "error_message", "msg", "error_description", "detail", "details"),
    *("description", "reason", "error", "errors", "title"),
)
_STATUS_FIELDS = ("status", "status_code", "statuscode", "code", "error_code", "errorcode")
_TYPE_FIELDS = ("code", "error_code", "errorcode", "type", "__type", "errortype", "status", "error")
_ESCAPE = re.compile(r"\\(.)")


def headline(error: str) -> str:
    if len(error) > 2 * READ_LENGTH:
        error = f"{error[:READ_LENGTH]}\n{error[-READ_LENGTH:]}"
    text = _last_raised(_COLOUR.sub("", error)).strip()
    if page := _PAGE.search(text):
        text = f"{text[: page.start()]} {_page_name(text[page.start() :])}"
    for _ in range(2):  # a gateway may wrap its provider's body in its own
        text = _without_body(text)
    return " ".join(_naming_line(text)[:LINE_LENGTH].split())


def _last_raised(text: str) -> str:
    """Skip to the last exception of a traceback: Python's outermost, or Java's root cause."""
    if "\n" not in text:
        return text
    if frames := list(_PYTHON_FRAME.finditer(text)):
        margin = len(frames[-1][1])
        lines = [line[margin:] for line in text[frames[-1].start() :].splitlines()]
        start = next((n for n, line in enumerate(lines) if line[:1].strip()), None)
        return text if start is None else "\n".join(lines[start:])
    return text.rpartition(f"\n{_CAUSE}")[2]


def _page_name(page: str) -> str:
    names = [" ".join(found[1].split()) for name in _PAGE_NAMES if (found := name.search(page))]
    names = [name for name in names if name.lower() not in ("", "error")]
    texts = [text.strip() for text in _TAG.split(page) if text.strip()]
    with_status = (text for text in (*names, *texts) if _PAGE_STATUS.search(text))
    return html.unescape(next(with_status, None) or ": ".join(dict.fromkeys(names)) or " ".join(texts))


def _without_body(text: str) -> str:
    """Put what a body says in its place. Fields are matched, not parsed: bodies come cut off or as reprs."""
    body = _BODY.search(text)
    if not body:
        return text
    before, fields = text[: body.start()], dict[str, str]()
    for name, *values in _FIELD.findall(text, body.start()):
        if (value := "".join(values)) and value.lower() not in ("error", "failed"):
            fields.setdefault(name.lower(), value)
    if not _BEFORE_BODY.search(before[-LINE_LENGTH:]) and not re.search(r"""["']errors?["']""", text):
        return text  # an echoed payload
    message = next((fields[name] for name in _MESSAGE_FIELDS if name in fields), "")
    statuses = (fields.get(name, "") for name in _STATUS_FIELDS)
    status = next(
        (f"code {each}" for each in statuses if each.lstrip("-").isdigit() and each not in before), ""
    )
    kinds = (fields.get(name, "") for name in _TYPE_FIELDS)
    kind = next((each for each in kinds if _WORD.search(each) and each != message), "")
    message = _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], message)
    said = ": ".join(part for part in (status, kind, message) if part)
    return f"{before.rstrip()} {said}" if said else text


def _naming_line(text: str) -> str:
    lines = [line[:LINE_LENGTH] for each in text.splitlines() if (line := each.strip())]
    if len(lines) < 2:
        return _THREAD.sub("", "".join(lines))
    naming = (n for n, line in enumerate(lines) if _NAMES_ERROR.search(line) or _VALIDATION.search(line))
    start = next(naming, None)
    if start is None:
        start = next((n for n, line in enumerate(lines) if _WORD.search(line)), 0)
    line, rest = _THREAD.sub("", lines[start]), lines[start + 1 : start + 3]
    if _VALIDATION.search(line) and rest:
        return (
            _VALIDATION.sub("", line)
            + next((each for each in rest if _RULE in each), rest[-1]).split(_RULE)[0]
        )
    if rest and _ANNOUNCES.search(line) and not rest[0].startswith("at "):
        return f"{line} {rest[0]}"
    return line

"""JSON text to values, and values to the outcome record."""

import gc
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from openworld.flows.formats import sizes
from openworld.flows.formats.encodings import valid_text
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import OutcomeRecord

MAX_NESTING = 200  # several times what real traces reach, and far from Python's recursion limit

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_PROBLEM = re.compile(r"(?P<what>.*?)(?: - at `\$\.?(?P<field>.*)`)?", re.DOTALL)


def load_json(text: str) -> Any:
    """Read one JSON value, or raise `BadRecordError` with the cause."""
    check_values(text)
    with suppress(RecursionError):
        try:
            value = msgspec.json.decode(text)
        except (msgspec.DecodeError, UnicodeError):
            value = _load_leniently(text)
        if len(text) < 2 * MAX_NESTING or _is_shallow(value):
            return value
    raise BadRecordError(f"invalid JSON: nested too deeply, over {MAX_NESTING} levels")


def object_in(content: bytes | bytearray) -> dict[str, Any]:
    """Return the JSON object that these bytes hold, or an empty one if they hold anything else."""
    try:
        value = load_json(content.decode(errors="replace"))
    except BadRecordError:
        return {}
    return value if isinstance(value, dict) else {}


def is_json(content: bytes | bytearray) -> bool:
    """Tell whether these bytes are one strict JSON value, without building it."""
    with suppress(ValueError, RecursionError):
        return bool(msgspec.json.decode(content, type=msgspec.Raw))
    return False


def _is_shallow(value: object) -> bool:
    level, depth = [value], 0
    while level and depth <= MAX_NESTING:
        level, depth = gc.get_referents(*level), depth + 1  # all that these lists and objects hold
    return not level


def check_values(text: str) -> None:
    """Raise `TooLargeError` for JSON that would take too much memory once it is decoded."""
    if not fits(text, sizes.memory_budget(len(text))):
        raise sizes.too_many_values(len(text))


def fits(text: str, budget: int) -> bool:
    """Tell whether JSON would take at most about this many bytes once it is decoded."""
    if len(text) * sizes.CONTAINER_BYTES <= budget or _memory(text) <= budget:
        return True
    # Strings may hold brackets and commas. The count bounds the work of leaving those out.
    return _memory(_STRING.sub("", text, count=budget // sizes.CONTAINER_BYTES)) <= budget


def _memory(text: str) -> int:
    return (text.count("[") + text.count("{")) * sizes.CONTAINER_BYTES + text.count(",") * sizes.SCALAR_BYTES


def _load_leniently(text: str) -> Any:
    """Take the slow way, which admits what real loggers write: NaN, Infinity and lone surrogates."""
    try:
        return json.loads(valid_text(json.dumps(json.loads(text), ensure_ascii=False)))
    except json.JSONDecodeError as error:
        line = f"line {error.lineno} of the document, " if error.lineno > 1 else ""
        problem = error.msg.removesuffix(" at")
        raise BadRecordError(f"invalid JSON: {problem} at {line}column {error.colno}") from None
    except ValueError:
        raise BadRecordError("invalid JSON: a number has too many digits") from None


def as_bytes(value: object) -> bytes:
    try:
        return valid_text(json.dumps(value, ensure_ascii=False, default=str)).encode()
    except (RecursionError, TypeError, ValueError):
        return b""


def to_record(fields: Mapping[str, object]) -> OutcomeRecord:
    """Check the type and range of each field."""
    try:
        return msgspec.convert(fields, OutcomeRecord)
    except msgspec.ValidationError as error:
        raise BadRecordError(_field_first(str(error))) from None


def _field_first(message: str) -> str:
    """Turn "Expected `bool | null`, got `str` - at `$.success`" into "success: expected bool, got str"."""
    match = _PROBLEM.fullmatch(message)
    if not (match and match["field"]):
        return message
    what = match["what"].replace(" | null", "").replace(" | ", " or ").replace("`", "")
    what = re.sub(r"^Expected float ([<>]=)", r"out of range: expected a number \1", what)
    return f"{match['field'].removesuffix('[...]')}: {what[:1].lower()}{what[1:]}"

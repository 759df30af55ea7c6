"""A table's row or a JSON object, by its chosen columns, to the outcome record."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from openworld.flows.formats import traces, values
from openworld.flows.formats.columns import look_up, missing_column
from openworld.flows.formats.jsonl import to_record
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import OutcomeRecord, Step

_CLOCK = re.compile(r"\d\d?:\d\d")
_ESCAPED_FORMULA = re.compile(r"'(?=[\t\r\n]|[\s\0]*[-=+@－＝＋＠])")  # as `export` writes it
_WHOLE = re.compile(r"(\d+)\.0")  # how a data frame writes a column of ids that has a hole
_IDS = ("id", "session_id", "user_id")
_OBJECTS = ("context", "outcome", "learning", "attribution", "extraction", "correction")
_READERS: dict[str, Callable[[object], object]] = {
    **dict.fromkeys(["success", "failed", "activated", "withheld", "accepted"], values.to_bool),
    **dict.fromkeys(["value", "confidence"], values.to_number),
    **dict.fromkeys(["id", "session_id", "user_id"], values.to_name),
    "release": lambda value: str(value) if isinstance(value, float) and value % 1 else values.to_name(value),
}


def read_time(row: Mapping[str, object], columns: Mapping[str, str], *, table: bool) -> object:
    time = look_up(row, columns["time"]) if "time" in columns else None
    if "date" in columns and isinstance(time, str) and _CLOCK.match(time):
        return f"{row[columns['date']]} {time}"
    return values.to_cell_time(time) if table else time


def read_field(row: Mapping[str, object], columns: Mapping[str, str], field: str, *, table: bool) -> object:
    """Return a field's value without what its layout added, or None for an empty cell."""
    value = read_time(row, columns, table=table) if field == "time" else look_up(row, columns[field])
    if table and "context.hash" in columns and isinstance(value, str) and _ESCAPED_FORMULA.match(value):
        value = value[1:]
    if field == "text":
        return value if columns[field] == "text" else traces.unwrapped(value)
    if table and field in _IDS and isinstance(value, str) and (whole := _WHOLE.fullmatch(value)):
        return whole[1]
    # Nan and Null are people's names, and `forget` has to find their rows.
    return None if table and values.is_nothing(value, any_case=field != "user_id") else value


def read_record(row: Mapping[str, object], columns: Mapping[str, str], *, table: bool) -> OutcomeRecord:
    """Raise `BadRecordError` for a value that does not fit. A table's cells may spell out any type."""
    foreign = table or columns.get("text") != "text"
    fields: dict[str, Any] = {}
    for field in sorted(columns):  # an object comes before its parts
        value = read_field(row, columns, field, table=table)
        if value is None:
            continue
        name, _, part = field.partition(".")
        if not part:
            fields[name] = _from_foreign(name, value) if foreign or columns[field] != field else value
        elif isinstance(whole := fields.get(name) or {}, dict):
            fields[name] = whole | {part: value}
    if fields.get("text") is None:
        if table or (foreign and columns.get("text") in row) or "text" in row:
            raise BadRecordError("text is missing")
        raise missing_column(row, "text", columns.get("text"))
    if table and isinstance(fields["text"], str):
        fields["text"] = unicodedata.normalize("NFC", fields["text"])
    if columns.get("response") != "response" and "response" in fields:
        fields["response"] = traces.answer_in(fields["response"]) or fields["response"]
    record = to_record(_with_verdict({name: _read(name, value) for name, value in fields.items()}))
    return _with_failed_step(record, fields.get("error_tool"))


def _with_failed_step(record: OutcomeRecord, tool: object) -> OutcomeRecord:
    """A table may name the tool that raised the error. That is taken to be its last call."""
    if not (isinstance(tool, str) and tool.strip() and record.error) or isinstance(record.steps, list):
        return record
    tools = [name for name in record.tools or () if name.strip()]
    tools += [] if tool in tools else [tool]
    last = max(place for place, name in enumerate(tools) if name == tool)
    steps = [Step(name, error=record.error if place == last else None) for place, name in enumerate(tools)]
    return replace(record, steps=steps)


def _read(name: str, value: object) -> object:
    if name == "context" and isinstance(value, dict):
        return {key: values.to_name(each) for key, each in value.items()}
    if name in _OBJECTS and isinstance(value, dict):
        return {part: _read(part, each) if part in _READERS else each for part, each in value.items()}
    if name not in _READERS:
        return value
    return None if isinstance(value, str) and not value.strip() else _READERS[name](value)


def _from_foreign(name: str, value: object) -> object:
    """Another tool's column may share a field's name, and mean something else or have another shape."""
    if name == "tools":
        tools = values.to_list(value)
        if isinstance(tools, list):
            return list(map(_tool_name, tools))
        return None if isinstance(tools, int) else tools  # a count of calls
    if name == "error":
        return values.to_error(value)
    if name in _OBJECTS or name in ("embedding", "steps", "turns", "signals", "attributes"):
        value = values.to_structure(value)
    if name in (*_OBJECTS, "attributes") and name != "outcome" and not isinstance(value, dict):
        return None  # such as the passages that a retriever put in `context`
    return value


def _tool_name(tool: object) -> object:
    return (look_up(tool, "function.name") or tool.get("name") or tool) if isinstance(tool, dict) else tool


def _with_verdict(fields: dict[str, Any]) -> dict[str, Any]:
    failed, outcome = fields.get("failed"), fields.get("outcome")
    if failed is not None and fields.get("success") is None:
        if not isinstance(failed, bool):
            raise BadRecordError(f"failed: expected bool, got {type(failed).__name__}")
        fields["success"] = not failed
    if isinstance(outcome, str) and isinstance(verdict := values.to_bool(outcome), bool):
        return {"success": verdict} | fields | {"outcome": None}
    return fields

"""A JSON value or a table's row to records: as a trace, a transcript or a score, or by its columns."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from msgspec.structs import replace

from openworld.flows.formats import values
from openworld.flows.formats.columns import look_up, parse_map, plain_name
from openworld.flows.formats.frames import too_long
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.rows import Row
from openworld.flows.formats.traces.documents import READERS, SESSIONS, read_document, recognise
from openworld.flows.formats.traces.values import fields_of
from openworld.schemas.config import Config
from openworld.schemas.errors import BadRecordError
from openworld.schemas.records import Record

_WRAPPERS = frozenset(
    {"data", "results", "records", "rows", "items", "outcomes", "traces", "runs", "logs", "examples"}
    | {"samples", "conversations", "transcripts", "chats", "simulations", "episodes", "trajectories"}
)
_CHAT_FIELDS = frozenset({"id", "time", "session_id", "user_id", "release", "url", "error"})
_SENTENCE = re.compile(r"[^\W\d] [^\W\d]+ [^\W\d]")
_COMMENT_COLUMN = re.compile(
    r"comment|reason|explan|rational|feedback|note|error|name|label|time|date", re.IGNORECASE
)
_TOTALS = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)
_SCORED_IDS = frozenset({"outcomeid", "traceid"})
_OUTCOME_FIELDS = ("session_id", "release", "tools", "learning", "strategy", "embedding")

# Is shown each value before it is read, with the name of its format, if it is not read by its columns.
Observer: TypeAlias = Callable[[object, str | None, Reading], None]


def items_of(value: object, reading: Reading) -> list[object] | None:
    """Return the objects in an array, or in a wrapper such as {"results": [...]}."""
    if isinstance(value, dict) and not (reading.table or "text" in value):
        lists = [value[name] for name in _WRAPPERS.intersection(value) if isinstance(value[name], list)]
        if len(lists) != 1 or _recognise(value, reading) or Row(value, reading).has_text:
            return None
        value = lists[0]
    elif not isinstance(value, list) or _recognise(value, reading):
        return None
    return value if isinstance(value, list) and any(isinstance(item, dict) for item in value) else None


def read_object(
    value: Any, content: bytes, reading: Reading, format: str | None, observe: Observer | None
) -> list[Record]:
    """Raise `BadRecordError` if `value` is unusable. `content` gives an outcome its default id."""
    document = value
    if reading.table and _holds_totals(value, reading):
        raise BadRecordError("the row holds totals, not an outcome")
    if reading.table and "text" not in value:
        document = {name: None if cell == "" else values.to_structure(cell) for name, cell in value.items()}
    is_request = format in SESSIONS and "question" in fields_of(document)  # as a session is framed
    name = format if format in READERS and not is_request else _recognise(document, reading)
    if name == "score" and format not in READERS and Row(value, reading).has_text:
        name = None
    if observe:
        observe(document, name, reading)
    if name:
        if isinstance(document, dict):
            document = document | (_beside_a_transcript(value, reading) if name == "chat" else {})
            mapped = parse_map(reading.config.input.map)
            document |= {field: look_up(value, path) for field, path in mapped.items()}
        return read_document(name, document, reading)
    if not isinstance(value, dict):
        ids = ', or {"resolved": [...]} for the ids of runs that succeeded' * isinstance(value, list)
        raise BadRecordError('the record must be a JSON object, such as {"text": "..."}' + ids)
    if len(content) > (limit := reading.config.limits.record_bytes):
        raise BadRecordError(too_long("record", limit, "record_bytes"))
    return [make_outcome(Row(value, reading).record(), content, reading)]


def with_input(config: Config, **settings: object) -> Config:
    return replace(config, input=replace(config.input, **settings))


def with_fitting_map(config: Config, value: object) -> Config:
    """Keep only the entries of `input.map` that a record has a value for."""
    mapped = parse_map(config.input.map)
    found = [f"{field}={path}" for field, path in mapped.items() if path and look_up(value, path) is not None]
    # An empty path turns a column off, which is meant for the shape that the other paths describe.
    off = [f"{field}=" for field, path in mapped.items() if found and not path]
    return with_input(config, map=(*found, *off)) if mapped else config


def _recognise(document: object, reading: Reading) -> str | None:
    name = None if "text" in parse_map(reading.config.input.map) else recognise(document)
    return None if name == "score" and isinstance(document, dict) and _is_an_outcome(document) else name


def _is_an_outcome(row: dict[str, object]) -> bool:
    """An id and a verdict make a score, unless the rest is an outcome whose text is lost or oddly named."""
    if _SCORED_IDS.isdisjoint(map(plain_name, row)) and any(row.get(name) for name in _OUTCOME_FIELDS):
        return True
    return any(
        isinstance(value, str) and _SENTENCE.search(value) and not _COMMENT_COLUMN.search(name)
        for name, value in row.items()
    )


def _holds_totals(row: dict[str, object], reading: Reading) -> bool:
    """A spreadsheet's last row starts with "Total". If that may be the request, only a sum decides."""
    first = next(iter(row), "")
    if not _TOTALS.fullmatch(str(row.get(first))):
        return False
    columns = Row(row, reading).columns
    cells = {name: values.to_number(cell) for name, cell in row.items() if cell and name != first}
    if columns.get("text") != first:
        return not isinstance(cells.get(columns.get("text", "")), str)
    has_sum = any(isinstance(cell, float) and cell > 1 for cell in cells.values())
    return has_sum and cells.keys().isdisjoint(columns.values())


def _beside_a_transcript(cells: dict[str, object], reading: Reading) -> dict[str, object]:
    """Return the fields that go by another name, such as `Session ID`, under their own."""
    row = Row(cells, reading, without=("text=", "success="))
    found = {name: row.field(name) for name in row.columns if name in _CHAT_FIELDS}
    return found | {"error": values.to_error(values.to_structure(found.get("error")))}

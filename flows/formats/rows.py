"""A table's row or a JSON object, by its chosen columns, to the outcome record."""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from openworld.flows.formats import values
from openworld.flows.formats.columns import (
    FINISH_REASONS,
    choose_columns,
    has_column,
    look_up,
    missing_column,
    parse_map,
    plain_name,
)
from openworld.flows.formats.jsonl import to_record
from openworld.flows.formats.outcomes import Reading
from openworld.flows.formats.runs import read_signals
from openworld.flows.formats.traces.requests import answer_in, unwrapped
from openworld.flows.formats.traces.scores import check_scores, read_verdict
from openworld.operators.signals.answers import finished_badly, stop_signals
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import OutcomeRecord, Step

_CLOCK = re.compile(r"\d\d?:\d\d")
_ESCAPED_FORMULA = re.compile(r"'(?=[\t\r\n]|[\s\0]*[-=+@－＝＋＠])")  # as `export` writes it
_WHOLE = re.compile(r"(\d+)\.0")  # how a data frame writes a column of ids that has a hole
_IDS = ("id", "session_id", "user_id")
_VERDICTS = frozenset({"success", "failed", "outcome", "outcome.value", "score"})
_OBJECTS = ("context", "outcome", "learning", "attribution", "extraction", "correction")
_READERS: dict[str, Callable[[object], object]] = {
    **dict.fromkeys(["success", "failed", "activated", "withheld", "accepted"], values.to_bool),
    **dict.fromkeys(["value", "confidence"], values.to_number),
    **dict.fromkeys(["id", "session_id", "user_id"], values.to_name),
    "release": lambda value: str(value) if isinstance(value, float) and value % 1 else values.to_name(value),
}


class Row:
    """`without` holds entries of a map that turn fields off."""

    def __init__(self, cells: dict[str, object], reading: Reading, without: tuple[str, ...] = ()) -> None:
        settings = reading.config.input
        self._cells, self._reading, self._table = cells, reading, reading.table
        self._mapped = parse_map(settings.map)
        named = {f"attributes.{name}": name for name in settings.attributes if has_column(cells, name)}
        self.columns = named | choose_columns(cells, settings.map + without, table=self._table)

    @property
    def has_text(self) -> bool:
        """A table with a column for the text holds outcomes, even where that cell is empty."""
        path = self.columns.get("text")
        return path is not None and (self._table or look_up(self._cells, path) is not None)

    @property
    def time(self) -> object:
        time = look_up(self._cells, self.columns["time"]) if "time" in self.columns else None
        if "date" in self.columns and isinstance(time, str) and _CLOCK.match(time):
            return f"{self._cells[self.columns['date']]} {time}"
        return values.to_cell_time(time) if self._table else time

    def field(self, name: str) -> object:
        """Return a field's value without what its layout added, or None for an empty cell."""
        value = self.time if name == "time" else look_up(self._cells, self.columns[name])
        if self._table and isinstance(value, str):
            value = self._from_cell(name, value)
        return unwrapped(value) if name == "text" and self.columns[name] != "text" else value

    def scores(self) -> dict[str, object]:
        """Return the fields that may hold a score, a rating or a status: none, beside a verdict."""
        cells, chosen = self._cells, self._reading.config.failure.score
        if "score" in self.columns:
            cells = {chosen or "score": look_up(cells, self.columns["score"])}
        elif not (chosen or _VERDICTS.isdisjoint(self.columns | self._mapped)):
            return {}
        return {name: values.to_number(cell) for name, cell in cells.items() if not values.is_nothing(cell)}

    def record(self) -> OutcomeRecord:
        """Raise `BadRecordError` for a value that does not fit."""
        if self._table:
            self._check_columns()
        fields, rules = self._fields(), self._reading.config.failure
        record = to_record(_with_verdict({name: _read(name, value) for name, value in fields.items()}))
        record = _with_failed_step(record, fields.get("error_tool"))
        if scores := self.scores():
            if (verdict := read_verdict(scores, rules, self._reading.scales)) is None:
                check_scores(scores, rules)
            else:
                record = replace(record, success=verdict)
        reasons = [cell for name, cell in self._cells.items() if plain_name(name) in FINISH_REASONS]
        if stopped := [signal for reason in reasons for signal in stop_signals(reason)]:
            record = replace(record, signals=[*(read_signals(record.signals) or ()), *stopped])
        if not record.error and reasons and (error := finished_badly(reasons, rules)):
            return replace(record, error=error)
        unscored = record.success is None and record.outcome is None and not record.error
        return replace(record, success=True) if unscored and rules.assume_success else record

    def _from_cell(self, name: str, cell: str) -> str | None:
        if "context.hash" in self.columns and _ESCAPED_FORMULA.match(cell):
            cell = cell[1:]
        if name in _IDS and (whole := _WHOLE.fullmatch(cell)):
            return whole[1]
        # Nan and Null are people's names, and `forget` has to find their rows.
        return None if name != "text" and values.is_nothing(cell, any_case=name != "user_id") else cell

    def _check_columns(self) -> None:
        for name, path in {"text": self.columns.get("text"), **self._mapped}.items():
            if (path and not has_column(self._cells, path)) or (name == "text" and not path):
                raise missing_column(self._cells, name, path or None)

    def _fields(self) -> dict[str, Any]:
        cells, columns, text_path = self._cells, self.columns, self.columns.get("text")
        foreign = self._table or text_path != "text"
        fields: dict[str, Any] = {}
        for field in sorted(columns):  # an object comes before its parts
            if (value := self.field(field)) is None:
                continue
            name, _, part = field.partition(".")
            if not part:
                fields[name] = _from_foreign(name, value) if foreign or columns[field] != field else value
            elif isinstance(whole := fields.get(name) or {}, dict):
                fields[name] = whole | {part: value}
        if fields.get("text") is None:
            if self._table or text_path in cells or "text" in cells:
                raise BadRecordError("text is missing")
            raise missing_column(cells, "text", text_path)
        if self._table and isinstance(fields["text"], str):
            fields["text"] = unicodedata.normalize("NFC", fields["text"])
        if columns.get("response") != "response" and "response" in fields:
            fields["response"] = answer_in(fields["response"]) or fields["response"]
        return fields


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

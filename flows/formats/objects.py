"""A JSON value or a table's row to records: as a trace, a transcript or a score, or by its columns."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from openworld.flows.formats import traces, values
from openworld.flows.formats.columns import (
    FINISH_REASONS,
    choose_columns,
    has_column,
    likely_verdicts,
    look_up,
    missing_column,
    parse_map,
    plain_name,
)
from openworld.flows.formats.frames import too_long
from openworld.flows.formats.outcomes import Reading, make_outcome
from openworld.flows.formats.rows import read_field, read_record, read_time
from openworld.flows.formats.runs import read_signals
from openworld.flows.formats.traces.values import fields_of
from openworld.operators.signals.answers import finished_badly, stop_signals
from openworld.schemas.config import Config, FailureConfig
from openworld.schemas.errors import BadRecordError
from openworld.schemas.outcome import OutcomeRecord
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
_VERDICT_FIELDS = ("success", "failed", "outcome", "outcome.value")
_USUAL_RULES = FailureConfig()


@dataclass
class Findings:
    """How a source has been read so far, for `inspect`."""

    formats: dict[str, None] = field(default_factory=dict)  # an ordered set
    mapping: dict[str, str] = field(default_factory=dict)
    columns: dict[str, None] = field(default_factory=dict)
    flags: dict[str, set[bool | None]] = field(default_factory=dict)  # each path's values, as verdicts

    def note_flags(self, document: object) -> None:
        for path, verdict in likely_verdicts(document):
            self.flags.setdefault(path, set()).add(verdict)

    @property
    def likely_verdicts(self) -> list[str]:
        """The paths that are sometimes true and sometimes false, and nothing else."""
        return [path for path, seen in self.flags.items() if seen == {True, False}]


def takes_native(config: Config, format: str | None) -> bool:
    """Tell whether an outcome record is read just as it stands."""
    when_reading = replace(config.failure, infer=True, signals=_USUAL_RULES.signals)
    as_given = not (config.input.map or config.input.attributes) and when_reading == _USUAL_RULES
    return as_given and format in (None, "jsonl", "json")


def _as_configured(record: OutcomeRecord, row: dict[str, object], rules: FailureConfig) -> OutcomeRecord:
    """Apply the stop reason, and the settings that stand in for a verdict."""
    reasons = [cell for name, cell in row.items() if plain_name(name) in FINISH_REASONS]
    if stopped := [signal for reason in reasons for signal in stop_signals(reason)]:
        record = replace(record, signals=[*(read_signals(record.signals) or ()), *stopped])
    if record.error:
        return record
    if error := finished_badly(reasons, rules):
        return replace(record, error=error)
    unscored = record.success is None and record.outcome is None
    return replace(record, success=True) if unscored and rules.assume_success else record


def _is_an_outcome(row: dict[str, object]) -> bool:
    """An id and a verdict make a score, unless the rest is an outcome whose text is lost or oddly named."""
    if _SCORED_IDS.isdisjoint(map(plain_name, row)) and any(row.get(name) for name in _OUTCOME_FIELDS):
        return True
    return any(
        isinstance(value, str) and _SENTENCE.search(value) and not _COMMENT_COLUMN.search(name)
        for name, value in row.items()
    )


class ObjectReader:
    """With `optional_map`, a record takes only the entries of `input.map` that it has a value for.

    That suits the intake, whose senders need not agree on a shape.
    """

    def __init__(
        self,
        config: Config,
        format: str | None,
        findings: Findings | None = None,
        *,
        optional_map: bool = False,
    ) -> None:
        self._optional = parse_map(config.input.map) if optional_map else {}
        self.config = config
        self._format = format if format in traces.READERS else None
        self._mapped = parse_map(config.input.map)
        self._findings = findings

    def items(self, value: object) -> list[object] | None:
        """Return the objects in an array, or in a wrapper such as {"results": [...]}."""
        self._fit_map(value)
        if isinstance(value, dict) and "text" not in value:
            lists = [name for name in value if name in _WRAPPERS and isinstance(value[name], list)]
            if len(lists) != 1 or self._recognise(value, forced=False) or self._has_text(value):
                return None
            value = value[lists[0]]
        elif not isinstance(value, list) or self._recognise(value, forced=False):
            return None
        return value if isinstance(value, list) and any(isinstance(item, dict) for item in value) else None

    def read(self, value: Any, content: bytes, reading: Reading, *, table: bool) -> list[Record]:
        """Raise `BadRecordError` if `value` is unusable. `content` gives an outcome its default id."""
        self._fit_map(value)
        if table and self._holds_totals(value):
            raise BadRecordError("the row holds totals, not an outcome")
        document = self._expanded(value) if table else value
        name = self._recognise(document, forced=True)
        if self._findings and name in (None, "chat"):
            self._findings.note_flags(document)
        if name == "score" and not self._format and self._has_text_field(value, table=table):
            name = None
        if name:
            if self._findings:
                self._findings.formats[name] = None
                self._findings.mapping |= self._mapped
            if name == "chat" and isinstance(document, dict):
                document = document | self._beside_a_transcript(value, table=table)
            if self._mapped and isinstance(document, dict):
                document = document | {field: look_up(value, path) for field, path in self._mapped.items()}
            return traces.read_document(name, document, reading)
        if not isinstance(value, dict):
            ids = ', or {"resolved": [...]} for the ids of runs that succeeded' * isinstance(value, list)
            raise BadRecordError('the record must be a JSON object, such as {"text": "..."}' + ids)
        if len(content) > (limit := self.config.limits.record_bytes):
            raise BadRecordError(too_long("record", limit, "record_bytes"))
        return [make_outcome(self._record(value, reading, table=table), content, reading)]

    def times(self, value: object, *, table: bool) -> Iterator[object]:
        for item in (None if table else self.items(value)) or [value]:
            if isinstance(item, dict):
                yield read_time(item, self._columns(item, table=table), table=table)

    def _fit_map(self, value: object) -> None:
        if not self._optional:
            return
        found = {field for field, path in self._optional.items() if path and look_up(value, path) is not None}
        # An empty path turns a column off, which is meant for the shape that the other paths describe.
        self._mapped = {f: path for f, path in self._optional.items() if f in found or (found and not path)}
        entries = tuple(f"{field}={path}" for field, path in self._mapped.items())
        self.config = replace(self.config, input=replace(self.config.input, map=entries))

    def _recognise(self, document: object, *, forced: bool) -> str | None:
        if (
            forced
            and self._format
            and not (self._format in traces.SESSIONS and "question" in fields_of(document))
        ):
            return self._format
        name = None if "text" in self._mapped else traces.recognise(document)
        return None if name == "score" and isinstance(document, dict) and _is_an_outcome(document) else name

    def _columns(self, row: dict[str, object], *, table: bool) -> dict[str, str]:
        named = {f"attributes.{name}": name for name in self.config.input.attributes if has_column(row, name)}
        return named | choose_columns(row, self.config.input.map, table=table)

    def _holds_totals(self, row: dict[str, object]) -> bool:
        """A spreadsheet's last row starts with "Total". If that may be the request, only a sum decides."""
        first = next(iter(row), "")
        if not _TOTALS.fullmatch(str(row.get(first))):
            return False
        columns = self._columns(row, table=True)
        cells = {name: values.to_number(cell) for name, cell in row.items() if cell and name != first}
        if columns.get("text") != first:
            return not isinstance(cells.get(columns.get("text", "")), str)
        has_sum = any(isinstance(cell, float) and cell > 1 for cell in cells.values())
        return has_sum and cells.keys().isdisjoint(columns.values())

    def _beside_a_transcript(self, row: dict[str, object], *, table: bool) -> dict[str, object]:
        """Return the fields that go by another name, such as `Session ID`, under their own."""
        columns = choose_columns(row, (*self.config.input.map, "text=", "success="), table=table)
        found = {
            name: read_field(row, columns, name, table=table) for name in columns if name in _CHAT_FIELDS
        }
        return found | {"error": values.to_error(values.to_structure(found.get("error")))}

    def _has_text_field(self, row: dict[str, object], *, table: bool) -> bool:
        """A table with a column for the text holds outcomes, even where that cell is empty."""
        return "text" in self._columns(row, table=True) if table else self._has_text(row)

    def _has_text(self, row: dict[str, object]) -> bool:
        path = self._columns(row, table=False).get("text")
        return path is not None and look_up(row, path) is not None

    def _expanded(self, row: dict[str, object]) -> dict[str, object]:
        if "text" in row:
            return row
        return {name: None if cell == "" else values.to_structure(cell) for name, cell in row.items()}

    def _record(self, row: dict[str, object], reading: Reading, *, table: bool) -> OutcomeRecord:
        if self._findings:
            self._findings.columns |= dict.fromkeys(row)
        columns = self._columns(row, table=table)
        if self._findings:
            self._findings.mapping |= columns
        if table:
            for name, path in {"text": columns.get("text"), **self._mapped}.items():
                if (path and not has_column(row, path)) or (name == "text" and not path):
                    raise missing_column(row, name, path or None)
        record = read_record(row, columns, table=table)
        verdict = self._verdict(row, columns, reading)
        record = record if verdict is None else replace(record, success=verdict)
        return _as_configured(record, row, self.config.failure)

    def _verdict(self, row: dict[str, object], columns: Mapping[str, str], reading: Reading) -> bool | None:
        """Read a score, a rating or a status, where the row has no verdict of its own."""
        rules = self.config.failure
        if "score" in columns:
            row = {rules.score or "score": look_up(row, columns["score"])}
        elif not rules.score and any(
            name in columns or name in self._mapped for name in (*_VERDICT_FIELDS, "score")
        ):
            return None
        fields = {name: values.to_number(cell) for name, cell in row.items() if not values.is_nothing(cell)}
        verdict = traces.read_verdict(fields, rules, reading.scales)
        if verdict is None:
            traces.check_scores(fields, rules)
        if self._findings and verdict is not None and "score" not in columns:
            scores = (n for n, cell in fields.items() if traces.read_verdict({n: cell}, rules) is not None)
            self._findings.mapping["score"] = ", ".join(scores)
        return verdict

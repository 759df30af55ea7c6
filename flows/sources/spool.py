"""Reads files as one log: all that they hold goes to disk, and comes back in order of time."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Self

from msgspec import msgpack
from msgspec.structs import replace

from openworld.flows.sources.bookmarks import Unread
from openworld.operators.admission.admission import LANGUAGE_PREVIEWS
from openworld.operators.admission.boilerplate import MAX_REQUESTS, Boilerplate
from openworld.operators.text.languages import is_foreign
from openworld.schemas.base import digest
from openworld.schemas.errors import OpenworldError
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.records import FromFiles, LateScore, Preview, Record, Span
from openworld.schemas.time import Seconds

BATCH_BYTES = 16 << 10

_KINDS = {"outcome": Outcome, "span": Span, "score": LateScore, "reject": Reject}
_DECODERS: dict[str, msgpack.Decoder[Any]] = {name: msgpack.Decoder(kind) for name, kind in _KINDS.items()}
_HELD_BYTES = 2 << 20  # of records, which need no disk
# A row is known by the place of its record in the file of bodies.
_SCHEMA = """
CREATE TABLE parts (part INTEGER PRIMARY KEY, first_time, direction);
CREATE TABLE rows (
    row INTEGER PRIMARY KEY, size, part, number, time, kind, name, response, context, leader, last, near
);
CREATE TABLE texts (row INTEGER PRIMARY KEY, digest, long, other_language);
"""
# Python binds an empty string several times faster than None.
_INSERT = "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?1, 0, NULL)"
# A row takes the place of its leader. A trace is led by its earliest span. A score is led by the
# outcome that it names: of those in the nearest folder, by the one that was read last before it.
_FIND_LEADERS = """
CREATE INDEX spans ON rows (name, time IS NULL, time) WHERE kind = 'span';
UPDATE rows SET leader = (
    SELECT row FROM rows s WHERE s.kind = 'span' AND s.name = rows.name
    ORDER BY time IS NULL, time, row LIMIT 1
) WHERE kind = 'span';
UPDATE rows SET last = 1 WHERE row IN (SELECT max(row) FROM rows WHERE kind = 'span' GROUP BY name);
"""
_LEAD_SCORES = """
CREATE INDEX names ON rows (name) WHERE kind != 'score';
CREATE INDEX responses ON rows (response) WHERE response IS NOT NULL;
UPDATE rows SET (leader, near) = (
    SELECT leader, nearest FROM (
        SELECT leader, nearness(o.part, rows.part) AS nearest, o.row - rows.row AS ahead FROM rows o
        WHERE o.kind != 'score' AND o.name = rows.name AND coalesce(o.context = rows.context, 1)
    ) ORDER BY nearest DESC, ahead > 0, abs(ahead) LIMIT 1
) WHERE kind = 'score';
UPDATE rows SET leader = (SELECT leader FROM rows o WHERE o.response = rows.name) WHERE leader IS NULL;
"""
# The outcomes that a list of successes leaves out: those with no score, as near to it as the ones it names.
_LEFT_OUT = """
SELECT row FROM rows WHERE kind = 'outcome'
AND nearness(part, :list) >= (SELECT max(near) FROM rows WHERE part = :list)
AND row NOT IN (SELECT leader FROM rows WHERE kind = 'score' AND leader IS NOT NULL)
"""
# Scores with no outcome here come first, since they may be for an earlier run's. Untimed records come last.
# A score follows its outcome, whose id an older one may have too. It precedes its trace, which it may judge.
_IN_ORDER = """
SELECT r.row, r.size, r.kind, r.part, r.number, r.last FROM rows r
LEFT JOIN rows l ON l.row = r.leader LEFT JOIN parts p ON p.part = l.part
ORDER BY l.row IS NOT NULL, coalesce(l.time, p.first_time, 9e999), l.part, l.row * p.direction,
    (r.kind = 'score') = (l.kind = 'outcome'), r.row
"""
# First a draw from all of a context's texts, if any is not in English. Then long ones, for their boilerplate.
_PREVIEWS = """
SELECT row, size FROM (
    SELECT min(row) AS row, long, max(other_language) OVER (PARTITION BY context) AS mixed,
        row_number() OVER (PARTITION BY context ORDER BY digest) AS place,
        row_number() OVER (PARTITION BY context, long ORDER BY digest) AS place_by_length
    FROM texts JOIN rows USING (row) JOIN parts USING (part) WHERE first_time IS NULL
    GROUP BY context, digest
) JOIN rows USING (row) WHERE (mixed AND place <= ?) OR (long AND place_by_length <= ?) ORDER BY place, row
"""


@dataclass
class _Part:
    """A file's new records, or those that an interrupted run left of it."""

    unread: Unread
    count: int = 0
    first_time: Seconds | None = None
    last_time: Seconds | None = None
    trace_id: str | None = None
    folder: tuple[str, ...] = ()
    lists_successes: bool = False
    trend: int = 0  # steps forward in time, less steps back

    def note(self, time: Seconds, trace_id: str | None = None) -> Seconds:
        if self.last_time is None:
            self.first_time = time
        elif time != self.last_time and (trace_id is None or trace_id != self.trace_id):
            self.trend += 1 if time > self.last_time else -1
        self.last_time, self.trace_id = time, trace_id
        return time


class Spool:
    """Two temporary files, which have no names and go when the process does: records, and SQLite's index.

    Equal times keep the order of the parts, and of each part's lines. Those of a part that runs newest
    first are reversed.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._database.create_function("nearness", 2, self._nearness, deterministic=True)
        # As SQLite does, it prefers this folder to /tmp, which is often held in memory.
        folder = "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else None
        self._bodies = SpooledTemporaryFile(_HELD_BYTES, buffering=1 << 14, dir=folder)  # noqa: SIM115
        self._size = 0  # bytes
        self._parts: list[_Part] = []
        self._has_scores = False
        self._unknown_scales: set[str] = set()
        self._left_out: set[int] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._database.close()
        with suppress(OSError):  # a full disk is reported below
            self._bodies.close()
        if isinstance(error, sqlite3.Error):
            remedy = "Set TMPDIR to a folder with more room"
            raise OpenworldError(
                f"cannot sort the input in the temporary folder: {error}. {remedy}"
            ) from None

    def add(self, batches: Iterable[Sequence[Record]], unread: Unread) -> Iterator[list[Record]]:
        """Take one part. An empty batch is yielded after each of its own, so that a run can stop."""
        self._parts.append(part := _Part(unread))
        for records in batches:
            rows, bodies = [], list(map(msgpack.encode, records))
            for record, body in zip(records, bodies, strict=True):
                rows.append(
                    (self._size, len(body), len(self._parts) - 1, part.count, *self._note(record, part))
                )
                part.count += 1
                self._size += len(body)
            self._database.executemany(_INSERT, rows)
            try:
                self._bodies.write(b"".join(bodies))
                self._bodies.flush()
            except OSError as error:  # or it would pass for a fault of the file that is being read
                raise sqlite3.OperationalError(error.strerror) from None
            yield []
        unread.resize(part.count)

    def batches(self, *, whole_traces: bool) -> Iterator[tuple[list[FromFiles], float]]:
        """Yield the unread records in order, and the share done. `whole_traces` says that no more come."""
        order = self._sort()
        if all(part.unread.left == part.count for part in self._parts):  # to preview again changes nothing
            for row, size in self._database.execute(_PREVIEWS, [LANGUAGE_PREVIEWS, MAX_REQUESTS]):
                yield [Preview(self._load(row, size, "outcome"))], 0
        batch: list[FromFiles] = []
        done, full = 0, BATCH_BYTES
        for row, size, kind, index, number, last in order:
            done += size
            if (part := self._parts[index]).unread.take(number):
                record = self._completed(self._load(row, size, kind), row, part)
                batch.append(replace(record, last=True) if last and whole_traces else record)
            if batch and done >= full:
                yield batch, done / self._size
                batch, full = [], done + BATCH_BYTES
        yield batch, 1

    def _note(self, record: Record, part: _Part) -> tuple[Seconds | None, str, str, str, str]:
        """Learn what the record says of its part, and return its row's columns from `time` to `context`."""
        if isinstance(record, Reject):
            return part.last_time, "reject", "", "", ""
        part.folder = part.folder or Path(record.origin.source).absolute().parent.parts
        if isinstance(record, LateScore):
            self._has_scores = True
            part.lists_successes |= record.lists_successes
            return part.last_time, "score", record.outcome_id, "", record.context_hash or ""
        if isinstance(record, Span):
            time = part.note(record.time, record.trace_id) if record.timed and record.dated else None
            return time, "span", record.trace_id, record.response_id or "", ""
        if record.unknown_scale:
            self._unknown_scales.add(record.unknown_scale)
        if not record.timed and ((is_long := Boilerplate.may_strip(record.text)) or record.embedding is None):
            text = self._size, digest(record.text), is_long, is_foreign(record.text)
            self._database.execute("INSERT INTO texts VALUES (?, ?, ?, ?)", text)
        return part.note(record.time) if record.timed else None, "outcome", record.id, "", record.context_hash

    def _sort(self) -> sqlite3.Cursor:
        parts = [(n, part.first_time, -1 if part.trend < 0 else 1) for n, part in enumerate(self._parts)]
        self._database.executemany("INSERT INTO parts VALUES (?, ?, ?)", parts)
        self._database.executescript(_FIND_LEADERS + (_LEAD_SCORES if self._has_scores else ""))
        for number in (number for number, part in enumerate(self._parts) if part.lists_successes):
            self._left_out.update(row for (row,) in self._database.execute(_LEFT_OUT, {"list": number}))
        return self._database.execute(_IN_ORDER)

    def _nearness(self, one: int, other: int) -> int:
        """Count the folders above two parts that they share. Experiments each have one, and reuse ids."""
        pairs = zip(self._parts[one].folder, self._parts[other].folder, strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    def _load(self, row: int, size: int, kind: str) -> Any:
        self._bodies.seek(row)
        return _DECODERS[kind].decode(self._bodies.read(size))

    def _completed(self, record: Record, row: int, part: _Part) -> Record:
        """Add what only the whole input tells: its file's first time, and what others say of its verdict."""
        if part.first_time is not None and isinstance(record, (Outcome, Span)) and not record.timed:
            record = replace(record, time=part.first_time, timed=True)
        if not isinstance(record, Outcome):
            return record
        if record.assumed_scale in self._unknown_scales:
            return replace(record, success=None, assumed_scale=None, unknown_scale=record.assumed_scale)
        unscored = record.success is None and record.outcome is None
        return replace(record, success=False) if unscored and row in self._left_out else record

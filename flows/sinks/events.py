"""Copies of the event streams in JSON Lines and Parquet files, with each event once.

Events are appended as JSON lines: to the file itself or, for Parquet, to a spool in the state folder
that is added to the file when the run ends. A snapshot holds each file's size. A journal exists for
as long as the files may be ahead of the snapshot, and tells the next run to cut them back.
"""

import os
from collections import defaultdict
from itertools import filterfalse
from pathlib import Path
from uuid import uuid4

import msgspec
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from openworld.flows.kafka.address import is_kafka
from openworld.flows.state import positions
from openworld.flows.state.folder import read_json, write_json
from openworld.flows.system.disk import attempt, sync
from openworld.schemas.base import Value, derive_id
from openworld.schemas.config import SinksConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.events import Event, Stream

_JSON_LINES, _PARQUET = ".jsonl", ".parquet"
_JOURNAL = "sinks.json"


class _Extent(Value, frozen=True):
    inode: int | None  # a file that has taken another's place is not ours to cut. None for a spool
    size: int


class _Extents(Value, frozen=True):
    run: str  # a snapshot outranks the journal only if the same run wrote both
    files: dict[str, _Extent]


def event_files(config: SinksConfig) -> dict[Path, set[Stream]]:
    """Return each file that the settings name, with the streams that go to it."""
    files: dict[Path, set[Stream]] = defaultdict(set)
    for stream in Stream:
        for name in filterfalse(is_kafka, getattr(config, stream)):
            if not name.lower().endswith((_JSON_LINES, _PARQUET)):
                raise UsageError(f"sinks.{stream}: {name} must end in {_JSON_LINES} or {_PARQUET}")
            files[Path(name).expanduser().resolve()].add(stream)
    return dict(files)


class EventFileSink(FixedPartitionedSink[Event, bytes], StatefulSinkPartition[Event, bytes]):
    """Call `prepare` before the flow runs, and `finish` once it has ended with its last snapshot saved."""

    def __init__(self, config: SinksConfig, state: Path) -> None:
        self._state = state
        self._journal = state / _JOURNAL
        files = event_files(config)
        self._spools = {
            path: state.resolve() / f"spool-{derive_id(str(path))}{_JSON_LINES}"
            for path in files
            if path.suffix.lower() == _PARQUET
        }
        self._streams = {self._spools.get(path, path): streams for path, streams in files.items()}
        self._run: str | None = None

    def prepare(self) -> None:
        """Fail now, not after the work, on a file that cannot be written."""
        for path in self._streams:
            _append(path, b"")
        # With a journal the spools may be ahead of the snapshot. Without, a run died while it published.
        self._publish(spooled=not self._journal.exists())

    def finish(self) -> None:
        if self._run is None:  # Bytewax builds a partition only for a snapshot or an event
            self._rewind(None)
        with attempt("write to the state folder", self._state):
            self._journal.unlink(missing_ok=True)
            sync(self._state)
        self._publish(spooled=True)

    def list_parts(self) -> list[str]:
        return ["files"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "EventFileSink":
        self._rewind(positions.decode(resume_state, _Extents) if resume_state else None)
        self._run = uuid4().hex
        for path in self._streams:
            _end_last_line(path)
        write_json(self._state, _JOURNAL, self._extents())
        return self

    def write_batch(self, values: list[Event]) -> None:
        for path, streams in self._streams.items():
            if events := [event for event in values if event.stream in streams]:
                _append(path, msgspec.json.Encoder().encode_lines(events))

    def snapshot(self) -> bytes:
        return positions.encode(self._extents())

    def _extents(self) -> _Extents:
        assert self._run
        files = {}
        for path in self._streams:
            with attempt("write to", path), path.open("ab") as file:
                os.fsync(file.fileno())
                if path in self._spools.values():  # by its bare name, so that the state folder can move
                    files[path.name] = _Extent(None, file.tell())
                else:
                    files[str(path)] = _Extent(os.fstat(file.fileno()).st_ino, file.tell())
        return _Extents(self._run, files)

    def _rewind(self, snapshot: _Extents | None) -> None:
        if journal := read_json(self._state, _JOURNAL, _Extents):
            for name, extent in (
                snapshot if snapshot and snapshot.run == journal.run else journal
            ).files.items():
                _cut_back(self._state / name, extent)

    def _publish(self, *, spooled: bool) -> None:
        for path, spool in self._spools.items():
            from openworld.flows.sinks import parquet  # Arrow is slow to import

            parquet.ensure_events_file(path)
            if spooled:
                parquet.move_events(spool, path)


def _append(path: Path, content: bytes) -> None:
    """Open the file anew each time, so that it can be rotated under a running job."""
    with attempt("write to", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(content)


def _end_last_line(path: Path) -> None:
    with attempt("write to", path), path.open("a+b") as file:
        if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.write(b"\n")


def _cut_back(path: Path, extent: _Extent) -> None:
    with attempt("write to", path):
        if path.exists() and extent.inode in (None, path.stat().st_ino) and path.stat().st_size > extent.size:
            os.truncate(path, extent.size)
            sync(path)

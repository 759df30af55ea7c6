"""The store's two queues as sources, each its own one partition: triage commands, and the inbox."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Event
from typing import Self

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.counters import Counters
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.state import positions
from openworld.flows.store import Store
from openworld.flows.store.queues.inbox import Inbox
from openworld.schemas.commands import Command
from openworld.schemas.records import Record
from openworld.schemas.update import Resync

_BATCH_RECORDS = 256  # as for files. The intake's own limit on the backlog bounds an epoch
_POLL_SECONDS = 0.2  # how soon a job notices a row, against how often it queries the store
_IDLE = timedelta(milliseconds=50)  # how soon it notices that the other sources have ended


@dataclass
class CommandSource(
    FixedPartitionedSource[Command | Resync, bytes], StatefulSourcePartition[Command | Resync, bytes]
):
    store: Store
    until: Callable[[], bool]  # once this is true, the queue is read a last time
    resyncs: Sequence[Resync] = ()  # sent ahead of the first command
    # Is called at each snapshot, and returns what to call once every worker has saved that epoch.
    on_snapshot: Callable[[], Callable[[], None]] | None = None
    _on_saved: Callable[[], None] | None = None

    def list_parts(self) -> list[str]:
        return ["queue"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> Self:
        self._last_number = positions.decode(resume_state, int) if resume_state else 0
        self._next_poll, self._ended = 0.0, False
        self.store.resume_commands(self._last_number)
        return self

    def next_batch(self) -> list[Command | Resync]:
        if self._on_saved:  # Bytewax calls no source again until the epoch is saved
            self._on_saved()
            self._on_saved = None
        if self._ended:
            raise StopIteration
        self._ended = self.until()
        if not self._ended and time.monotonic() < self._next_poll:
            return []
        self._next_poll = time.monotonic() + _POLL_SECONDS
        if commands := self.store.commands_after(self._last_number):
            self._last_number = commands[-1].number
        resyncs, self.resyncs = self.resyncs, ()
        return [*resyncs, *commands]

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + _IDLE

    def snapshot(self) -> bytes:
        self._on_saved = self.on_snapshot() if self.on_snapshot else None
        return positions.encode(self._last_number)


@dataclass
class IntakeSource(FixedPartitionedSource[Record, bytes], StatefulSourcePartition[Record, bytes]):
    """Its records are redacted already."""

    inbox: Inbox
    codec: BatchCodec
    counters: Counters
    stop: Event
    until: Callable[[], bool]  # once this is true, it ends after what the inbox holds then
    from_start: bool = False  # a store that was restored from a backup may have reused its row numbers
    ended: Event = field(default_factory=Event)
    _end: int | None = None
    _trimmed = _saved = _read = 0  # row numbers
    _next_poll = 0.0

    def list_parts(self) -> list[str]:
        return ["inbox"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> Self:
        saved = positions.decode(resume_state, int) if resume_state and not self.from_start else 0
        backlog = self.inbox.backlog(patient=True)
        self._trimmed = backlog.covered
        # A snapshot that is past the end was taken with a store that has since been replaced.
        self._read = self._saved = saved if backlog.covered <= saved <= backlog.end else backlog.covered
        return self

    def next_batch(self) -> list[Record]:
        self._trim()  # Bytewax calls no source again until every worker has saved the epoch
        if self._end is None and self.until():
            self._end = self.inbox.backlog(patient=True).end
        if self._end is not None and (self._read >= self._end or self.stop.is_set()):
            self.ended.set()
            raise StopIteration
        if self.stop.is_set() or time.monotonic() < self._next_poll:
            return []
        if not (batches := self.inbox.after(self._read, _BATCH_RECORDS)):
            self._next_poll = time.monotonic() + _POLL_SECONDS
            return []
        self._read = batches[-1].number
        records = [record for batch in batches for record in self.codec.decode(batch.body)]
        self.counters.count_read(len(records))
        return records

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + (_IDLE if time.monotonic() < self._next_poll else timedelta())

    def snapshot(self) -> bytes:
        self._saved = self._read
        return positions.encode(self._saved)

    @contextmanager
    def trimming(self) -> Iterator[None]:
        """Trim the inbox after a run that ends well, since Bytewax does not report the last snapshot."""
        yield
        self._trim()

    def _trim(self) -> None:
        if self._saved > self._trimmed:
            self.inbox.trim(self._saved)
            self._trimmed = self._saved

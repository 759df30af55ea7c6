"""The store's inbox, as a source. Its records are redacted already."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from threading import Event

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.counters import Counters
from openworld.flows.privacy.posted_records import BatchCodec
from openworld.flows.state import positions
from openworld.flows.store.queues.inbox import Inbox
from openworld.schemas.records import Record

_BATCH_RECORDS = 256  # as for files. The intake's own limit on the backlog bounds an epoch
_POLL_SECONDS = 0.2  # how soon a job notices a request, against how often it queries the store
_IDLE = timedelta(milliseconds=50)  # how soon it notices that the other sources have ended


@dataclass
class IntakeSource(FixedPartitionedSource[Record, bytes]):
    inbox: Inbox
    codec: BatchCodec
    counters: Counters
    stop: Event
    until: Callable[[], bool]  # once this is true, it ends after what the inbox holds then
    from_start: bool = False  # a store that was restored from a backup may have reused its row numbers
    ended: Event = field(default_factory=Event)
    _partition: "_IntakePartition | None" = None

    def list_parts(self) -> list[str]:
        return ["inbox"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_IntakePartition":
        saved = positions.decode(resume_state, int) if resume_state and not self.from_start else 0
        self._partition = _IntakePartition(self, saved)
        return self._partition

    @contextmanager
    def trimming(self) -> Iterator[None]:
        """Trim the inbox after a run that ends well, since Bytewax does not report the last snapshot."""
        yield
        if self._partition:
            self._partition.trim()


class _IntakePartition(StatefulSourcePartition[Record, bytes]):
    def __init__(self, source: IntakeSource, saved: int) -> None:
        self._source = source
        backlog = source.inbox.backlog(patient=True)
        self._end: int | None = None
        self._trimmed = backlog.covered
        # A snapshot that is past the end was taken with a store that has since been replaced.
        self._read = self._saved = saved if backlog.covered <= saved <= backlog.end else backlog.covered
        self._next_poll = 0.0

    def next_batch(self) -> list[Record]:
        source = self._source
        self.trim()  # Bytewax calls no source again until every worker has saved the epoch
        if self._end is None and source.until():
            self._end = source.inbox.backlog(patient=True).end
        if self._end is not None and (self._read >= self._end or source.stop.is_set()):
            source.ended.set()
            raise StopIteration
        if source.stop.is_set() or time.monotonic() < self._next_poll:
            return []
        batches = source.inbox.after(self._read, _BATCH_RECORDS)
        if not batches:
            self._next_poll = time.monotonic() + _POLL_SECONDS
            return []
        self._read = batches[-1].number
        records = [record for batch in batches for record in source.codec.decode(batch.body)]
        source.counters.count_read(len(records))
        return records

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + (_IDLE if time.monotonic() < self._next_poll else timedelta())

    def snapshot(self) -> bytes:
        self._saved = self._read
        return positions.encode(self._saved)

    def trim(self) -> None:
        if self._saved > self._trimmed:
            self._source.inbox.trim(self._saved)
            self._trimmed = self._saved

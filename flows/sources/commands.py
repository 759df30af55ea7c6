"""The store's queue of triage commands, as a source."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.state import positions
from openworld.flows.store import Store
from openworld.schemas.commands import Command
from openworld.schemas.update import Resync

_POLL_SECONDS = 0.25  # how soon a running job notices a command, against how often it queries the store
_IDLE = timedelta(milliseconds=50)  # how soon it notices that the input has ended


@dataclass(frozen=True)
class CommandSource(FixedPartitionedSource[Command | Resync, bytes]):
    store: Store
    until: Callable[[], bool]  # once this is true, the queue is read a last time
    resyncs: Sequence[Resync] = ()  # sent ahead of the first command
    # Is called at each snapshot, and returns what to call once every worker has saved that epoch.
    on_snapshot: Callable[[], Callable[[], None]] | None = None

    def list_parts(self) -> list[str]:
        return ["queue"]

    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_CommandPartition":
        return _CommandPartition(self, positions.decode(resume_state, int) if resume_state else 0)


class _CommandPartition(StatefulSourcePartition[Command | Resync, bytes]):
    def __init__(self, source: CommandSource, last_number: int) -> None:
        self._source = source
        self._last_number = last_number
        self._resyncs = source.resyncs
        self._next_poll = 0.0
        self._ended = False
        self._on_saved: Callable[[], None] | None = None
        source.store.resume_commands(last_number)

    def next_batch(self) -> list[Command | Resync]:
        if self._on_saved:  # Bytewax calls no source again until the epoch is saved
            self._on_saved()
            self._on_saved = None
        if self._ended:
            raise StopIteration
        self._ended = self._source.until()
        if not self._ended and time.monotonic() < self._next_poll:
            return []
        self._next_poll = time.monotonic() + _POLL_SECONDS
        commands = self._source.store.commands_after(self._last_number)
        if commands:
            self._last_number = commands[-1].number
        resyncs, self._resyncs = self._resyncs, ()
        return [*resyncs, *commands]

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + _IDLE

    def snapshot(self) -> bytes:
        self._on_saved = self._source.on_snapshot() if self._source.on_snapshot else None
        return positions.encode(self._last_number)

"""The store's queue of triage commands, as a source."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.flows.state import positions
from openworld.schemas.commands import Command
from openworld.schemas.update import Resync

_POLL_SECONDS = 0.25  # how soon a running job notices a command, against how often it queries the store
_IDLE = timedelta(milliseconds=50)  # how soon it notices that the input has ended


@dataclass(frozen=True)
class CommandSource(FixedPartitionedSource[Command | Resync, bytes]):
    commands_after: Callable[[int], list[Command]]
    until: Callable[[], bool]  # once this is true, the queue is read a last time
    resyncs: Sequence[Resync] = ()  # sent ahead of the first command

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

    def next_batch(self) -> list[Command | Resync]:
        if self._ended:
            raise StopIteration
        self._ended = self._source.until()
        if not self._ended and time.monotonic() < self._next_poll:
            return []
        self._next_poll = time.monotonic() + _POLL_SECONDS
        commands = self._source.commands_after(self._last_number)
        if commands:
            self._last_number = commands[-1].number
        resyncs, self._resyncs = self._resyncs, ()
        return [*resyncs, *commands]

    def next_awake(self) -> datetime:
        return datetime.now(UTC) + _IDLE

    def snapshot(self) -> bytes:
        return positions.encode(self._last_number)

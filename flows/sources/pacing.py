"""Makes a process's sources end each epoch together.

Bytewax times an epoch for each partition apart, and ends it only when that partition wakes. Left alone
they drift apart, and one that is ahead spins on a whole core, reading nothing, until the last catches up.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

_Item = TypeVar("_Item")
_State = TypeVar("_State")


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Pace:
    epoch: timedelta
    latest_start: datetime = field(default_factory=_now)  # of any partition's epoch
    ended: int = 0  # epochs, in the partition that is furthest on

    def keep(self, source: FixedPartitionedSource[_Item, _State]) -> FixedPartitionedSource[_Item, _State]:
        return _PacedSource(source, self)


@dataclass(frozen=True)
class _PacedSource(FixedPartitionedSource[_Item, _State]):
    source: FixedPartitionedSource[_Item, _State]
    pace: Pace

    def list_parts(self) -> list[str]:
        return self.source.list_parts()

    def build_part(
        self, step_id: str, for_part: str, resume_state: _State | None
    ) -> StatefulSourcePartition[_Item, _State]:
        started = self.pace.latest_start = _now()
        return _PacedPartition(self.source.build_part(step_id, for_part, resume_state), self.pace, started)


class _PacedPartition(StatefulSourcePartition[_Item, _State]):
    """Each time that it wakes, Bytewax calls `next_batch`, `next_awake` and, if it is due, `snapshot`."""

    def __init__(self, partition: StatefulSourcePartition[_Item, _State], pace: Pace, now: datetime) -> None:
        self._partition = partition
        self._pace = pace
        self._started = self._woken = now
        self._ended = 0

    def next_batch(self) -> Iterable[_Item]:
        self._woken = _now()
        return self._partition.next_batch()

    def next_awake(self) -> datetime:
        wanted, due = self._partition.next_awake() or _now(), self._started + self._pace.epoch
        if wanted < due or self._woken >= due:
            return wanted
        is_waited_for = self._ended < self._pace.ended
        return due if is_waited_for else self._pace.latest_start + self._pace.epoch

    def snapshot(self) -> _State:
        self._started = self._pace.latest_start = self._woken
        self._ended = self._pace.ended = self._ended + 1
        return self._partition.snapshot()

    def close(self) -> None:
        self._partition.close()

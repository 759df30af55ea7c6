"""Makes a process's sources end each epoch together, and sleep together.

Bytewax times an epoch for each partition apart, and ends it only when that partition wakes. Left alone
they drift apart, and one that is ahead spins on a whole core, reading nothing, until the last catches up.

Bytewax also wakes a thousand times a second, with or without work. So while every partition is idle, one
of them holds the worker inside `next_batch`. Only a lone process may: a peer can send work at any time.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from openworld.schemas.config import Config

_Item = TypeVar("_Item")
_State = TypeVar("_State")

_STEP = timedelta(milliseconds=1)  # lets Bytewax pass a batch on before the worker sleeps
_EPOCH_RECORDS, _EPOCH_BYTES, _EPOCH_SECONDS = 50_000, 256 << 20, 5


class Allowance:
    """What a partition may still read in an epoch, since between workers nothing pushes back until one ends.

    It grows with a long epoch, so that it never holds a job below the usual epoch's rate.
    """

    def __init__(self, config: Config, partitions: int = 1) -> None:
        scale = max(1.0, config.recovery.snapshot_seconds / _EPOCH_SECONDS) / partitions
        self.records, self.bytes = _EPOCH_RECORDS * scale, _EPOCH_BYTES * scale

    @property
    def is_spent(self) -> bool:
        return min(self.records, self.bytes) <= 0

    def spend(self, records: int, size: int) -> None:
        self.records, self.bytes = self.records - records, self.bytes - size


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Pace:
    epoch: timedelta
    latest_start: datetime = field(default_factory=_now)  # of any partition's epoch
    ended: int = 0  # epochs, in the partition that is furthest on
    # When each partition asked to be woken, and how much later will do.
    alarms: dict[object, tuple[datetime, timedelta]] = field(default_factory=dict)


@dataclass(frozen=True)
class Paced(FixedPartitionedSource[_Item, _State]):
    source: FixedPartitionedSource[_Item, _State]
    pace: Pace
    slack: timedelta = timedelta()
    sleep: Callable[[float], None] | None = None  # for one source. It returns early if that has input

    def list_parts(self) -> list[str]:
        return self.source.list_parts()

    def build_part(self, step_id: str, for_part: str, resume_state: _State | None) -> "_Part[_Item, _State]":
        started = self.pace.latest_start = _now()
        return _Part(self.source.build_part(step_id, for_part, resume_state), self, started)


class _Part(StatefulSourcePartition[_Item, _State]):
    """Each time that it wakes, Bytewax calls `next_batch`, `next_awake` and, if it is due, `snapshot`."""

    def __init__(
        self, partition: StatefulSourcePartition[_Item, _State], of: Paced[_Item, _State], now: datetime
    ) -> None:
        self._partition = partition
        self._pace, self._slack, self._sleep = of.pace, of.slack, of.sleep
        self._started = self._woken = now
        self._ended = 0
        self._gave = self._idle = False

    def next_batch(self) -> Iterable[_Item]:
        self._woken, alarms = _now(), self._pace.alarms.values()
        if self._sleep and self._idle and all(wanted > self._woken for wanted, _ in alarms):
            until = min([self._started + self._pace.epoch, *(wanted + slack for wanted, slack in alarms)])
            self._sleep(max((until - self._woken).total_seconds(), 0))
        batch = list(self._partition.next_batch())
        self._gave = bool(batch)
        return batch

    def next_awake(self) -> datetime:
        wanted, due = self._partition.next_awake() or _now(), self._started + self._pace.epoch
        if self._sleep:
            self._idle = wanted > _now()
            wanted = min(wanted, self._woken + _STEP)  # Bytewax counts from before the sleep
        else:  # a batch that it gave may still be on its way
            self._pace.alarms[self] = self._woken if self._gave else wanted, self._slack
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

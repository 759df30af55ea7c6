"""Releases an alert once a snapshot covers it.

Bytewax reports no commit, but it calls no source again until every worker has saved the epoch. So
what is in the outbox when a source's partition is snapshotted belongs to that epoch or an earlier one,
and is safe when the partition is next called. What is written in between waits an epoch more.

The source must be the one that sends the resyncs. They are then in its first epoch, and an alert that
a crash left behind is rewound before it can be released.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self, TypeVar

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

_Item = TypeVar("_Item")
_State = TypeVar("_State")


@dataclass
class ReleasingSource(FixedPartitionedSource[_Item, _State], StatefulSourcePartition[_Item, _State]):
    """Wraps a source that has one partition."""

    source: FixedPartitionedSource[_Item, _State]
    held: Callable[[], list[int]]
    release: Callable[[list[int]], None]
    on_build: Callable[[], None]  # called in the one process that has the partition
    _being_saved: list[int] = field(default_factory=list)

    def list_parts(self) -> list[str]:
        return self.source.list_parts()

    def build_part(self, step_id: str, for_part: str, resume_state: _State | None) -> Self:
        self.on_build()
        self._partition = self.source.build_part(step_id, for_part, resume_state)
        return self

    def next_batch(self) -> list[_Item]:
        if self._being_saved:
            self.release(self._being_saved)
            self._being_saved = []
        return list(self._partition.next_batch())

    def snapshot(self) -> _State:
        self._being_saved = self.held()
        return self._partition.snapshot()

    def next_awake(self) -> datetime | None:
        return self._partition.next_awake()

    def close(self) -> None:
        self._partition.close()

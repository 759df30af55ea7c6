"""The store as the sink of updates and rejects. An epoch cannot end until its writes have returned."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from bytewax.outputs import DynamicSink, StatelessSinkPartition

from openworld.flows.counters import Counters
from openworld.flows.store import Store
from openworld.schemas.outcome import Reject
from openworld.schemas.records import JoinCounts
from openworld.schemas.update import Update

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class FunctionSink(DynamicSink[_Item], StatelessSinkPartition[_Item], Generic[_Item]):
    """Calls a function with each batch."""

    function: Callable[[list[_Item]], object]
    on_build: Callable[[], object] = field(default=lambda: None)  # called in each worker's thread

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "FunctionSink[_Item]":
        self.on_build()
        return self

    def write_batch(self, items: list[_Item]) -> None:
        self.function(items)


@dataclass
class StoreWriter:
    store: Store
    counters: Counters
    endpoints: tuple[str, ...] = ()  # the webhooks that get alerts
    _waiting: tuple[int, int] | None = None  # as last written

    def write_updates(self, updates: list[Update]) -> None:
        self.store.write(updates, self.endpoints)
        self.counters.count_updates(updates)

    def write_rejects(self, rejects: list[Reject]) -> None:
        self.store.write_rejects(rejects)
        self.counters.count_rejects(rejects)

    def write_join_counts(self, counts: JoinCounts) -> None:
        self.counters.count_joined(counts)
        if (waiting := (counts.waiting_traces, counts.waiting_scores)) != self._waiting:
            self.store.write_waiting(*waiting)
            self._waiting = waiting

"""The store as the sink of updates and rejects. An epoch cannot end until its writes have returned."""

from dataclasses import dataclass

from bytewax.outputs import DynamicSink, StatelessSinkPartition

from openworld.flows.counters import Counters
from openworld.flows.store import Store
from openworld.schemas.outcome import Reject
from openworld.schemas.records import JoinCounts
from openworld.schemas.update import Update


@dataclass(frozen=True)
class UpdateSink(DynamicSink[Update], StatelessSinkPartition[Update]):
    store: Store
    counters: Counters
    endpoints: tuple[str, ...] = ()  # the webhooks that get alerts

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "UpdateSink":
        return self

    def write_batch(self, items: list[Update]) -> None:
        self.store.write(items, self.endpoints)
        self.counters.count_updates(items)


@dataclass(frozen=True)
class RejectSink(DynamicSink[Reject], StatelessSinkPartition[Reject]):
    store: Store
    counters: Counters

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "RejectSink":
        return self

    def write_batch(self, items: list[Reject]) -> None:
        self.store.write_rejects(items)
        self.counters.count_rejects(items)


@dataclass
class JoinCountSink:
    """Lets the command line and the dashboard show what the join holds."""

    store: Store
    counters: Counters
    _written: tuple[int, int] | None = None

    def __call__(self, counts: JoinCounts) -> None:
        self.counters.count_joined(counts)
        if (waiting := (counts.waiting_traces, counts.waiting_scores)) != self._written:
            self.store.write_waiting(*waiting)
            self._written = waiting

"""What the join holds besides open traces: finished ones that may get more spans, and early scores."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator

from openworld.operators.join.trace import Trace
from openworld.schemas.records import LateScore

_SPANS = 10_000  # of each kind. They are in every snapshot, at about 1 KB each


class FinishedTraces:
    """Those with no root are surely incomplete, so whole ones do not push them out."""

    def __init__(self, traces: Iterable[tuple[str, Trace]] = ()) -> None:
        self._by_rooted = OrderedDict[str, Trace](), OrderedDict[str, Trace]()
        self._sizes = [0, 0]
        for trace_id, trace in traces:
            self.add(trace_id, trace)

    def __iter__(self) -> Iterator[tuple[str, Trace]]:
        return (item for traces in self._by_rooted for item in traces.items())

    def get(self, trace_id: str) -> Trace | None:
        return self._by_rooted[False].get(trace_id) or self._by_rooted[True].get(trace_id)

    def add(self, trace_id: str, trace: Trace) -> None:
        traces = self._by_rooted[trace.rooted]
        traces[trace_id] = trace
        self._sizes[trace.rooted] += trace.size
        while self._sizes[trace.rooted] > _SPANS:
            self.remove(next(iter(traces)))

    def remove(self, trace_id: str) -> None:
        for rooted, traces in enumerate(self._by_rooted):
            if trace := traces.pop(trace_id, None):
                self._sizes[rooted] -= trace.size


class WaitingScores:
    def __init__(self, scores: Iterable[LateScore] = ()) -> None:
        self._by_age: OrderedDict[str, LateScore] = OrderedDict()
        self._by_outcome: dict[str, dict[str, LateScore]] = {}
        for score in scores:
            self.add(score)

    def __len__(self) -> int:
        return len(self._by_age)

    def __iter__(self) -> Iterator[LateScore]:
        return iter(self._by_age.values())

    def add(self, score: LateScore) -> None:
        self._by_age[score.id] = score
        self._by_outcome.setdefault(score.outcome_id, {})[score.id] = score

    def claim(self, outcome_id: str, context_hash: str | None = None) -> list[LateScore]:
        """Remove and return an outcome's scores, oldest first. One that names another context stays."""
        if outcome_id not in self._by_outcome:
            return []
        scores = [s for s in self._by_outcome[outcome_id].values() if s.context_hash in (None, context_hash)]
        return [self._remove(score) for score in scores]

    def pop_oldest(self) -> LateScore:
        return self._remove(next(iter(self)))

    def _remove(self, score: LateScore) -> LateScore:
        del self._by_age[score.id], self._by_outcome[score.outcome_id][score.id]
        if not self._by_outcome[score.outcome_id]:
            del self._by_outcome[score.outcome_id]
        return score

"""The latest traces that have become outcomes, kept in case more of their spans come."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator

from openworld.operators.join.trace import Trace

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

"""Find the gaps whose view has changed, without building the view of every one.

Any outcome moves the baseline of all gaps, but seldom by enough to show. So each view is kept with the
range of baselines over which it holds.
"""

from math import ceil, floor, inf

import numpy as np

from openworld.operators.common.rates import wilson
from openworld.operators.common.shares import percent, places
from openworld.operators.gaps.index import GapIndex
from openworld.operators.gaps.reporter import Reporter
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.traffic import Traffic
from openworld.schemas.gap import Gap

_NO_REST = 2.0  # stands for the failure rate of the rest of a context that has no other outcome
_ERROR = 2e-9  # of the arithmetic, at most


class Views:
    def __init__(self, index: GapIndex, reporter: Reporter, traffic: Traffic, cap: float | None) -> None:
        self._index = index
        self._reporter = reporter
        self._traffic = traffic
        self._cap = cap
        self._reported: dict[str, Gap] = {}
        self._ids: list[str] = []
        self._rows: dict[str, int] = {}
        self._ranges = np.zeros((0, 5))  # a row of `_range` for each id
        self._unclear: set[str] = set()  # those that may quote the rate outside all gaps
        self._outside: str | None = None  # that rate, as quoted
        self._start = 0.0  # of the window

    def changed(self, *, everything: bool) -> list[Gap]:
        """With `everything`, every gap must have been touched."""
        index, changed = self._index, []
        for id_, gap in index.changed.items():
            if id_ in self._rows and not index.lists(gap):
                self._drop(id_)
        stale = {id_: index.listed[id_] for id_ in self._outdated()} | index.changed
        had_unclear = bool(self._unclear)
        for gap in sorted(filter(index.lists, stale.values()), key=lambda gap: gap.key):
            view = self._reporter.view(gap)
            if everything or view != self._reported.get(gap.id):
                changed.append(view)
            self._keep(gap, view)
        if self._unclear and not had_unclear:
            self._outside = self._quoted_outside()
        return changed

    def _outdated(self) -> list[str]:
        """Return the gaps whose view the rest of the context may have changed."""
        traffic, span = self._traffic, self._traffic.span
        slid, self._start = span.start != self._start, span.start
        if not self._ids:
            return []
        failures, total, then, lowest, highest = self._ranges.T
        whole = traffic.window.counts(span)
        rest, failed = whole.total - total, np.maximum(whole.failures - failures, 0)
        now = np.where(rest > 0, np.minimum(failed, rest) / np.maximum(rest, 1), _NO_REST)
        moved = (now != then) & ((now <= lowest) | (now >= highest))
        if slid:
            counts = np.array([traffic.counts(self._index.listed[id_]) for id_ in self._ids])
            moved |= (counts != self._ranges[:, :2]).any(axis=1)
        outdated = [self._ids[row] for row in moved.nonzero()[0].tolist()]
        if self._unclear and (outside := self._quoted_outside()) != self._outside:
            self._outside = outside
            outdated += self._unclear
        return outdated

    def _quoted_outside(self) -> str | None:
        rate = self._reporter.rate_outside_gaps()
        return None if rate is None else percent(rate)

    def _keep(self, gap: TrackedGap, view: Gap) -> None:
        if gap.id not in self._rows:
            self._rows[gap.id] = len(self._ids)
            self._ids.append(gap.id)
            self._ranges = np.resize(self._ranges, (len(self._ids), 5))
        self._reported[gap.id], self._ranges[self._rows[gap.id]] = view, self._range(gap)
        self._unclear.discard(gap.id)
        if self._reporter.is_unclear(gap):
            self._unclear.add(gap.id)

    def _drop(self, id_: str) -> None:
        row, last = self._rows.pop(id_), self._ids.pop()
        if last != id_:
            self._ids[row], self._rows[last], self._ranges[row] = last, row, self._ranges[-1]
        self._ranges = self._ranges[:-1]
        del self._reported[id_]
        self._unclear.discard(id_)

    def _range(self, gap: TrackedGap) -> tuple[float, ...]:
        """Return its counts, the rest's failure rate, and the nearest rates at which its view may differ."""
        traffic = self._traffic
        counts, rest = traffic.counts(gap), traffic.rest(gap)
        if gap.evidence.first_seen is None:  # its view has the present time
            return *counts, inf, inf, inf
        if not rest.total:
            return *counts, _NO_REST, _NO_REST, _NO_REST
        steps = 2 * 10 ** places(rest.rate)  # rounding turns at halves
        leeway = abs(traffic.avoidable(gap) % 1 - 0.5) / max(counts.total, 1)
        edges = [
            *(edge(rest.rate * steps) / steps for edge in (floor, ceil)),
            *(rest.rate + sign * leeway for sign in (-1, 1)),
            wilson(*counts)[0],
            self._cap or 0.0,
        ]
        lowest = max(edge for edge in edges if edge <= rest.rate + _ERROR)
        highest = min(edge for edge in edges if edge >= rest.rate - _ERROR)
        if min(rest.rate - lowest, highest - rest.rate) <= _ERROR:  # on an edge, any move may show
            lowest = highest = rest.rate
        return *counts, rest.rate, lowest + _ERROR, highest - _ERROR

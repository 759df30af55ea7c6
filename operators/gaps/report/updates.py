"""Tell the store of the gaps and chart buckets that have changed, without working out every one again."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np

from openworld.operators.facts.fact import Fact
from openworld.operators.gaps.ledger.counts import ByVerdict
from openworld.operators.gaps.ledger.figures import Figures, baseline_of
from openworld.operators.gaps.ledger.ledger import Ledger
from openworld.operators.gaps.ledger.tracked import TrackedGap
from openworld.operators.gaps.report.causes import Causes, elsewhere
from openworld.operators.gaps.report.reporter import Reporter
from openworld.operators.window import bounds
from openworld.operators.window.verdicts import FAILURE, Judged
from openworld.operators.window.window import Rows
from openworld.schemas.gap import Gap
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import Seconds
from openworld.schemas.update import CONTEXT_BUCKETS, Bucket


class _Sent(NamedTuple):
    view: Gap
    own_facts: dict[Fact, ByVerdict]
    outside: object  # what the view took from the rest of the context


class Updates:
    """It only reads the state, and remembers what it has sent. A new one sends everything."""

    def __init__(self, ledger: Ledger, reporter: Reporter) -> None:
        self._ledger, self._reporter = ledger, reporter
        self._sent: dict[str, _Sent] = {}
        self._buckets: dict[str, dict[Seconds, tuple[int, int]]] = {}

    def changed(self) -> tuple[list[Figures], list[Gap], list[Bucket]]:
        """Return the figures that were worked out again, and the views and buckets that differ."""
        ledger = self._ledger
        touched, ledger.touched = ledger.touched, set()
        ids, gone = {gap.id for gap in ledger}, set(ledger.journal.changes.removed)
        ledger.journal.unremove(ids & gone)  # they were merged, and split off again
        kept = (ids - gone).union(CONTEXT_BUCKETS.values())
        self._sent = {id_: sent for id_, sent in self._sent.items() if id_ in kept}
        self._buckets = {id_: sent for id_, sent in self._buckets.items() if id_ in kept}

        window = ledger.window
        rest = {
            source: (self._reporter.outside_gaps(source), window.only_failures) for source in VerdictSource
        }
        has_remedies = any(gap.applications for gap in ledger)  # whose results any run may move
        worked_out, views, buckets = [], [], []
        for gap in ledger:
            sent = self._sent.get(gap.id)
            is_untouched = sent and touched is not None and touched.isdisjoint(gap.keys) and not has_remedies
            if sent and is_untouched and sent.outside == self._outside(gap, sent.own_facts, rest):
                continue
            causes = Causes(figures := ledger.figures(gap))
            view = self._reporter.view(figures, causes)
            self._sent[gap.id] = _Sent(view, causes.own, self._outside(gap, causes.own, rest))
            worked_out.append(figures)
            views += [view] if sent is None or view != sent.view else []
            buckets += self._changed_buckets(gap.id, figures.rated, gap.keys, gap.source)
        for source, id_ in CONTEXT_BUCKETS.items():
            rated = np.flatnonzero(window.with_verdict(window.rated(source)))
            buckets += self._changed_buckets(id_, rated, list(ledger.state.thinned.counts), source)
        return worked_out, views, buckets

    def _outside(
        self, gap: TrackedGap, own: dict[Fact, ByVerdict], rest: Mapping[VerdictSource, object]
    ) -> object:
        census = self._ledger.census
        return baseline_of(census, gap, self._ledger.config), elsewhere(census, gap, own), rest[gap.source]

    def _changed_buckets(self, id_: str, rows: Rows, keys: list[int], source: VerdictSource) -> list[Bucket]:
        if not (len(rows) or keys or self._buckets.get(id_)):  # most logs have verdicts of one source
            return []
        window, step = self._ledger.window, bounds.step_of(self._ledger.config.gaps)
        rows = rows[np.isfinite(window.time[rows])]  # a sample has no place in a chart over time
        thinned = [self._ledger.state.thinned.counts.get(key, {}) for key in keys]
        gone = np.array([each for steps in thinned for each in steps.values()], int).reshape(-1, len(Judged))
        starts = np.concatenate([np.floor(window.time[rows] / step) * step, list(chain(*thinned))])
        distinct = np.unique(starts)
        bucket = distinct.searchsorted(starts)

        def added(of_rows: np.ndarray, of_gone: np.ndarray) -> list[int]:
            return list(np.bincount(bucket, np.concatenate([of_rows, of_gone])).astype(int).tolist())

        failures = added(window.verdict[rows] == FAILURE[source], gone[:, FAILURE[source]])
        totals = added(np.ones(len(rows)), gone @ window.rated(source))
        now = dict(zip(distinct.tolist(), zip(failures, totals, strict=True), strict=True))
        before, self._buckets[id_] = self._buckets.get(id_, {}), now
        emptied = {start: (0, 0) for start in before if start >= window.state.start}
        return [
            Bucket(id_, start, *each) for start, each in (emptied | now).items() if each != before.get(start)
        ]

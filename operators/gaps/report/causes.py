"""The facts that go with a gap's latest failures, and make a difference within the gap."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from openworld.operators.facts.fact import Fact
from openworld.operators.gaps.ledger.counts import ByVerdict, Census, Counts
from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.ledger.tracked import TrackedGap
from openworld.operators.gaps.report.changes import FEWEST
from openworld.operators.gaps.report.contrasts import Contrasts
from openworld.operators.gaps.report.like_runs import LikeRuns
from openworld.operators.search.evidence import wilson
from openworld.operators.search.faults import NEARLY_ALL
from openworld.operators.text.shares import rounded
from openworld.schemas.gap import Category, Cause, CauseKind, Kind

MIN_EXCESS = 0.15  # over the share elsewhere. Less may be real, but would not explain a gap
MAX_CAUSES = 8


class Elsewhere(NamedTuple):
    """A fact in the rest of the context."""

    share: float  # of its runs, to two digits
    is_catch_all: bool  # nearly every failure has it
    is_got_past: bool  # most runs that have it do not fail


def elsewhere(census: Census, gap: TrackedGap, own: Mapping[Fact, ByVerdict]) -> dict[Fact, Elsewhere]:
    """`own` counts each fact inside the gap."""
    rest, found = census.outside(gap.keys, gap.source), {}
    for fact, inside in own.items():
        having = Counts.of(census.having(fact) - inside, census.window, gap.source)
        found[fact] = Elsewhere(
            float(f"{min(having.total / max(rest.total, 1), 1):.2g}"),
            having.failures >= max(FEWEST, NEARLY_ALL * rest.failures),
            having.total >= FEWEST and 2 * having.failures < having.total,
        )
    return found


class Causes:
    def __init__(self, figures: Figures) -> None:
        self._figures, self._failures = figures, figures.failures
        counts = Counter(fact for member in self._failures for fact in member.facts)
        self._counts = {f: n for f, n in counts.items() if n > 1 and n >= MIN_EXCESS * len(self._failures)}
        census, rows = figures.census, figures.rows
        self.own = {fact: census.estimate(rows[figures.window.has(fact)[rows]]) for fact in self._counts}
        self.elsewhere = elsewhere(census, figures.gap, self.own)

    @cached_property
    def contrasts(self) -> Contrasts:
        return Contrasts(self._figures, self._figures.comparable)

    @cached_property
    def like_runs(self) -> LikeRuns | None:
        return LikeRuns(self._figures) if self._figures.rule.conditions else None

    @cached_property
    def found(self) -> tuple[Cause, ...]:
        """Most telling first."""
        total, causes = len(self._failures), []
        for fact, count in self._counts.items():
            share, other = count / total, self.elsewhere[fact].share
            if share - other >= MIN_EXCESS and wilson(count, total)[0] > other and self._explains(fact):
                causes.append(Cause(kind=fact[0], value=fact[1], share=rounded(share), baseline_share=other))
        causes.sort(key=lambda cause: (cause.baseline_share - cause.share, cause.kind, cause.value))
        return tuple(causes[:MAX_CAUSES])

    def _explains(self, fact: Fact) -> bool:
        kind, figures = fact[0], self._figures
        if kind is CauseKind.SIGNAL or any(fact in part.rule.facts for part in figures.parts):
            return True
        if kind is CauseKind.LEARNING and figures.category is Category.NEGATIVE_IMPACT:
            return True  # the outcomes themselves blame it
        if kind is CauseKind.RELEASE:
            return any(contrast.worse == fact for contrast in self.contrasts.bad_releases())
        if kind is CauseKind.TOOL and self._raised:
            usually_errs = 2 * self._raised[fact[1]] > self._counts[fact]
            if usually_errs or figures.rule.kind is Kind.ERROR:
                return usually_errs
        if kind is CauseKind.ERROR and self.elsewhere[fact].is_catch_all:
            return False
        having, lacking = self.contrasts.sides(fact)
        if lacking.kept.total >= FEWEST:
            return having.exceeds(lacking)
        if kind is CauseKind.TOOL and lacking.kept.failures > 1 and lacking.kept.rate >= having.kept.rate:
            return False
        # With no runs to compare with, all that is known is that it is rarer elsewhere.
        if kind is CauseKind.ERROR:
            return not self.elsewhere[fact].is_got_past
        return bool(figures.rule.topic and np.count_nonzero(~figures.comparable.hit) < FEWEST)

    @cached_property
    def _raised(self) -> Counter[str]:
        """For each tool, the failures in which it gave an error that is a cause."""
        errors = {
            value for kind, value in self._counts if kind is CauseKind.ERROR and self._explains((kind, value))
        }
        return Counter(
            tool for m in self._failures for tool in {by for error, by in m.error_tools if error in errors}
        )

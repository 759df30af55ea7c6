"""How a gap's kind of run fares with a fact and without it. This tells a cause from a coincidence."""

from math import inf
from typing import NamedTuple

import numpy as np

from openworld.operators.facts.fact import Fact
from openworld.operators.gaps.ledger.counts import Counts
from openworld.operators.gaps.ledger.figures import Figures, Trials
from openworld.operators.gaps.report.changes import FEWEST
from openworld.operators.search import evidence
from openworld.operators.solutions.case import Contrast
from openworld.operators.window.window import Mask
from openworld.schemas.gap import CauseKind


class Side(NamedTuple):
    counts: Counts
    kept: Counts  # the rows behind those counts, which say how sure the rate is

    def exceeds(self, other: "Side") -> bool:
        return bool(evidence.difference(*self.kept, *other.kept) >= evidence.PROOF)


class Contrasts:
    def __init__(self, figures: Figures, trials: Trials) -> None:
        self._figures, self._window, (self._rows, self._hit) = figures, figures.window, trials
        self._times = self._window.time[self._rows]
        self._now: Mask = ~np.isfinite(self._times) | (self._times >= (figures.onset or -inf))

    def sides(self, fact: Fact) -> tuple[Side, Side]:
        """Return the runs with a fact, and those without. For an error, those are the runs that met none."""
        has = self._has(fact)
        lacks = ~has
        if fact[0] is CauseKind.ERROR:
            members = self._window.members(self._rows)
            lacks &= np.array([not m.met_an_error for m in members], bool)
        period = self._period(lacks)
        return self._side(has & period), self._side(lacks & period)

    def without(self, fact: Fact) -> Contrast | None:
        having, lacking = self.sides(fact)
        return Contrast(fact, having.counts, None, lacking.counts) if having.exceeds(lacking) else None

    def alternative(self, fact: Fact) -> Contrast | None:
        """Return the other value, such as another model, that most surely does better."""
        has, found = self._has(fact), []
        for other, mask in self._values(fact[0], name_of(fact)).items():
            period = self._period(mask)
            worse, better = self._side(has & period), self._side(mask & period)
            if worse.exceeds(better) and 2 * better.counts.rate < 1:
                contrast = Contrast(fact, worse.counts, other, better.counts)
                found.append((better.kept.interval[1], other, contrast))
        return min(found)[2] if found else None

    def bad_releases(self) -> list[Contrast]:
        """Return the releases that fail more than the one before did, unless the rise came within either."""
        releases, found = list(self._values(CauseKind.RELEASE, "").items()), []
        for at, (release, has) in enumerate(releases):
            # The first can only be compared with one that runs beside it, or replaced it.
            other, theirs = releases[at - 1 if at else min(1, len(releases) - 1)]
            worse, better = self._side(has), self._side(theirs)
            if worse.exceeds(better) and not (self._has_risen(has) or self._has_risen(theirs)):
                found.append(Contrast(release, worse.counts, other, better.counts))
        return found

    def _has_risen(self, runs: Mask) -> bool:
        return self._side(runs & self._now).exceeds(self._side(runs & ~self._now))

    def _values(self, kind: CauseKind, name: str) -> dict[Fact, Mask]:
        """In order of first appearance, without those that are too rare to judge."""
        facts = (
            f for f, count in self._window.facts() if count >= FEWEST and f[0] is kind and name_of(f) == name
        )
        masks = {fact: has for fact in facts if np.count_nonzero(has := self._has(fact)) >= FEWEST}
        return dict(sorted(masks.items(), key=lambda item: (self._times[item[1]].min(), item[0])))

    def _period(self, other_side: Mask) -> Mask:
        """The episode, unless the other side has been seen only before it."""
        return self._now | (np.count_nonzero(other_side & self._now) < FEWEST)

    def _has(self, fact: Fact) -> Mask:
        return self._window.has(fact)[self._rows]

    def _side(self, mask: Mask) -> Side:
        hit = self._hit[mask]
        return Side(self._figures.weighed(self._rows[mask], hit), Counts(int(hit.sum()), len(hit)))


def name_of(fact: Fact) -> str:
    """Return an attribute's name. Other facts have none."""
    return fact[1].partition("=")[0] if fact[0] is CauseKind.ATTRIBUTE else ""

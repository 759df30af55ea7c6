"""How a gap's kind of run fares with a trait and without it. This tells a cause from a bystander."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from openworld.operators.common.member import Trait
from openworld.operators.common.rates import wilson
from openworld.operators.gaps.window import Counts
from openworld.operators.history.outcomes import History, Mask, Rows
from openworld.operators.solutions.case import Contrast
from openworld.schemas.gap import CauseKind
from openworld.schemas.time import Seconds

FEWEST = 5  # runs that make a side to compare with


class Side(NamedTuple):
    counts: Counts
    sampled: int  # the rows behind those counts, which say how sure the rate is

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.counts.rate * self.sampled, self.sampled)

    def exceeds(self, other: "Side") -> bool:
        return self.interval[0] > other.interval[1]


class Runs:
    """Some of the window's runs. `failed` says which count as failed, and `onset` begins the episode."""

    def __init__(self, history: History, rows: Rows, failed: Mask, onset: Seconds) -> None:
        self._history, self._rows, self._failed = history, rows, failed
        self._weights = history.weights(rows)
        self._times = history.columns.time[rows]
        self._now: Mask = self._times >= onset

    def sides(self, trait: Trait) -> tuple[Side, Side]:
        """Return the runs with a trait, and those without."""
        has = self._has(trait)
        period = self._period(~has)
        return self._side(has & period), self._side(~has & period)

    def without(self, trait: Trait) -> Contrast | None:
        having, lacking = self.sides(trait)
        return Contrast(trait, having.counts, None, lacking.counts) if having.exceeds(lacking) else None

    def exposed(self, trait: Trait | None) -> Counts:
        """Count the runs with a trait, or all, from the onset to the last failure."""
        last = self._times[self._failed].max(initial=0)
        during = self._now & (self._times <= last)
        return self._side(during & self._has(trait) if trait else during).counts

    def first_failure(self, trait: Trait) -> Seconds | None:
        times = self._times[self._now & self._failed & self._has(trait)]
        return float(times.min()) if len(times) else None

    def alternative(self, trait: Trait) -> Contrast | None:
        """Return the other value, such as another model, that most surely does better."""
        has, others = self._has(trait), self._values(trait[0], name_of(trait))
        others.pop(trait, None)
        found = []
        for other, mask in others.items():
            period = self._period(mask)
            worse, better = self._side(has & period), self._side(mask & period)
            if worse.exceeds(better) and 2 * better.counts.rate < 1:
                found.append((better.interval[1], Contrast(trait, worse.counts, other, better.counts)))
        return min(found, key=lambda pair: pair[0])[1] if found else None

    def bad_releases(self) -> list[Contrast]:
        """Return the releases that fail more than the one before did, and have from their first runs."""
        releases, found = list(self._values(CauseKind.RELEASE, "").items()), []
        for at, (release, has) in enumerate(releases):
            # The first can only be compared with one that runs beside it, or replaced it.
            other, theirs = releases[at - 1 if at else min(1, len(releases) - 1)]
            worse, better = self._side(has & self._now), self._side(theirs)
            was_healthy = worse.exceeds(self._side(has & ~self._now))
            if other != release and worse.exceeds(better) and not was_healthy:
                found.append(Contrast(release, worse.counts, other, better.counts))
        return found

    def _values(self, kind: CauseKind, name: str) -> dict[Trait, Mask]:
        """In order of first appearance, without those that are too rare to judge."""
        places = defaultdict(list)
        for at, member in enumerate(self._history.members(self._rows)):
            for trait in member.traits:
                if trait[0] is kind and name_of(trait) == name:
                    places[trait].append(at)
        every = np.arange(len(self._rows))
        return {trait: np.isin(every, each) for trait, each in places.items() if len(each) >= FEWEST}

    def _period(self, other_side: Mask) -> Mask:
        """The episode, unless the other side has been seen only before it."""
        return self._now | (np.count_nonzero(other_side & self._now) < FEWEST)

    def _has(self, trait: Trait) -> Mask:
        return np.isin(self._rows, self._history.rows_with(trait))

    def _side(self, mask: Mask) -> Side:
        weights = self._weights[mask]
        return Side(Counts(int(weights @ self._failed[mask]), int(weights.sum())), len(weights))


def name_of(trait: Trait) -> str:
    """Return an attribute's name. Other traits have none."""
    return trait[1].partition("=")[0] if trait[0] is CauseKind.ATTRIBUTE else ""

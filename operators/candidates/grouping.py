"""Join balls into topics: those that are alike, and began to fail together.

Distance alone cannot tell two parts of one broad topic from two narrow topics, but a shared onset can.
The grouping is made afresh as evidence grows, so an early mistake is not for life.
"""

from dataclasses import dataclass
from itertools import combinations
from math import inf, log

import numpy as np

from openworld.operators.candidates.onsets import began_together, onset
from openworld.operators.common.rates import surprise
from openworld.operators.history.outcomes import History, Rows

# Likeness between parts is their mean likeness across, over that within. 1 is one and the same topic.
UNLIKE = 0.53  # times the likeness within the tighter part: below this, parts are never one topic
DOUBT = 1.45  # over the root of the smaller part's failures: what it needs, whenever they began
PLAIN = 0.45  # the most that this asks
IDENTICAL = 0.9  # from this, they are one whenever they began
SAME = 1.15  # what likeness must reach, with the four terms below: duplicate gaps, against blended ones
SMALL = 3.0  # over the root of the smaller part's failures: a fragment needs less to join a neighbour
NAT = 0.07  # per nat of evidence that they have one onset and one rate
FEW = 0.35  # times log(MANY / the context's gaps): where few things break, two neighbours are one of them
LOYALTY = 0.05  # for parts that are together already: steady gaps, against mending mistakes
MANY = 12
EARLY = 0.15  # a part whose onset is within this first share of the history was always there
RATE_FREE = 8.0  # nats by which the rates of one topic's parts differ anyway
COPY = 0.97  # the likeness from which two requests are the same one
FULL = 80  # failures at which a ball is halved, so that its parts can be judged apart


@dataclass(eq=False)
class Part:
    """Some balls, while they are being grouped."""

    keys: list[int]
    group: int  # where they were until now
    settled: bool
    size: int  # rows
    arrivals: np.ndarray  # of the failures, sorted
    total: np.ndarray  # of the points of the distinct failures. Copies say nothing of a topic's width
    distinct: int

    @classmethod
    def of(cls, history: History, rows: Rows, keys: list[int], group: int, *, settled: bool) -> "Part":
        failures = history.failures(rows)
        points = history.points[failures[:: 1 + len(failures) // (4 * FULL)]]
        points = points[~np.triu(points @ points.T >= COPY, 1).any(axis=0)]
        total = points.sum(axis=0, dtype=np.float64)
        return cls(keys, group, settled, len(rows), history.columns.order[failures], total, len(points))

    def plus(self, other: "Part") -> "Part":
        return Part(
            self.keys + other.keys,
            max(self, other, key=lambda part: part.size).group,
            self.settled or other.settled,
            self.size + other.size,
            np.sort(np.concatenate([self.arrivals, other.arrivals])),
            self.total + other.total,
            self.distinct + other.distinct,
        )

    @property
    def within(self) -> float | None:
        pairs = self.distinct * (self.distinct - 1)
        return max(float(self.total @ self.total - self.distinct) / pairs, 0.01) if pairs else None


def group(parts: list[Part], history: History, topics: int) -> list[Part]:
    """Join the best pair until none is left that belongs together."""
    pairs = {pair: affinity(*pair, history, topics) for pair in combinations(parts, 2)}
    while pairs and pairs[best := max(pairs, key=pairs.__getitem__)] > 0:
        parts, joined = [part for part in parts if part not in best], best[0].plus(best[1])
        pairs = {pair: value for pair, value in pairs.items() if pair[0] not in best and pair[1] not in best}
        pairs |= {(part, joined): affinity(part, joined, history, topics) for part in parts}
        parts.append(joined)
    return parts


def affinity(one: Part, other: Part, history: History, topics: int) -> float:
    """Above 0, they are one topic. `topics` is how many gaps the context has found."""
    if (one.settled and other.settled) or not one.distinct or not other.distinct:
        return -inf
    if are_unlike(one, other, history):
        return -inf
    alike = likeness(one, other)
    smaller = min(2 * FULL, *(len(part.arrivals) for part in (one, other) if not part.settled))
    if alike < min(PLAIN, DOUBT / smaller**0.5):
        return -inf
    nats = 0 if alike >= IDENTICAL else began_together(one.arrivals, other.arrivals, history.span)
    nats -= _sharp_within_mild(one, other)
    alike += SMALL / smaller**0.5 + NAT * nats + LOYALTY * (one.group == other.group)
    if topics < MANY and _broke(one, history) and _broke(other, history):
        alike += FEW * log(MANY / max(topics, 2))
    return float(alike - SAME)


def are_unlike(one: Part, other: Part, history: History) -> bool:
    tighter = max(one.within or 0, other.within or 0) or 1
    return likeness(one, other) < max(UNLIKE * tighter, history.chance)


def likeness(one: Part, other: Part) -> float:
    """One request, however often it came, has no width of its own and is judged by the other part's."""
    across = float(one.total @ other.total) / (one.distinct * other.distinct)
    return float(across / ((one.within or other.within or 1) * (other.within or one.within or 1)) ** 0.5)


def _broke(part: Part, history: History) -> bool:
    return onset(part.arrivals, history.span) > history.span.start + EARLY * len(history.span)


def _sharp_within_mild(one: Part, other: Part) -> float:
    """Return the evidence that they fail at two rates. A small, milder part is just the other's edge."""
    mild, sharp = sorted((one, other), key=lambda part: len(part.arrivals) / part.size)
    failures, sizes = np.array([(len(part.arrivals), part.size) for part in (mild, sharp)]).T
    if failures[0] < min(failures[1], FULL):
        return 0.0
    return max(0.0, float(surprise(failures, sizes, failures.sum() / sizes.sum()).sum()) - RATE_FREE)

"""A scan statistic: of nested sets of outcomes, the one whose failures most exceed what is expected.

It works on the sample as it is kept, as a case-control study does, so sampling causes no false alarm.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from openworld.operators.common.member import Trait
from openworld.operators.common.rates import surprise
from openworld.operators.history.outcomes import History, Mask, Rows
from openworld.schemas.config import Config
from openworld.schemas.vector import Vector

ONSET = 3.0  # nats that a late onset must gain over none, since there are many to choose from
LUCK = 0.5  # of what the search gains by chance, the share that unseen requests do not bear out
_GRID = 16  # onsets tried
# A log has next to nothing but failures when this share of its latest outcomes failed.
ONLY_FAILURES, _LATEST = 0.95, 200


class Candidate(NamedTuple):
    """Outcomes that fail more than expected: a ball of requests, the runs with a trait, or all runs."""

    rows: Rows
    failures: Rows  # without retries
    onset: int  # in order of arrival
    gain: float  # the log-likelihood ratio, in nats
    score: float  # the gain, less what chance gains among as many sets of this size
    luck: float = 0.0  # how much of its failure rate comes from its having been picked
    trait: Trait | None = None
    centre: Vector | None = None
    radius: float = 0.0
    cohesion: float = 1.0  # the mean likeness of its failures to the centre of the others


class Cut(NamedTuple):
    level: int  # the last of the nested sets that is inside
    first: int  # the first row that is inside
    gain: float
    score: float


@lru_cache(maxsize=4_096)
def sizes_between(least: int, most: int, count: int) -> np.ndarray:
    """Return up to `count` sizes of set to try, each larger than the last by one factor."""
    return np.array(sorted({round(least * (most / least) ** (n / (count - 1))) for n in range(count)}))


class Expectation:
    """How often each row fails, going by the gaps that are known."""

    def __init__(self, history: History, explanations: np.ndarray, config: Config) -> None:
        c, self.history = history.columns, history
        self.evidence: Mask = ~c.retry
        self.failed: Mask = c.failed & self.evidence
        weights = history.weights() * self.evidence
        counts = np.bincount(2 * explanations + c.failed, weights, 2 * explanations.max(initial=0) + 2)
        rates = counts[1::2] / np.maximum(counts[::2] + counts[1::2], 1)
        latest = slice(-_LATEST, None)
        self.by_count = bool(
            weights[latest] @ c.failed[latest] >= ONLY_FAILURES * weights[latest].sum()
            and not explanations[latest].all()
        )
        self.cap = config.gaps.stand_in_baseline if self.by_count else config.gaps.max_baseline or 1.0
        self._capped = rates[0] > self.cap
        rates[0] = min(rates[0], self.cap)
        self.rate = rates[explanations]

        odds = self.rate * c.successes_one_in / c.failures_one_in
        self._sampled = odds / (odds + 1 - self.rate) * self.evidence  # the chance that a row is a failure
        self._total = int(np.count_nonzero(self.evidence))
        self._enough = config.response.surface_threshold
        self.fewest = min(config.gaps.failure_threshold, config.gaps.low_confidence_threshold, self._enough)

    def open_to(self, rows: Rows, seeds: Rows) -> Rows:
        """Return the rows that a search from these failures may draw on: none of a worse gap's."""
        at = self._at(rows)
        is_open: Mask = ~self.history.columns.locked[at] & (self.rate[at] <= self.rate[seeds].max())
        return rows[is_open]

    def best_cut(self, rows: Rows, levels: np.ndarray | None, starts: Rows, odds: float) -> Cut | None:
        """`levels` numbers the rows' nested sets from the inside out. An onset is one of `starts`, or none.

        The odds of failure inside must be `odds` times the expected ones. With no levels, there is one set.
        """
        firsts = np.concatenate([[0], starts[:: 1 + len(starts) // _GRID]])
        columns = [column[self._at(rows)] for column in (self.failed, self.evidence, self._sampled)]
        failures, size, expected = _sums(columns, rows, levels, firsts)

        def is_too_mild(null: np.ndarray) -> Mask:
            mild: Mask = (failures < self.fewest) | (failures * (1 - null) <= odds * null * (size - failures))
            return mild

        usual = expected / np.maximum(size, 1)
        if is_too_mild(np.minimum(usual, 1)).all():  # the lift below can only make them milder
            return None
        # Where everything else has failed more since an onset too, more is expected here.
        failed_since, expected_since = (_since(column, firsts) for column in (self.failed, self._sampled))
        lift = (failed_since - failures + self._enough) / (expected_since - expected + self._enough)
        null = np.minimum(usual * (1 if self._capped else np.maximum(lift, 1)), 1)

        gain = surprise(failures, size, null)
        if not self._capped:  # the rest fails less than expected by as much as this set fails more
            rest, total = self._total - size, failed_since[0]
            gain += surprise(total - failures, rest, (total - expected) / np.maximum(rest, 1))
        score = gain - ONSET * (firsts > 0)
        if not self.by_count:
            score -= np.log(self._total / np.maximum(size, 1))
        score[is_too_mild(null)] = -np.inf
        level, at = np.unravel_index(score.argmax(), score.shape)
        if score[level, at] == -np.inf:
            return None
        return Cut(int(level), int(firsts[at]), float(gain[level, at]), float(score[level, at]))

    def candidate(self, rows: Rows, cut: Cut) -> Candidate:
        rows = rows[rows >= cut.first]
        onset = int(self.history.columns.order[cut.first]) if cut.first else 0
        weights = self.history.weights(rows)
        excess = float(weights @ (self.failed[rows] - self.rate[rows]) / weights.sum())
        luck = max(0.0, LUCK * excess * min(1.0, 1 - cut.score / cut.gain))
        return Candidate(rows, rows[self.failed[rows]], onset, cut.gain, cut.score, luck)

    def _at(self, rows: Rows) -> Rows | slice:
        """All rows need no copy."""
        return slice(None) if len(rows) == len(self.rate) else rows


def _sums(
    columns: Sequence[np.ndarray], rows: Rows, levels: np.ndarray | None, firsts: Rows
) -> list[np.ndarray]:
    """Sum each column over the rows up to each level, and from each first row on. Rows are in order."""
    if levels is None:
        return [_since(column, np.searchsorted(rows, firsts))[None] for column in columns]
    shape = (int(levels.max()) + 1, len(firsts))
    cells = levels * shape[1] + shape[1] - np.searchsorted(firsts, rows, "right")
    return [
        np.bincount(cells, column, shape[0] * shape[1]).reshape(shape).cumsum(0).cumsum(1)[:, ::-1]
        for column in columns
    ]


def _since(column: np.ndarray, places: Rows) -> np.ndarray:
    """Sum a column from each of these places, which are in order, to its end."""
    parts = np.add.reduceat(column, places, dtype=np.float64)
    parts[:-1] *= places[:-1] < places[1:]  # for an empty part, NumPy gives the value at its place
    return np.asarray(parts[::-1].cumsum()[::-1])

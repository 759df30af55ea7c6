"""The test: a group's score is how far its failures lean to one side, among like requests.

Whole sessions swap sides at random, and a score must beat the largest that shuffling gives in its
family (Westfall and Young's max-T). So the chance of any false finding is bounded, however many groups.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto

import numpy as np
from scipy.sparse import csr_array

from openworld.operators.comparison.groups import Group
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.sample import Sample, totals
from openworld.operators.search.evidence import surprise
from openworld.schemas.comparison import ChangeKind, Verdict


class Family(Enum):
    """Groups that are tested together. Most of the topics' chance goes to the few where failures gather."""

    OVERALL = auto()
    FAILING_TOPICS = auto()  # over both sides, they fail clearly more than the whole
    OTHER_TOPICS = auto()
    OTHERS = auto()


# The chance of a false finding in either direction: 4% in all, and so about 2% of a false `worse`.
FALSE_ALARMS = {
    Family.OVERALL: 0.01,
    Family.FAILING_TOPICS: 0.015,
    Family.OTHER_TOPICS: 0.005,
    Family.OTHERS: 0.01,
}
FAILING = 6.0  # nats of evidence for that. Higher leaves fewer such topics, each with a lower bar
SHUFFLES = 1_000
FEWER_SHUFFLES, LARGE = 400, 5_000  # from this many outcomes. The bars are as safe, and a little less exact
LOWEST_BAR = 2.5  # standard errors. With few failures, shuffling alone would give an interval of no width
PRIOR_VARIANCE = 0.5  # that of two flipped pairs, for the same reason
# Similar requests are not equally hard. Where traffic has shifted, this share of the shift is assumed to have
# gone to the harder ones. Higher hides regressions in a topic that also grew, and lower takes growth for one.
HIDDEN_SHIFT = 1.0

_BATCH = 100  # shuffles in one product


class Scores:
    """By group: `excess` failures on the after side, with their standard `error` and possible `bias`.

    `scale` is the excess that a group would have if its rate went from 0 to 1.
    """

    def __init__(self, sample: Sample, matching: Matching, groups: Sequence[Group]) -> None:
        self.outcome_count, self._shift = len(sample), matching.shift
        first, unit = np.unique(matching.unit, return_index=True, return_inverse=True)[1:]
        self._block, after = matching.block[first], sample.after[first]
        size = totals(self._block)
        share = totals(self._block, after) / size
        self._lean = (after - share) * (self._block >= 0)  # by unit, as is the variance
        self._variance = share * (1 - share) * size / np.maximum(size - 1, 1)
        # Adds up the outcomes of each unit. Without sessions, each outcome is one.
        self._units = csr_array((np.ones(len(unit), np.float32), (np.arange(len(unit)), unit)))

        rows = [group.rows[matching.compared[group.rows]] for group in groups]
        places, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        members = csr_array((np.ones(len(places), bool), places, starts), (len(rows), len(sample)))
        failures = matching.residual(sample.failed)[places]
        for group, start, its in zip(groups, starts, rows, strict=False):
            if group.counted is not None:
                failures[start : start + len(its)] = matching.residual(group.counted, group.among)[its]
        self._weights = _centred(members, failures)
        self._by_unit = self._weights if len(first) == len(unit) else self._weights @ self._units
        self.excess, self.error, self.bias = self._score(self._weights, self._by_unit)
        self.scale = _centred(members, matching.residual(sample.after)[places]) @ self._lean[unit]
        # What the overall error would be if a session's outcomes were independent.
        [variance] = self._weights[[0]].power(2) @ self._variance[unit]
        self.error_by_outcome = np.sqrt(variance + PRIOR_VARIANCE)
        self.family = _families(sample, groups)

    def clarity(self) -> np.ndarray:
        """Return each group's excess in standard errors, less what a shift in traffic may account for."""
        return np.asarray(np.sign(self.excess) * np.maximum(abs(self.excess) - self.bias, 0) / self.error)

    def estimate(self, group: int, bar: float) -> tuple[Verdict, float | None, tuple[float, float]]:
        """Return a group's verdict, and the change in its rate with the interval."""
        excess, margin = self.excess[group], bar * self.error[group] + self.bias[group]
        if self.scale[group] <= 1e-3:
            return Verdict.SAME, None, (-1.0, 1.0)
        ends = np.array([excess, excess - margin, excess + margin]) / self.scale[group]
        difference, low, high = (ends.clip(-1, 1).round(4) + 0.0).tolist()
        verdict = Verdict.WORSE if excess > margin else Verdict.BETTER if excess < -margin else Verdict.SAME
        return verdict, difference, (low, high)

    def among(self, group: int, rows: np.ndarray) -> tuple[float, float, float]:
        """Return one group's excess, error and bias from some outcomes only, given as a mask."""
        weights = self._weights[[group]]
        weights.data *= rows[weights.indices]
        excess, error, bias = self._score(weights, weights @ self._units)
        return excess[0], error[0], bias[0]

    def shuffled_maxima(self, count: int) -> dict[Family, np.ndarray]:
        """Return the largest score of each family in each shuffle."""
        families = {key: np.flatnonzero([each is key for each in self.family]) for key in Family}
        maxima: dict[Family, list[np.ndarray]] = {key: [] for key in Family}
        for leans in self._shuffles(count):
            scores = abs(self._by_unit @ leans) / self.error[:, None]
            for key, chosen in families.items():
                maxima[key].append(scores[chosen].max(axis=0, initial=0))
        return {key: np.concatenate(parts) for key, parts in maxima.items()}

    def _score(self, weights: csr_array, by_unit: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            by_unit @ self._lean,
            np.sqrt(_with(by_unit, by_unit.data**2) @ self._variance + PRIOR_VARIANCE),
            _with(weights, abs(weights.data)) @ (HIDDEN_SHIFT * self._shift),
        )

    def _shuffles(self, count: int) -> Iterator[np.ndarray]:
        """Each batch is one set of shuffles, with its units shuffled again. Any two are independent."""
        generator = np.random.default_rng(0)  # seeded, so that a check gives the same answer every time
        units = np.argsort(self._block, kind="stable")
        units = units[self._block[units] >= 0]
        sizes = totals(self._block)[units]
        blocks = [units[sizes == size].reshape(-1, size) for size in np.unique(sizes)]
        leans, order = np.zeros((len(self._lean), _BATCH), np.float32), np.arange(len(self._lean))
        for rows in blocks:
            copies = np.tile(self._lean[rows], (_BATCH, 1, 1))
            leans[rows] = generator.permuted(copies, axis=2, out=copies).transpose(1, 2, 0)
        for _ in range(count // _BATCH):
            for rows in blocks:
                order[rows] = generator.permuted(rows, axis=1)
            yield leans[order]


def _centred(members: csr_array, values: np.ndarray) -> csr_array:
    """Put a value in the place of each member, less the mean of its group's."""
    sizes = np.diff(members.indptr)
    means = _with(members, values).sum(axis=1) / np.maximum(sizes, 1)
    return _with(members, (values - np.repeat(means, sizes)).astype(np.float32))


def _with(matrix: csr_array, data: np.ndarray) -> csr_array:
    """SciPy's own `power` and `abs` first sort the entries, which takes longer than the whole test."""
    return csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def bars(tests: Sequence[Scores]) -> dict[Family, float]:
    """Return the standard errors that a finding of each family must exceed. The tests share the chance."""
    count = SHUFFLES if sum(test.outcome_count for test in tests) < LARGE else FEWER_SHUFFLES
    maxima = [test.shuffled_maxima(count) for test in tests]
    found = {}
    for family, chance in FALSE_ALARMS.items():
        largest = np.max([np.zeros(count), *(each[family] for each in maxima)], axis=0)
        # A little more, so that rounding never breaks a tie in favour of a finding.
        found[family] = max(LOWEST_BAR, float(np.quantile(largest, 1 - chance, method="higher")) + 1e-4)
    return found


def _families(sample: Sample, groups: Sequence[Group]) -> list[Family]:
    """Shuffling leaves a group's failures as they are, so choosing by them does not bias the test."""
    failures, sizes = np.array([(np.count_nonzero(sample.failed[g.rows]), len(g.rows)) for g in groups]).T
    usual = sample.failed.mean()
    failing = (failures > usual * sizes) & (surprise(failures, sizes, usual) >= FAILING)
    topics = {True: Family.FAILING_TOPICS, False: Family.OTHER_TOPICS}
    return [
        {ChangeKind.OVERALL: Family.OVERALL, ChangeKind.TOPIC: topics[fails]}.get(group.kind, Family.OTHERS)
        for group, fails in zip(groups, failing.tolist(), strict=True)
    ]

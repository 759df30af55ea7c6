"""The test: a group's score is how far its failures lean to one side, among like requests.

Whole sessions swap sides at random, and a score must beat the largest that shuffling gives in its
family (Westfall and Young's max-T). So the chance of any false finding is bounded, however many groups.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from openworld.operators.comparison.groups import Group
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.sample import totals
from openworld.operators.search import evidence
from openworld.schemas.comparison import ChangeKind, Verdict

# The families, each with its chance of a false finding in either direction: 4% in all, and so about 2% of a
# false `worse`. Most of the topics' chance goes to the few that, over both sides, fail more than the whole.
FALSE_ALARMS = {"overall": 0.01, "failing topics": 0.015, "other topics": 0.005, "others": 0.01}
FAILING = 6.0  # nats of evidence for that. Higher leaves fewer such topics, each with a lower threshold
SHUFFLES = 1_000
FEWER_SHUFFLES, LARGE = 400, 5_000  # from this many outcomes. Thresholds are as safe, and a little less exact
MIN_THRESHOLD = 2.5  # standard errors. With few failures, shuffling alone would give an interval of no width
PRIOR_VARIANCE = 0.5  # that of two flipped pairs, for the same reason
_BATCH = 100  # shuffles in one product


class Scores:
    """By group: `excess` failures on the after side, with their standard `error`.

    Similar requests are not equally hard, and `bias` is the excess if every shift in traffic went to the
    harder ones. `scale` is the excess that a group would have if its rate went from 0 to 1. A finding must
    exceed its `threshold` in standard errors, which `calibrate` raises to allow for the number of groups.
    """

    def __init__(self, matching: Matching, groups: Sequence[Group]) -> None:
        self.matching, self.groups, sample = matching, groups, matching.sample
        self.threshold = np.full(len(groups), MIN_THRESHOLD)
        first, unit = np.unique(matching.unit, return_index=True, return_inverse=True)[1:]
        self._block, after = matching.block[first], sample.after[first]
        size = totals(self._block)
        share = totals(self._block, after) / size
        self._lean = (after - share) * (self._block >= 0)  # by unit, as is the variance
        self._variance = share * (1 - share) * size / np.maximum(size - 1, 1)
        self._units = csr_array((np.ones(len(unit), np.float32), (sample.rows, unit)))  # adds up each unit

        rows = [group.rows[matching.compared[group.rows]] for group in groups]
        places, starts = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        self._members = csr_array((np.ones(len(places), bool), places, starts), (len(rows), len(sample)))
        failures = matching.residual(sample.failed)[places]
        for group, start, its in zip(groups, starts, rows, strict=False):
            if group.counted is not None:
                failures[start : start + len(its)] = matching.residual(group.counted, group.among)[its]
        self._weights = _centred(self._members, failures)
        self._by_unit = self._weights @ self._units
        self.excess, self.error, self.bias = self._score(self._weights, self._by_unit)
        self.scale = _centred(self._members, matching.residual(sample.after)[places]) @ self._lean[unit]
        # What the first group's error would be if a session's outcomes were independent.
        [variance] = self._weights[[0]].power(2) @ self._variance[unit]
        self.error_by_outcome = np.sqrt(variance + PRIOR_VARIANCE)

    def z(self, sign: np.ndarray | int) -> np.ndarray:
        """Return each group's rise (1) or fall (-1) in standard errors, less its bias."""
        return np.asarray((sign * self.excess - self.bias) / self.error)

    def is_clear(self, group: int, sign: int, among: np.ndarray) -> bool:
        """Whether a group still passes its threshold with only the outcomes that `among` marks."""
        weights = self._weights[[group]]
        weights.data *= among[weights.indices]
        weights.eliminate_zeros()
        weights = _centred(weights, weights.data)
        [excess], [error], [bias] = self._score(weights, weights @ self._units)
        return bool((sign * excess - bias) / error > self.threshold[group])

    def margin(self, group: int) -> float:
        return float(self.threshold[group] * self.error[group] + self.bias[group])

    def estimate(self, group: int) -> tuple[Verdict, float | None, tuple[float, float]]:
        """Return a group's verdict, and the change in its rate with the interval."""
        excess, margin = self.excess[group], self.margin(group)
        if self.scale[group] <= 1e-3:
            return Verdict.SAME, None, (-1.0, 1.0)
        ends = np.array([excess, excess - margin, excess + margin]) / self.scale[group]
        difference, low, high = (ends.clip(-1, 1).round(4) + 0.0).tolist()
        verdict = Verdict.WORSE if excess > margin else Verdict.BETTER if excess < -margin else Verdict.SAME
        return verdict, difference, (low, high)

    @cached_property
    def family(self) -> np.ndarray:
        """Shuffling leaves a group's failures as they are, so choosing by them does not bias the test."""
        failed, kinds = self.matching.sample.failed, np.array([group.kind for group in self.groups], object)
        failures, sizes = self._members @ failed.astype(float), np.diff(self._members.indptr)
        failing = evidence.excess(failures, sizes, failed[self.matching.rows].mean()) >= FAILING
        others = np.where(kinds == ChangeKind.OVERALL, "overall", "others")
        return np.where(
            kinds == ChangeKind.TOPIC, np.where(failing, "failing topics", "other topics"), others
        )

    def shuffled(self, count: int) -> Iterator[np.ndarray]:
        """Yield batches of scores, with a row for each group and a column for each shuffle.

        Each batch is one set of shuffles, with its units shuffled again. Any two are independent.
        """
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
            yield abs(self._by_unit @ leans[order]) / self.error[:, None]

    def _score(self, weights: csr_array, by_unit: csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            by_unit @ self._lean,
            np.sqrt(_with(by_unit, by_unit.data**2) @ self._variance + PRIOR_VARIANCE),
            _with(weights, abs(weights.data)) @ self.matching.shift,
        )


def calibrate(tests: Sequence[Scores]) -> None:
    """Set each group's threshold. The tests share each family's chance of a false finding."""
    count = SHUFFLES if sum(len(test.matching.rows) for test in tests) < LARGE else FEWER_SHUFFLES
    largest = {family: np.zeros((count // _BATCH, _BATCH)) for family in FALSE_ALARMS}
    for test in tests:
        for batch, scores in enumerate(test.shuffled(count)):
            for family, maxima in largest.items():
                maxima[batch] = maxima[batch].clip(min=scores[test.family == family].max(axis=0, initial=0))
    for family, chance in FALSE_ALARMS.items():
        threshold = np.quantile(largest[family], 1 - chance, method="higher") + 1e-4  # a tie is no finding
        for test in tests:
            test.threshold[test.family == family] = max(MIN_THRESHOLD, threshold)


def _centred(members: csr_array, values: np.ndarray) -> csr_array:
    """Put a value in the place of each member, less the mean of its group's."""
    sizes = np.diff(members.indptr)
    means = _with(members, values).sum(axis=1) / np.maximum(sizes, 1)
    return _with(members, (values - np.repeat(means, sizes)).astype(np.float32))


def _with(matrix: csr_array, data: np.ndarray) -> csr_array:
    """SciPy's own `power` and `abs` first sort the entries, which takes longer than the whole test."""
    return csr_array((data, matrix.indices, matrix.indptr), matrix.shape)

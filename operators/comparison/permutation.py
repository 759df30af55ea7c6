"""The test: a group's score is how far its failures lean to one side, among like requests.

Sides are shuffled within strata, and a score must beat the largest that shuffling gives in its whole
family (Westfall and Young's max-T). So the chance of any false finding is bounded, however many groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from openworld.operators.common.rates import surprise
from openworld.operators.comparison.groups import Group
from openworld.operators.comparison.matching import Matching
from openworld.operators.comparison.sample import Sample
from openworld.operators.comparison.sparse import Sparse
from openworld.schemas.comparison import ChangeKind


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
LOWEST_BAR = 2.5  # standard errors. With few failures, shuffling alone would give an interval of no width
PRIOR_VARIANCE = 0.5  # that of two flipped pairs, for the same reason
# Similar requests are not equally hard. Where traffic has shifted, this share of the shift is assumed to have
# gone to the harder ones. Higher hides regressions in a topic that also grew, and lower takes growth for one.
HIDDEN_SHIFT = 1.0

_BATCH = 50  # shuffles in one product


class Scores:
    """By group: `excess` failures on the after side, with their standard `error` and possible `bias`."""

    def __init__(self, sample: Sample, matching: Matching, groups: Sequence[Group]) -> None:
        self._sample, self._matching = sample, matching
        usual = matching.residual(sample.failed)
        rows = [group.rows[matching.compared[group.rows]] for group in groups]
        residuals = [
            (usual if group.failed is None else matching.residual(group.failed))[its]
            for group, its in zip(groups, rows, strict=True)
        ]
        layout = len(groups), np.repeat(np.arange(len(groups)), list(map(len, rows))), np.concatenate(rows)
        centred = np.concatenate([each - each.sum() / max(len(each), 1) for each in residuals])
        self._weights = Sparse(*layout, centred.astype(np.float32))
        self._members = Sparse(*layout, np.ones(len(centred), np.float32))
        self._lean = (sample.after - matching.share) * matching.compared

        share, size = matching.share, matching.size
        self._variance = share * (1 - share) * size / np.maximum(size - 1, 1)
        self.excess, self.error, self.bias = self.among(matching.compared)
        self.family = _families(sample, groups)

    def among(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the excess, the error and the bias from some outcomes only, given as a mask."""
        weights = self._weights
        squares, sizes = (replace(weights, values=each) for each in (weights.values**2, abs(weights.values)))
        return (
            weights @ (self._lean * rows),
            np.sqrt(squares @ (self._variance * rows) + PRIOR_VARIANCE),
            sizes @ (HIDDEN_SHIFT * self._matching.shift * rows),
        )

    def scale(self) -> np.ndarray:
        """Return the excess that each group would have if its rate went from 0 to 1."""
        members, side = self._members, self._matching.residual(self._sample.after)
        means = (members @ side) / np.maximum(members @ np.ones(len(side)), 1)
        return np.asarray(members @ (side * self._lean) - means * (members @ self._lean))

    def shuffled_maxima(self) -> dict[Family, np.ndarray]:
        """Return the largest score of each family in each shuffle."""
        families = {key: np.array([each is key for each in self.family]) for key in FALSE_ALARMS}
        maxima: dict[Family, list[np.ndarray]] = {key: [] for key in families}
        for leans in self._shuffles():
            scores = abs(self._weights.times_matrix(leans)) / self.error[:, None]
            for key, chosen in families.items():
                maxima[key].append(scores[chosen].max(axis=0, initial=0))
        return {key: np.concatenate(parts) for key, parts in maxima.items()}

    def _shuffles(self) -> Iterator[np.ndarray]:
        generator = np.random.default_rng(0)  # seeded, so that a check gives the same answer every time
        by_size: dict[int, list[np.ndarray]] = {}
        for rows in self._matching.strata:
            by_size.setdefault(len(rows), []).append(rows)
        blocks = [np.stack(strata) for strata in by_size.values()]
        for _ in range(SHUFFLES // _BATCH):
            leans = np.zeros((len(self._lean), _BATCH), np.float32)
            for rows in blocks:
                leans[rows] = generator.permuted(np.repeat(self._lean[rows][..., None], _BATCH, 2), axis=1)
            yield leans


def bars(tests: Sequence[Scores]) -> dict[Family, float]:
    """Return the standard errors that a finding of each family must exceed. The tests share the chance."""
    maxima = [test.shuffled_maxima() for test in tests]
    found = {}
    for family, chance in FALSE_ALARMS.items():
        largest = np.max([np.zeros(SHUFFLES), *(each[family] for each in maxima)], axis=0)
        # A little more, so that rounding never breaks a tie in favour of a finding.
        found[family] = max(LOWEST_BAR, float(np.quantile(largest, 1 - chance, method="higher")) + 1e-4)
    return found


def _families(sample: Sample, groups: Sequence[Group]) -> list[Family]:
    """Shuffling leaves a group's failures as they are, so choosing by them does not bias the test."""
    failures, sizes = np.array([(sample.failed[group.rows].sum(), len(group.rows)) for group in groups]).T
    usual = sample.failed.mean()
    failing = (failures > usual * sizes) & (surprise(failures, sizes, usual) >= FAILING)
    topics = {True: Family.FAILING_TOPICS, False: Family.OTHER_TOPICS}
    return [
        {ChangeKind.OVERALL: Family.OVERALL, ChangeKind.TOPIC: topics[fails]}.get(group.kind, Family.OTHERS)
        for group, fails in zip(groups, failing.tolist(), strict=True)
    ]

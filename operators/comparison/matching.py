"""Which outcomes are like for like: the same request where both sides have it, else the nearest ones."""

from collections.abc import Iterator

import faiss
import numpy as np

from openworld.operators.comparison.sample import Rows, Sample, codes, split
from openworld.operators.comparison.sparse import Sparse
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import USUAL_ATTRIBUTES

SAME_CASE = 0.5  # the likeness below which one id names two requests, as row numbers do
PEERS = 10  # of an unpaired outcome, with itself. More find smaller changes, and let more of the mix through
AROUND = 40  # requests from which the change in traffic around an outcome is measured
BLOCK = 20_000  # unpaired outcomes searched together. The cost grows with its square


class Matching:
    """Under no change, outcomes of one stratum could swap sides. A pair is a stratum of its own."""

    def __init__(self, sample: Sample) -> None:
        pair = _pairs(sample)
        self.paired = pair >= 0
        self.shifted = dict(_shifted_attributes(sample))
        # Two outcomes are one case, run twice. A text that comes more often is traffic, and has a mix.
        is_case = self.paired & (np.bincount(pair + 1)[pair + 1] == 2)
        kinds = (np.isin(np.arange(len(sample)), rows) & ~is_case for rows in self.shifted.values())
        self.stratum = codes(zip(pair, sample.context, *kinds, strict=True))
        if is_case.all():
            self.shifted.clear()
        self.counted = _first_in_session(sample)
        self.pairs = [rows for rows in split(pair) if self.paired[rows[0]]]
        self.strata = [rows[self.counted[rows]] for rows in split(self.stratum)]
        self.strata = [rows for rows in self.strata if sample.has_both_sides(rows)]
        self.compared = np.zeros(len(sample), bool)
        self.share = np.zeros(len(sample))  # of its stratum that is on the after side
        self.size = np.ones(len(sample))  # of its stratum
        self.shift = np.zeros(len(sample))  # how far that share is off around it, beyond chance
        links = [np.zeros((2, 0), np.intp)]
        for rows in self.strata:
            self.compared[rows], self.share[rows], self.size[rows] = (
                True,
                sample.after[rows].mean(),
                len(rows),
            )
            if not self.paired[rows[0]]:
                links += self._link(sample, rows)
        outcomes, peers = np.hstack(links)
        self._peers = Sparse(len(sample), outcomes, peers, 1 / np.bincount(outcomes)[outcomes])

    def residual(self, values: np.ndarray) -> np.ndarray:
        """Return each outcome's value less the mean of its peers', which removes how hard the request is."""
        values = values * self.compared.astype(float)
        of_pair = np.bincount(self.stratum, values)[self.stratum] / self.size
        return np.asarray((values - np.where(self.paired, of_pair, self._peers @ values)) * self.compared)

    def _link(self, sample: Sample, stratum: Rows) -> Iterator[Rows]:
        # Shuffled, so that ties between equally near requests do not favour one side.
        shuffled = np.random.default_rng(0).permutation(stratum)
        for rows in np.array_split(shuffled, 1 + len(stratum) // BLOCK):
            around = min(len(rows), max(PEERS, min(AROUND, len(rows) // 4)))
            points = sample.points[rows]
            nearest = rows[faiss.knn(points, points, around, faiss.METRIC_INNER_PRODUCT)[1]]
            share = self.share[rows]
            chance = 2 * np.sqrt(share * (1 - share) / around)
            self.shift[rows] = np.maximum(abs(sample.after[nearest].mean(axis=1) - share) - chance, 0)
            peers = nearest[:, :PEERS]
            yield np.stack([np.repeat(rows, peers.shape[1]), peers.ravel()])


def _pairs(sample: Sample) -> Rows:
    """Number the requests that both sides have, by id and then by text. The others get -1."""
    pair = np.full(len(sample), -1)
    texts = codes(zip(sample.context, (each.text for each in sample.outcomes), strict=True))
    for rows in split(codes(zip(sample.context, (each.id for each in sample.outcomes), strict=True))):
        if len(rows) == 2 and sample.has_both_sides(rows):
            one, other = rows
            if texts[one] == texts[other] or sample.points[one] @ sample.points[other] >= SAME_CASE:
                pair[rows] = one
    for rows in split(texts):
        if len(rows) > 1 and sample.has_both_sides(rows := rows[pair[rows] < 0]):
            pair[rows] = rows[0]
    return pair


def _shifted_attributes(sample: Sample) -> Iterator[tuple[str, Rows]]:
    """Yield each attribute that both sides have, in shares that differ by over three standard errors.

    A model, a provider or a prompt is no kind of traffic: more use of a bad one is a regression.
    """
    share = sample.after.mean()
    for (kind, value), rows in sample.traits.items():
        if kind is not CauseKind.ATTRIBUTE or value.partition("=")[0] in USUAL_ATTRIBUTES:
            continue
        variance = share * (1 - share) * (1 / len(rows) - 1 / len(sample))
        if sample.has_both_sides(rows) and abs(sample.after[rows].mean() - share) > 3 * np.sqrt(variance):
            yield value, rows


def _first_in_session(sample: Sample) -> np.ndarray:
    """A person who asks the same thing twenty times is one piece of evidence."""
    keys = codes(
        row if each.session_id is None else (after, each.context_hash, each.session_id, each.text)
        for row, (each, after) in enumerate(zip(sample.outcomes, sample.after, strict=True))
    )
    first = np.zeros(len(sample), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first

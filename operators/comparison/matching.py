"""Which outcomes are like for like: the same request where both sides have it, else the nearest ones."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from openworld.operators.comparison.sample import (
    Rows,
    Sample,
    combined,
    nearest,
    on_both_sides,
    split,
    totals,
)
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import USUAL_ATTRIBUTES
from openworld.schemas.vector import Matrix, unit

PEERS = 10  # of an unpaired outcome, with itself. More find smaller changes, and let more of the mix through
AROUND = 40  # requests from which the change in traffic around an outcome is measured
REGION = 600  # unpaired outcomes searched together, on average. The cost of each grows with it


class Matching:
    """Outcomes are compared within their stratum. A pair is a stratum of its own.

    Under no change, the units of one block could swap sides. A unit is an outcome, or a session's
    outcomes, because those often fail together.
    """

    def __init__(self, sample: Sample, *, is_suite: bool) -> None:
        in_session = totals(sample.session) > 1
        # In traffic, two sessions that share one text by chance are not the same case.
        pair = sample.pair if is_suite else on_both_sides(np.where(in_session, -1, sample.pair), sample.after)
        self.pair, self.paired = pair, pair >= 0
        # Two outcomes are one case, run twice. A text that comes more often is traffic, and has a mix.
        is_case = self.paired & (totals(pair) == 2)
        self.shifted = {} if is_case.all() else dict(_shifted_attributes(sample))
        kinds = (np.isin(np.arange(len(sample)), rows) & ~is_case for rows in self.shifted.values())
        stratum = combined(pair, sample.context, *kinds)
        self._stratum = on_both_sides(np.where(_first_in_session(sample), stratum, -1), sample.after)
        self.compared = self._stratum >= 0

        self.block, self.unit = self._stratum, combined(self._stratum, sample.session)
        if (linked := self.paired & self.compared & (totals(pair, in_session) > 0)).any():
            self.block = np.where(linked, len(sample) + _conversations(sample, pair, linked), self.block)
            self.unit = combined(self.block, np.where(linked, sample.after, sample.session))

        self.shift = np.zeros(len(sample))  # how far the sides' shares are off around it, beyond chance
        self._near = np.full((len(sample), AROUND), -1)  # the nearest requests of other sessions, in order
        unpaired = np.flatnonzero(self.compared & ~self.paired)
        for rows in split(self._stratum[unpaired]) if len(unpaired) else ():
            self._link(sample, unpaired[rows])
        self._peers: dict[bytes, csr_array] = {}

    def residual(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """Return each outcome's value less the mean of its peers', which removes how hard the request is.

        `among` marks the outcomes that count. By default, all do.
        """
        counts = self.compared if among is None else self.compared & among
        values = values * counts.astype(float)
        of_pair = totals(self._stratum, values) / np.maximum(totals(self._stratum, counts), 1)
        return np.asarray(
            (values - np.where(self.paired, of_pair, self._peers_among(counts) @ values)) * counts
        )

    def _peers_among(self, counts: np.ndarray) -> csr_array:
        """Return what averages over each outcome's peers: itself, and the nearest requests that count."""
        if (key := counts.tobytes()) not in self._peers:
            rows = np.flatnonzero(counts & ~self.paired)
            near = np.column_stack([rows, self._near[rows]])
            is_peer = (near >= 0) & counts[near]
            is_peer &= is_peer.cumsum(axis=1) <= PEERS
            outcomes = np.repeat(rows, is_peer.sum(axis=1))
            self._peers[key] = csr_array(
                (1 / totals(outcomes), (outcomes, near[is_peer])), (len(counts),) * 2
            )
        return self._peers[key]

    def _link(self, sample: Sample, stratum: Rows) -> None:
        share = sample.after[stratum].mean()
        # Shuffled, so that ties between equally near requests do not favour one side.
        shuffled = np.random.default_rng(0).permutation(stratum)
        for rows in _regions(sample.points, shuffled):
            points = sample.points[rows]
            around = min(len(rows), max(PEERS, min(AROUND, len(rows) // 4)))
            near = rows[nearest(points @ points.T, around)]
            apart = sample.session[near] != sample.session[rows, None]
            count = apart.sum(axis=1) + 1
            local = ((sample.after[near] & apart).sum(axis=1) + sample.after[rows]) / count
            self.shift[rows] = np.maximum(abs(local - share) - 2 * np.sqrt(share * (1 - share) / count), 0)
            self._near[rows, :around] = np.where(apart, near, -1)


def _regions(points: Matrix, rows: Rows) -> Iterator[Rows]:
    """Divide shuffled rows by k-means, so that most of a request's neighbours are in its own region."""
    region = np.zeros(len(rows), np.intp)
    if (count := len(rows) // REGION) > 1:
        means, some = points[rows[:count]], points[rows[: 128 * count]]
        for _ in range(6):
            means = unit(np.eye(count, dtype=np.float32)[(some @ means.T).argmax(axis=1)].T @ some)
        region = (points @ means.T).argmax(axis=1)[rows]
    for its in split(region):
        yield from np.array_split(rows[its], 1 + len(its) // (4 * REGION))  # copies of one text stay together


def _conversations(sample: Sample, pair: Rows, linked: np.ndarray) -> Rows:
    """Give one number to all the pairs that sessions join, such as the turns of a conversation run twice."""
    from scipy.sparse.csgraph import connected_components  # slow to load, and seldom needed

    size = 2 * len(sample)
    sessions, pairs = combined(sample.session), len(sample) + combined(pair)
    graph = csr_array((np.ones(linked.sum()), (sessions[linked], pairs[linked])), (size, size))
    return np.asarray(connected_components(graph, directed=False)[1][sessions])


def _shifted_attributes(sample: Sample) -> Iterator[tuple[str, Rows]]:
    """Yield each attribute that both sides have, in shares that differ by over three standard errors.

    A model, a provider or a prompt is no kind of traffic: more use of a bad one is a regression.
    """
    share = sample.after.mean()
    for (kind, value), rows in sample.facts.items():
        if kind is not CauseKind.ATTRIBUTE or value.partition("=")[0] in USUAL_ATTRIBUTES:
            continue
        variance = share * (1 - share) * (1 / len(rows) - 1 / len(sample))
        if sample.has_both_sides(rows) and abs(sample.after[rows].mean() - share) > 3 * np.sqrt(variance):
            yield value, rows


def _first_in_session(sample: Sample) -> np.ndarray:
    """A person who asks the same thing twenty times is one piece of evidence."""
    first = np.zeros(len(sample), bool)
    first[np.unique(combined(sample.session, sample.text), return_index=True)[1]] = True
    return first

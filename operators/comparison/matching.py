"""Which outcomes are like for like: the same request where both sides have it, else the nearest ones."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from openworld.operators.comparison.sample import Rows, Sample, combined, means, on_both_sides, split, totals
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import USUAL_ATTRIBUTES
from openworld.schemas.vector import Matrix, unit

PEERS = 10  # of an unpaired outcome, with itself. More find smaller changes, and let more of the mix through
AROUND = 40  # requests from which the change in traffic around an outcome is measured
REGION = 600  # unpaired outcomes searched together, on average. The cost of each grows with it


class Matching:
    """The outcomes that `included` marks are compared within their stratum. A pair is a stratum of its own.

    Under no change, the units of one block could swap sides. A unit is an outcome, or a session's
    outcomes, because those often fail together.
    """

    def __init__(self, sample: Sample, included: np.ndarray) -> None:
        self.sample, self.included, self.rows = sample, included, np.flatnonzero(included)
        self.facts = {fact: its for fact, rows in sample.facts.items() if len(its := rows[included[rows]])}
        in_session = totals(sample.session, included) > 1
        # In traffic, two sessions that share one text by chance are not the same case.
        may_pair = included if sample.is_suite else included & ~in_session
        self.pair = pair = on_both_sides(np.where(may_pair, sample.pair, -1), sample.after)
        self.paired = pair >= 0

        # Two outcomes are one case, run twice. A text that comes more often is traffic, and has a mix.
        is_traffic = included & ~(self.paired & (totals(pair) == 2))
        self.shifted = dict(self._shifted_attributes()) if is_traffic.any() else {}
        stratum = combined(
            pair, sample.context, *(sample.mask(r) & is_traffic for r in self.shifted.values())
        )
        # A person who asks the same thing twenty times is one piece of evidence.
        first = np.unique(combined(sample.session, sample.text)[self.rows], return_index=True)[1]
        self._stratum = on_both_sides(np.where(sample.mask(self.rows[first]), stratum, -1), sample.after)
        self.compared = self._stratum >= 0

        self.block, self.unit = self._stratum, combined(self._stratum, sample.session)
        if (linked := self.paired & self.compared & (totals(pair, in_session) > 0)).any():
            self.block = np.where(linked, len(sample) + self._conversations(linked), self.block)
            self.unit = combined(self.block, np.where(linked, sample.after, sample.session))

        self.shift = np.zeros(len(sample))  # how far the sides' shares are off around it, beyond chance
        self._near = np.full((len(sample), AROUND), -1)  # the nearest requests of other sessions, in order
        for rows in split(self._stratum, np.flatnonzero(self.compared & ~self.paired)):
            self._find_neighbours(rows)
        self._averages: dict[bytes, csr_array] = {}

    def residual(self, values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """Return each outcome's value less the mean of its peers', which removes how hard the request is.

        `among` marks the outcomes that count. By default, all do.
        """
        among = self.compared if among is None else self.compared & among
        values = values * among.astype(float)
        usual = np.where(self.paired, means(self._stratum, values, among), self._average(among) @ values)
        return np.asarray((values - usual) * among)

    def _average(self, among: np.ndarray) -> csr_array:
        """Return what averages over each outcome's peers: itself, and the nearest requests that count."""
        if (key := among.tobytes()) not in self._averages:
            rows = np.flatnonzero(among & ~self.paired)
            near = np.column_stack([rows, self._near[rows]])
            is_peer = (near >= 0) & among[near]
            is_peer &= is_peer.cumsum(axis=1) <= PEERS
            rows = np.repeat(rows, is_peer.sum(axis=1))
            self._averages[key] = csr_array((1 / totals(rows), (rows, near[is_peer])), (len(among),) * 2)
        return self._averages[key]

    def _find_neighbours(self, stratum: Rows) -> None:
        sample, share = self.sample, self.sample.after[stratum].mean()
        # Shuffled, so that ties between equally near requests do not favour one side.
        for rows in _regions(sample.points, np.random.default_rng(0).permutation(stratum)):
            points, around = sample.points[rows], min(len(rows), max(PEERS, min(AROUND, len(rows) // 4)))
            near = rows[_nearest(points @ points.T, around)]
            apart = sample.session[near] != sample.session[rows, None]
            count = apart.sum(axis=1) + 1
            local = ((sample.after[near] & apart).sum(axis=1) + sample.after[rows]) / count
            self.shift[rows] = np.maximum(abs(local - share) - 2 * np.sqrt(share * (1 - share) / count), 0)
            self._near[rows, :around] = np.where(apart, near, -1)

    def _conversations(self, linked: np.ndarray) -> Rows:
        """Give one label to all the pairs that sessions join, such as a conversation that was run twice."""
        from scipy.sparse.csgraph import connected_components  # slow to load, and seldom needed

        sessions, first_pair = self.sample.session, self.sample.session.max() + 1
        edges = sessions[linked], first_pair + self.pair[linked]
        graph = csr_array((np.ones(linked.sum()), edges), (edges[1].max() + 1,) * 2)
        return np.asarray(connected_components(graph, directed=False)[1][sessions])

    def _shifted_attributes(self) -> Iterator[tuple[str, Rows]]:
        """Yield each attribute that both sides have, in shares that differ by over three standard errors.

        A model, a provider or a prompt is no kind of traffic: more use of a bad one is a regression.
        """
        sample, share = self.sample, self.sample.after[self.rows].mean()
        for (kind, value), rows in self.facts.items():
            if kind is not CauseKind.ATTRIBUTE or value.partition("=")[0] in USUAL_ATTRIBUTES:
                continue
            error = np.sqrt(share * (1 - share) * (1 / len(rows) - 1 / len(self.rows)))
            if sample.has_both_sides(rows) and abs(sample.after[rows].mean() - share) > 3 * error:
                yield value, rows


def _nearest(likeness: Matrix, count: int) -> Rows:
    """Return the places of the `count` highest values in each row, highest first."""
    places = np.argpartition(likeness, -count, axis=1)[:, -count:]
    return np.take_along_axis(places, np.argsort(-np.take_along_axis(likeness, places, 1), kind="stable"), 1)


def _regions(points: Matrix, rows: Rows) -> Iterator[Rows]:
    """Divide shuffled rows by k-means, so that most of a request's neighbours are in its own region."""
    region = np.zeros(len(points), np.intp)
    if (count := len(rows) // REGION) > 1:
        centres, some = points[rows[:count]], points[rows[: 128 * count]]
        for _ in range(6):
            centres = unit(np.eye(count, dtype=np.float32)[(some @ centres.T).argmax(axis=1)].T @ some)
        region = (points @ centres.T).argmax(axis=1)
    for its in split(region, rows):
        yield from np.array_split(its, 1 + len(its) // (4 * REGION))  # copies of one text crowd one region

"""Balls of like requests that fail more than the rest. They are the pieces that topics are made of.

Each ball starts from a few failures. Every request goes to the nearest centre, each centre takes the radius
and onset with the most evidence, and moves to the failures inside. Of the balls with too little evidence, the
weaker half drop out and leave their requests to the others. This repeats until only strong balls are left.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openworld.operators.search import evidence
from openworld.operators.search.evidence import wilson
from openworld.operators.search.runs import MARGIN, Runs
from openworld.operators.window.window import Rows
from openworld.schemas.vector import Matrix, Vector, unit

STRONG = 7.0  # nats that a ball needs. Fewer lets chance add edges to topics, and more misses small parts
COHESION = 0.35  # the mean likeness of failures to their centre below which they have no topic in common
REACH = 0.5  # of its cohesion, which a ball reaches out to at most: coverage, against purity
FEW = 4  # requests
REWORDED = 0.85  # the likeness of two wordings of one request
BRIDGE = 0.55  # of the likeness of neighbours within a group, from which two requests link it to another
SEED = 16  # failures that a ball starts from, at most
_ROUNDS = 3  # after the weak balls have gone
_MOST_SEEDS = 2_400  # failures, which bounds the time
_SUCCESSES = 200  # that show the rate of healthy topics
_ONSET_STEP = 1.33  # between the lengths of the stretches that are tried, so a recent onset is placed closely


class Ball(NamedTuple):
    centre: Vector
    radius: float
    score: float
    onset: int  # a column of the counts
    inside: Rows  # requests
    failing: Rows  # those of them that have failed since the onset


class Requests:
    """The distinct requests of some rows. Column n of each count covers the nth of ever shorter stretches."""

    def __init__(self, runs: Runs, rows: Rows) -> None:
        window = runs.window
        _, first, request = np.unique(window.request[rows], return_index=True, return_inverse=True)
        self.runs, self.rows = runs, rows[first]
        self.points: Matrix = window.point[self.rows]

        times = np.sort(window.time[rows][np.isfinite(window.time[rows])])
        lengths = len(times) / _ONSET_STEP ** np.arange(1, np.log(1 + len(times) / 8) / np.log(_ONSET_STEP))
        onsets = np.unique(times[(len(times) - lengths).astype(int)])
        self.onsets: list[float] = [-np.inf, *onsets.tolist()]
        later_onsets = len(onsets) - np.searchsorted(onsets, window.time[rows], "right")
        cells = request * (len(onsets) + 1) + later_onsets

        def since_each_onset(weights: np.ndarray | None) -> np.ndarray:
            sums = np.bincount(cells, weights, len(first) * (len(onsets) + 1)).reshape(len(first), -1)
            return np.asarray(sums.cumsum(axis=1, dtype=float)[:, ::-1])

        tries, failures = since_each_onset(None), since_each_onset(runs.failed[rows])
        self.failure_counts = failures[:, 0]
        # As in `Runs.test`, a request has one vote, and another for each of its successes before the onset.
        self.votes = np.minimum(tries, 1 + (tries - failures)[:, :1] - (tries - failures))
        self.votes[runs.is_frequent[self.rows]] = tries[runs.is_frequent[self.rows]]
        per_try = self.votes / np.maximum(tries, 1)
        self.failures = failures * per_try
        expected = since_each_onset(runs.expected(rows, runs.usual)) * per_try
        self.odds_factor = _odds(expected.sum(axis=0) / self.votes.sum(axis=0)) / _odds(runs.usual)
        self._likeness: dict[bytes, Vector] = {}

    def sample(self, some: Rows, most: int) -> Rows:
        return np.flatnonzero(np.isin(self.rows, self.runs.window.sample(self.rows[some], most)))

    def likeness_to(self, centres: Sequence[Vector]) -> Matrix:
        """Return a row for each centre. Most have not moved since the last call, and keep their rows."""
        keys, known = [centre.tobytes() for centre in centres], self._likeness
        if new := {key: centre for key, centre in zip(keys, centres, strict=True) if key not in known}:
            known.update(zip(new, np.array(list(new.values())) @ self.points.T, strict=True))
        self._likeness = {key: known[key] for key in keys}
        return np.array([known[key] for key in keys])


def seeds(requests: Requests) -> list[Rows]:
    """Divide the failing requests into small groups that have something in common, by Ward's method."""
    failing = np.flatnonzero(requests.failures[:, 0])
    if len(failing) > _MOST_SEEDS:
        failing = requests.sample(failing, _MOST_SEEDS)
    if len(failing) < 2:
        return []
    from scipy.cluster.hierarchy import linkage  # slow to load, so a run without failures does not
    from scipy.spatial.distance import squareform

    points = requests.points[failing]
    cosines = points @ points.T
    tree = linkage(np.sqrt(np.maximum(2 - 2 * squareform(cosines, checks=False), 0)), "ward")
    groups = {leaf: [leaf] for leaf in range(len(failing))}
    for node, (one, other) in enumerate(tree[:, :2].astype(int).tolist(), len(failing)):
        is_small = one in groups and other in groups and len(groups[one]) + len(groups[other]) <= SEED
        is_alike = is_small and cosines[np.ix_(groups[one], groups[other])].mean() >= COHESION**2
        if is_alike and not are_apart(points[groups[one]], points[groups[other]]):
            groups[node] = groups.pop(one) + groups.pop(other)
    return [failing[group] for group in groups.values() if len(group) > 1]


def are_apart(ones: Matrix, others: Matrix, *, among_many: bool = True) -> bool:
    """Say whether two groups, each a few requests in many wordings, have nothing to do with each other.

    A varied group is never apart in this way, since it may be one side of a broad topic. Unless they are
    `among_many` faults, two well-attested neighbours are more likely one fault.
    """
    small, large = sorted((ones, others), key=len)
    if len(small) < 2 or (across := small @ large.T).mean() >= COHESION:
        return False
    nearest = _nearest_likeness(small)
    if len(large) > FEW and not (among_many and nearest >= REWORDED):
        return False
    nearest = min(nearest, _nearest_likeness(large))
    is_bridged = np.sort(across.max(axis=1))[-3:].mean() >= BRIDGE * nearest
    return (len(large) <= FEW or nearest >= REWORDED) and not is_bridged


def _nearest_likeness(points: Matrix) -> float:
    """Return the mean likeness of a point to its nearest neighbour."""
    return float(np.partition(points @ points.T, -2)[:, -2].mean())


def grow(requests: Requests, groups: list[Rows], *, whole: bool) -> list[Ball]:
    """Return the strong balls, best first. `whole` says that the requests are all the open ones."""
    usual = healthy = min(requests.runs.usual, _rate_beside_successes(requests) if whole else 1)
    rounds = 0
    bar = min(STRONG, -requests.runs.fewest * np.log(usual) - 0.1) if requests.runs.by_count else STRONG
    while groups := [group for group in groups if len(group)]:
        balls = sorted(_fit(requests, groups, usual), key=lambda ball: -ball.score)
        strong = [ball for ball in balls if ball.score >= bar]
        weak = len(balls) - len(strong)
        rounds += weak < 2
        before, groups = groups, [ball.failing for ball in balls[: len(strong) + (weak + 1) // 2]]
        if rounds == _ROUNDS or (len(groups) == len(before) == 1 and np.array_equal(groups[0], before[0])):
            return strong
        if whole and strong:
            inside = np.concatenate([ball.inside for ball in strong])
            rest = requests.runs.without(requests.runs.window.same_request(requests.rows[inside]))
            usual = min(rest.usual, healthy)
    return []


def _rate_beside_successes(requests: Requests) -> float:
    """Return at most how often the nearest request to a success fails.

    Where many topics fail, each hides behind the rate of the others. This is the rate of healthy topics.
    """
    runs, window = requests.runs, requests.runs.window
    worked = np.flatnonzero(requests.failures[:, 0] == 0)
    if runs.by_count or runs.usual < MARGIN or not len(worked) or (window.weights(requests.rows) > 1).any():
        return 1.0
    worked = requests.sample(worked, _SUCCESSES)
    alike = requests.points[worked] @ requests.points.T
    alike[np.arange(len(worked)), worked] = -1
    nearest = alike.argmax(axis=1)
    return wilson(float((requests.failures[nearest, 0] / requests.votes[nearest, 0]).sum()), len(worked))[1]


def centre_of(points: Matrix) -> tuple[Vector, Vector]:
    """Return the centre, and each point's likeness to the centre of the others.

    With a point left in its own centre, any few points would look like a tight group.
    """
    total = points.sum(axis=0, dtype=np.float64)
    if len(points) == 1:
        return unit(total), np.ones(1, np.float32)
    along, own = points @ total, (points * points).sum(axis=1)
    rest = np.sqrt(np.maximum(total @ total - 2 * along + own, 1e-9))
    return unit(total), ((along - own) / rest).astype(np.float32)


def _fit(requests: Requests, groups: list[Rows], usual: float) -> list[Ball]:
    centres, typical = zip(*(centre_of(requests.points[group]) for group in groups), strict=True)
    alike = requests.likeness_to(centres)
    for place, (group, own) in enumerate(zip(groups, typical, strict=True)):
        alike[place, group] = np.minimum(alike[place, group], own)
    cohesion = np.array([own.mean() for own in typical])
    reach = REACH * np.minimum(cohesion, 0.7) * np.array([len(group) > 1 for group in groups])
    floors = np.where(cohesion >= COHESION, np.maximum(reach, requests.runs.window.chance), np.inf)

    best, taken, found = alike.max(axis=0), np.zeros(len(requests.rows), bool), []
    odds = _odds(usual) * requests.odds_factor
    for centre, floor, own in zip(centres, floors, alike, strict=True):
        cell = np.flatnonzero(own == best)
        cell = cell[~taken[cell]]  # of centres that are as near, the first takes a request
        taken[cell] = True
        cell = cell[best[cell] >= floor]
        cell = cell[np.argsort(-best[cell], kind="stable")]
        found.append(_cut(requests, centre, floor, cell, best, odds / (1 + odds)))
    return [ball for ball in found if ball]


def _cut(
    requests: Requests, centre: Vector, floor: float, cell: Rows, alike: Vector, expected: np.ndarray
) -> Ball | None:
    """Return the best radius and onset. `cell` holds this centre's requests, nearest first."""
    edges = np.flatnonzero(requests.failure_counts[cell])
    if len(edges) < 2:
        return None
    failures, votes = (
        requests.failures[cell[edges]].cumsum(axis=0),
        requests.votes[cell].cumsum(axis=0)[edges],
    )
    scores = evidence.excess(failures, votes, expected) * (failures >= (expected + MARGIN) * votes)
    scores[:, 1:] -= evidence.ONSET
    edge, onset = np.unravel_index(scores.argmax(), scores.shape)
    inside, outside = np.split(cell, [edges[edge] + 1])
    failing = np.sort(inside[requests.failures[inside, onset] > 0])
    if len(failing) < 2 or requests.failure_counts[failing].sum() < requests.runs.fewest:
        return None
    # The next failure may well lie beyond the farthest so far, so go halfway to what was left out.
    beyond = alike[outside[requests.votes[outside, onset] > 0][:1]].max(initial=floor)
    radius = float(alike[inside[-1]] + beyond) / 2
    return Ball(centre, radius, float(scores.max()), int(onset), inside, failing)


def _odds(rate: np.ndarray | float) -> np.ndarray:
    return np.asarray(rate / np.maximum(1 - rate, 1e-9))

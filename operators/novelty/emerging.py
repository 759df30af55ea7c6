"""Finds topics that users began to ask about: neighbourhoods of requests with next to none before some time.

If a topic was always there, its requests are spread over the stream like any others. So a topic is scored by
the log-likelihood ratio of "it began at this place in the stream" to "it was always there". Places are
ranks and not times, so neither the rhythm of the traffic nor the thinning of a sample affects the score.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from openworld.operators.search.evidence import excess
from openworld.operators.vectors.likeness import Likeness
from openworld.schemas.time import DAY, Seconds
from openworld.schemas.vector import Matrix, Vector, unit

FIRST_OUTCOMES = 50  # no topic counts as emerging within a context's first outcomes
FIRST_SHARE = 0.2  # nor within this share of its outcomes, if they came on its first day
MIN_SESSIONS = 8  # of a topic
EVIDENCE = 13.0  # allows for the thousands of neighbourhoods that are tried. Lower lists chance runs
EARLIER = 0.1  # a new topic may have this share of the requests that an old one would have had by its start
RELATED = 0.3  # the likeness to its centre below which a request is on another topic
SAME = 0.7  # the likeness of two centres from which they are wordings of one topic
SEEDS = 768  # requests whose neighbourhoods are tried. More find smaller topics, and take longer
MOST_TOPICS = 20

_CORE = 10  # a neighbourhood lies around the mean of this many requests, which is less noisy than one
_SIZES = (10, 14, 20, 28, 40, 56, 80, 112, 160)
_BATCH = 128  # seeds in one product
_ROUNDS = 3  # of moving a topic's centre to the mean of its requests

Rows = NDArray[np.intp]


class Requests(NamedTuple):
    """A context's requests, or a sample of them, oldest first."""

    times: NDArray[np.float64]
    vectors: Matrix
    sessions: Rows  # equal numbers for one session
    novelty: NDArray[np.float64]  # on arrival


class Topic(NamedTuple):
    rows: Rows  # of its requests from its start on, most typical first
    evidence: float


def find_emerging(requests: Requests, since: Seconds) -> list[Topic]:
    """Return the topics that began after the context's first traffic and from `since` on, surest first."""
    times = requests.times
    if len(times) < FIRST_OUTCOMES + MIN_SESSIONS:
        return []
    first_traffic = min(int(FIRST_SHARE * len(times)), int(np.searchsorted(times, times[0] + DAY)))
    earliest = max(FIRST_OUTCOMES, first_traffic, int(np.searchsorted(times, since)))
    likeness = Likeness()
    likeness.fit(requests.vectors)
    points = likeness.project(requests.vectors)

    topics: list[Topic] = []
    taken = np.zeros(len(points), bool)
    for _, rows in sorted(_candidates(points, _seeds(requests, earliest)), key=lambda each: -each[0]):
        if taken[rows].mean() > 0.5 or len(topics) == MOST_TOPICS:
            continue
        topic = _grown(points, rows)
        taken[rows] = taken[topic.rows] = True
        if not len(topic.rows) or topic.rows.min() < earliest:
            continue
        # The turns of one conversation are one piece of evidence.
        sessions = len(np.unique(requests.sessions[topic.rows]))
        evidence = topic.evidence * sessions / len(topic.rows)
        alike = [_centre(points, each.rows) @ _centre(points, topic.rows) for each in topics]
        if max(alike, default=0) >= SAME:
            same = int(np.argmax(alike))
            held, surest = topics[same]
            topics[same] = Topic(np.concatenate([held, topic.rows[~np.isin(topic.rows, held)]]), surest)
        elif sessions >= MIN_SESSIONS and evidence >= EVIDENCE:
            topics.append(Topic(topic.rows, evidence))
    return sorted(topics, key=lambda topic: -topic.evidence)


def _seeds(requests: Requests, earliest: int) -> Rows:
    """A small topic is found by its first request, which was novel, and a large one by any."""
    rows = np.arange(earliest, len(requests.times))
    novel = rows[np.argsort(-requests.novelty[rows], kind="stable")[: SEEDS // 2]]
    return np.union1d(novel, np.random.default_rng(0).permutation(rows)[: SEEDS // 2])


def _candidates(points: Matrix, seeds: Rows) -> Iterator[tuple[float, Rows]]:
    """Yield each seed's best neighbourhood, from its start on, if it has most of the evidence needed."""
    # Shuffled, so that the nearest of many equal requests are not the earliest or the latest of them.
    order = np.random.default_rng(0).permutation(len(points))
    shuffled, sizes = points[order], [size for size in _SIZES if size <= len(points)]
    for place in range(0, len(seeds), _BATCH):
        cores = _nearest(points[seeds[place : place + _BATCH]], shuffled, _CORE)
        nearest = order[_nearest(unit(shuffled[cores].sum(axis=1)), shuffled, sizes[-1])]
        scores = [_by_start(np.sort(nearest[:, :size]), len(points)) for size in sizes]
        best = np.array([each.max(axis=1) for each in scores])
        for seed in np.flatnonzero(best.max(axis=0) >= 0.75 * EVIDENCE):
            n = best[:, seed].argmax()
            yield best[n, seed], np.sort(nearest[seed, : sizes[n]])[scores[n][seed].argmax() :]


def _nearest(centres: Matrix, points: Matrix, count: int) -> Rows:
    distances = -(centres @ points.T)
    rows = np.argpartition(distances, count - 1)[:, :count]
    return np.take_along_axis(rows, np.argsort(np.take_along_axis(distances, rows, 1), kind="stable"), 1)


def _grown(points: Matrix, rows: Rows) -> Topic:
    """Fit the centre, the radius and the start in turn."""
    evidence = 0.0
    for _ in range(_ROUNDS):
        alike = points @ _centre(points, rows)
        related = np.flatnonzero(alike >= RELATED)
        related = related[np.argsort(-alike[related], kind="stable")]
        earlier, sizes = np.cumsum(related < rows.min()), np.arange(1, len(related) + 1)
        scores = _evidence(earlier, sizes, rows.min() / len(points))
        scores[:-1][np.diff(alike[related]) == 0] = 0  # a radius cannot part equal requests
        if not scores.any():
            return Topic(related[:0], 0.0)
        inside = related[: scores.argmax() + 1]
        by_start = _by_start(np.sort(inside), len(points))
        rows, evidence = inside[inside >= np.sort(inside)[by_start.argmax()]], float(by_start.max())
    return Topic(rows, evidence)


def _centre(points: Matrix, rows: Rows) -> Vector:
    return unit(points[rows].sum(axis=0))


def _by_start(rows: Rows, total: int) -> np.ndarray:
    """Score each of a neighbourhood's rows, which are in order, as its start."""
    size = rows.shape[-1]
    return _evidence(np.arange(size), size, rows / total)


def _evidence(earlier: Rows, size: Rows | int, place: np.ndarray | float) -> np.ndarray:
    """`earlier` of `size` requests came before `place`, a share of the stream. 0 if that is too many."""
    return np.where(earlier <= EARLIER * size * place, excess(size - earlier, size, 1 - place), 0.0)

"""The rule that places a request as known or novel, and in a cluster. Detection and advice both use it."""

from collections.abc import Iterable, Mapping

import numpy as np

from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.vector import Vector

# How much it counts against a request that it lies nearer to a novel request than to any fingerprint.
NOVEL_NEIGHBOUR_WEIGHT = 2.0
# How much it counts that a request lies nearer to the novel requests' mean than to the fingerprints', or
# the reverse. That tells broad topics apart, where one neighbour cannot.
LEANING = 80.0
MAX_LEANING = 0.15  # of the distance. More lets one mistake draw others after it
JOIN_REACH = 2.0  # times eps, from a centroid to a member or cluster that it takes in. More is looser
NEIGHBOURS = 32  # looked at around a request, which bounds its cost


def judge_novelty(
    vector: Vector,
    match: Match | None,
    radius: float,
    fingerprints: VectorTable,
    novel: VectorTable,
    *,
    calibrated: bool,
) -> tuple[bool, float]:
    """Return whether a request is known, and its novelty. `match` is the nearest known request.

    A threshold that a person set applies to the plain cosine distance. A calibrated one applies to that
    distance once the context's novel requests have been weighed in.
    """
    if match is None:
        return False, 1.0
    distance = match.distance
    may_be_novel = distance * (1 + NOVEL_NEIGHBOUR_WEIGHT) * (1 + MAX_LEANING) > radius
    if calibrated and may_be_novel:
        if neighbour := novel.nearest(vector, distance):
            distance += NOVEL_NEIGHBOUR_WEIGHT * (distance - neighbour.distance)
        distance *= 1 + min(max(LEANING * _leaning(vector, fingerprints, novel), -MAX_LEANING), MAX_LEANING)
    return distance <= radius, round(min(distance, 1.0), 4)


def clusters_in_reach(
    vector: Vector, neighbours: Iterable[Match], eps: float, centroids: VectorTable, owners: Mapping[int, int]
) -> list[int]:
    """Return the keys of the clusters that a novel request may join, nearest first.

    `neighbours` are the novel requests within `eps` of it. `owners` has the cluster of those that are in one.
    """
    keys = [nearest.key] if (nearest := centroids.nearest(vector, eps)) else []
    keys += (owners[match.key] for match in neighbours if match.key in owners)
    distances = {key: 1 - float(centroids[key] @ vector) for key in dict.fromkeys(keys)}
    return sorted((key for key in distances if distances[key] <= JOIN_REACH * eps), key=distances.__getitem__)


def _leaning(vector: Vector, fingerprints: VectorTable, novel: VectorTable) -> float:
    """Return -1 at the fingerprints' mean and 1 at the novel requests', times the novel requests' share."""
    known_count, novel_count = len(fingerprints.keys), len(novel.keys)
    if not (known_count and novel_count):
        return 0.0
    wide = vector.astype(np.float64)
    to_known = _squared_distance_to_mean(wide, fingerprints.total, known_count)
    to_novel = _squared_distance_to_mean(wide, novel.total, novel_count)
    share = novel_count / (novel_count + known_count)
    return share * (to_known - to_novel) / (to_known + to_novel) if to_known + to_novel > 0 else 0.0


def _squared_distance_to_mean(vector: np.ndarray, total: np.ndarray, count: int) -> float:
    """The products come before any division, because they are exact and the mean's would not be."""
    return 1 - 2 * float(total.dot(vector)) / count + float(total.dot(total)) / count**2

"""The rule that places a request as known or novel, and in a cluster. Detection and advice both use it."""

from collections.abc import Iterable, Mapping

from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.vector import Vector

# How much it counts against a request that it lies nearer to a novel request than to any fingerprint.
NOVEL_NEIGHBOUR_WEIGHT = 2.0
JOIN_REACH = 2.0  # times eps, from a centroid to a member or cluster that it takes in. More is looser
NEIGHBOURS = 32  # looked at around a request, which bounds its cost


def judge_novelty(
    vector: Vector, match: Match | None, radius: float, novel: VectorTable, *, calibrated: bool
) -> tuple[bool, float]:
    """Return whether a request is known, and its novelty. `match` is the nearest known request.

    A threshold that a person set applies to the plain cosine distance. A calibrated one applies to that
    distance once the context's novel requests have been weighed in.
    """
    if match is None:
        return False, 1.0
    distance = match.distance
    may_be_novel = distance * (1 + NOVEL_NEIGHBOUR_WEIGHT) > radius
    if calibrated and may_be_novel and (neighbour := novel.nearest(vector, distance)):
        distance += NOVEL_NEIGHBOUR_WEIGHT * (distance - neighbour.distance)
    return distance <= radius, round(min(distance, 1.0), 4)


def clusters_in_reach(
    vector: Vector, neighbours: Iterable[int], eps: float, centroids: VectorTable, owners: Mapping[int, int]
) -> list[int]:
    """Return the keys of the clusters that a novel request may join, nearest first.

    `neighbours` are the novel requests within `eps` of it. `owners` has the cluster of those that are in one.
    """
    keys = [nearest.key] if (nearest := centroids.nearest(vector, eps)) else []
    keys += (owners[number] for number in neighbours if number in owners)
    distances = {key: 1 - float(centroids[key] @ vector) for key in dict.fromkeys(keys)}
    return sorted((key for key in distances if distances[key] <= JOIN_REACH * eps), key=distances.__getitem__)

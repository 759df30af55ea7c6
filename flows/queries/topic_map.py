"""A picture of one context: a bounded sample of its known, novel and failing topics, in a plane."""

from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from openworld.flows.store import GapFilter, GapOrder, Reader, Slice, Store
from openworld.operators.text.titles import make_title
from openworld.schemas.advice import MapPoint, TopicMap
from openworld.schemas.gap import Kind, Status
from openworld.schemas.vector import Matrix, stack

# The layout's work grows with the square of the points. What gaps and clusters leave goes to fingerprints.
POINTS = 300
_OF_EACH_GROUP = 75
_SLACK = 0.04  # added to each squared distance, so that equal vectors still get places of their own


class _Topic(NamedTuple):
    kind: Literal["known", "novel", "failing"]
    id: str
    label: str
    size: int
    status: Status | None = None


def topic_map(store: Store, context_hash: str | None) -> TopicMap:
    """Draw the worst gaps, largest clusters and most used fingerprints. None is the busiest context."""
    with store.reading() as reader:
        if not (contexts := reader.contexts(context_hash)):
            return TopicMap(None, [], 0)
        context_hash = max(contexts, key=lambda each: each.outcome_count).context_hash
        topics, total = _sample(reader, context_hash)
        vectors = {region.id: region.centre for region in reader.vectors.regions(context_hash)}
        known = reader.vectors.points(context_hash, ids=[topic.id for topic in topics])
        vectors |= {point.id: point.vector for point in known}
    # By id, so that the picture does not depend on which topic is the largest today.
    topics = sorted((topic for topic in topics if vectors.get(topic.id)), key=lambda topic: topic.id)
    places = _places(tuple(vectors[topic.id] for topic in topics)) if topics else []
    points = [
        MapPoint(x=round(x, 4), y=round(y, 4), title=_title(topic), **topic._asdict())
        for topic, (x, y) in zip(topics, places, strict=True)
    ]
    return TopicMap(context_hash, points, total - len(points))


def _sample(reader: Reader, context_hash: str) -> tuple[list[_Topic], int]:
    statuses = [each for each in Status if each is not Status.RESOLVED]
    unresolved = GapFilter(statuses, context_hash=context_hash, kinds=[Kind.TOPIC])
    gaps = reader.gap_page(unresolved, GapOrder.WORST, Slice(_OF_EACH_GROUP))
    clusters = reader.cluster_page(context_hash, "", Slice(_OF_EACH_GROUP))
    topics = [_Topic("failing", g.id, g.title, g.failure_count, g.status) for g in gaps.items]
    topics += [_Topic("novel", c.id, next(iter(c.examples), ""), c.member_count) for c in clusters.items]
    prints = reader.fingerprint_page(context_hash, Slice(POINTS - len(topics)))
    topics += [_Topic("known", each.id, each.example, each.use_count) for each in prints.items]
    return topics, sum(page.total or 0 for page in (gaps, clusters, prints))


@lru_cache(maxsize=4 * POINTS)
def _title(topic: _Topic) -> str:
    return topic.label if topic.kind == "failing" or not topic.label else make_title([topic.label], ())


@lru_cache(maxsize=16)
def _places(vectors: tuple[bytes, ...]) -> list[list[float]]:
    places: list[list[float]] = lay_out(stack(vectors, len(vectors[0]) // 2)).tolist()
    return places


def lay_out(vectors: Matrix) -> Matrix:
    """Return an (x, y) between 0 and 1 for each row: a treemap of the rows' hierarchical clustering.

    Two principal axes would pile unrelated topics on each other. Here each branch has its own rectangle.
    """
    from scipy.cluster.hierarchy import linkage, to_tree  # slow to import

    places = np.full((len(vectors), 2), 0.5, np.float32)
    if len(vectors) < 2:
        return places
    root = to_tree(linkage(vectors, "average", "sqeuclidean", optimal_ordering=True))
    waiting = [(root, np.full(2, 0.5), np.ones(2))]  # a branch, and the centre and sides of its rectangle
    while waiting:
        branch, centre, sides = waiting.pop()
        if branch.is_leaf():
            places[branch.id] = centre
            continue
        cut = np.eye(2)[sides.argmax()] * sides  # the longer side, which the two parts share by their sizes
        for part, direction in ((branch.left, -1), (branch.right, 1)):
            rest = cut * (1 - part.count / branch.count)
            tightness = (part.dist + _SLACK) / (branch.dist + _SLACK)  # a close group draws together
            waiting.append((part, centre + direction * rest / 2, (sides - rest) * tightness))
    return places

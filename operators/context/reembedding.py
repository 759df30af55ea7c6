"""Moves a context's detection to another pipeline: each vector is made again from its text.

No outcome changes its gap or its cluster, and no status changes, so nothing is announced.
"""

import numpy as np
from msgspec.structs import replace

from openworld.operators.gaps.ledger.ledger import Ledger
from openworld.operators.gaps.report.precedents import GO_ON, Precedents, placed_at
from openworld.operators.novelty.calibration import Calibration
from openworld.operators.novelty.novelty import NoveltyState
from openworld.operators.patterns.imported import moved_reports
from openworld.operators.search.balls import centre_of
from openworld.operators.search.rule import Topic
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.space import Space
from openworld.operators.vectors.table import VectorTable
from openworld.operators.window.window import Mask, Rows, Window
from openworld.schemas.knowledge import Report
from openworld.schemas.vector import Matrix


def move_novelty(state: NoveltyState, space: Space) -> None:
    prints, clusterer = state.fingerprints, state.clusterer
    prints.vectors = space.table({key: each.example for key, each in prints.prints.items()})
    prints.centre = None
    members = [*clusterer.outliers.values(), *(m for c in clusterer.clusters.values() for m in c.members)]
    clusterer.points = space.table({member.number: member.text for member in members})
    for mark in state.marks.values():
        mark.vectors = space.table({member.number: member.text for member in mark.cluster.members})
    for cluster in (*clusterer.clusters.values(), *(mark.cluster for mark in state.marks.values())):
        cluster.keep_only(cluster.members, space.vectors([member.text for member in cluster.members]), gone=0)
    clusterer.centroids = VectorTable()
    for key, cluster in clusterer.clusters.items():
        clusterer.centroids.put(key, cluster.centroid)

    state.of_known, state.of_novel = (
        Calibration(seen=old.seen, due=old.due) for old in (state.of_known, state.of_novel)
    )
    for calibration, table in ((state.of_known, prints.vectors), (state.of_novel, clusterer.points)):
        calibration.start_from(Likeness(background=space.background))
        calibration.fit(table)


def move_gaps(ledger: Ledger, reports: dict[str, Report], space: Space, radius: float) -> dict[str, Report]:
    """Return the other deployments' reports, moved too. `radius` is that of a known topic, in the new space.

    Their decisions come with no text, so only those that a gap here follows can be placed again.
    """
    precedents = Precedents()
    precedents.load(reports)
    followers = {each: gap for gap in ledger for each in precedents.on_topic(ledger.figures(gap), GO_ON)}
    _move_window(ledger, space)
    placed = {each: placed_at(each, ledger.figures(gap), radius) for each, gap in followers.items()}
    return {
        origin: replace(report, precedents=frozenset(placed[p] for p in report.precedents if p in placed))
        for origin, report in moved_reports(reports, space).items()
    }


def _move_window(ledger: Ledger, space: Space) -> None:
    window = ledger.window
    before = window.point.copy()
    window.likeness.background = space.background
    window.replace_vectors(space.vectors([member.text for member in window.state.members]))
    for gap in ledger:
        for part in gap.parts:
            if topic := part.rule.region:
                cited = ledger.figures(gap).of([part]).cited
                part.rule = part.rule.moved_to(_redrawn(topic, cited, before, window))
    ledger.changed()


def _redrawn(topic: Topic, cited: Rows, before: Matrix, window: Window) -> Topic:
    """Centre each ball on its own evidence again. `before` are the window's points in the old space."""
    if not len(cited):
        return Topic.nowhere(window.point.shape[1])
    nearest, balls = (before[cited] @ topic.centres.T).argmax(axis=1), []
    for ball in np.unique(nearest):
        own = cited[nearest == ball]
        centre, to_others = centre_of(window.point[own])
        alike = window.point @ centre
        alike[own] = to_others
        held = before @ topic.centres[ball] >= topic.radii[ball]
        held[own] = True
        balls.append(Topic.ball(centre, max(_radius(alike, held), window.chance)))
    return Topic.union(balls)


def _radius(alike: np.ndarray, held: Mask) -> float:
    """Return the one that takes in as many requests as the ball held, and lies halfway to the next."""
    count = np.count_nonzero(held)
    return float(np.sort(alike)[::-1][count - 1 : count + 1].mean())

"""Tell the store which of a context's vectors have come, changed or gone since the last update."""

from collections.abc import Iterator

import numpy as np

from openworld.operators.common import snapshots
from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.sources import GapsBySource
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.novelty.novelty import NoveltyState
from openworld.operators.risk.model import RiskModel
from openworld.schemas.config import Config
from openworld.schemas.stored_vectors import Ball, Point, Region, RiskWeights, VectorSpace, VectorUpdate
from openworld.schemas.time import HOUR


class VectorChanges:
    """It only reads the state. What it remembers is lost on a resume, whose first update is full."""

    def __init__(self, novelty: NoveltyState, gaps: GapsBySource, risk: RiskModel, config: Config) -> None:
        self._novelty = novelty
        self._gaps = gaps
        self._risk = risk
        self._sent_risk: bytes | None = None  # its calibration, which every lesson moves
        self._config = config
        self._fingerprints: dict[int, str] = {}
        self._novelties: set[int] = set()
        self._regions: dict[str, int] = {}  # a hash of what each was made from
        self._clusters: set[str] = set()
        self._shapes: dict[Gaps, tuple[int, dict[int, int]]] = {}  # when the scopes were hashed, and by group
        self._space: int | None = None

    def changed(self, vector_length: int | None, *, everything: bool) -> VectorUpdate:
        """With `everything`, every gap must have been touched."""
        if everything:
            self._fingerprints, self._novelties, self._regions, self._space = {}, set(), {}, None
        if vector_length is None:
            return VectorUpdate()
        removed: list[str] = []
        points = (*self._new_fingerprints(removed), *self._new_novelties(removed))
        regions = (*self._gap_regions(removed), *self._cluster_regions(removed))
        space, risk = self._changed_space(vector_length), self._changed_risk(everything)
        return VectorUpdate(space, points, regions, tuple(removed), risk)

    def _changed_risk(self, everything: bool) -> RiskWeights | None:
        before, self._sent_risk = self._sent_risk, self._risk.calibration.tobytes()
        return self._risk.stored() if everything or before != self._sent_risk else None

    def _new_fingerprints(self, removed: list[str]) -> Iterator[Point]:
        state, sent = self._novelty.fingerprints, self._fingerprints
        came, went = state.vectors.turnover(sent)
        removed += map(sent.pop, went)
        for number in came:
            sent[number] = state.prints[number].id
            yield Point(sent[number], True, number, _pack(state.vectors[number]))

    def _new_novelties(self, removed: list[str]) -> list[Point]:
        table = self._novelty.clusterer.points
        came, went = table.turnover(self._novelties)
        self._novelties.symmetric_difference_update(came + went)
        removed += (f"novel-{number}" for number in went)
        return [Point(f"novel-{number}", False, number, _pack(table[number])) for number in came]

    def _gap_regions(self, removed: list[str]) -> Iterator[Region]:
        for gaps in self._gaps:
            reshaped = {gap.id: gap for gap in map(gaps.of_group, self._reshaped(gaps)) if gap}
            for gap in sorted((reshaped | gaps.index.changed).values(), key=lambda gap: gap.key):
                if gaps.index.lists(gap):
                    yield from self._gap_region(gap, gaps)
                elif gap.id in self._regions and not any(each.index.lists(gap) for each in self._gaps):
                    del self._regions[gap.id]
                    removed.append(gap.id)

    def _reshaped(self, gaps: Gaps) -> set[int]:
        """Return the groups whose scopes have changed."""
        coverage = gaps.traffic.groups.coverage
        changes, before = self._shapes.get(gaps, (-1, {}))
        if changes == coverage.changes:
            return set()
        shapes: dict[int, int] = {}
        for s in coverage.scopes.values():
            centre = None if s.centre is None else s.centre.tobytes()
            shapes[s.group] = hash((shapes.get(s.group), centre, s.radius, s.proven, s.end))
        self._shapes[gaps] = coverage.changes, shapes
        return {group for group, _ in shapes.items() ^ before.items()}

    def _gap_region(self, gap: TrackedGap, gaps: Gaps) -> Iterator[Region]:
        own, inferred = gaps.traffic.groups.scopes(gap.group), gaps is self._gaps.inferred
        balls = tuple(Ball(_pack(s.centre), float(s.radius), s.proven) for s in own if s.centre is not None)
        everywhere = any(scope.is_outage and scope.end is None for scope in own)
        if self._is_new(gap.id, gap.explored_until, everywhere, balls, inferred, *gap.evidence.vectors.keys):
            yield Region(
                id=gap.id,
                centre=_pack(gap.evidence.centroid) if gap.evidence.members else b"",
                gap_id=gap.id,
                explored_until=gap.explored_until,
                balls=balls,
                everywhere=everywhere,
                inferred=inferred,
            )

    def _cluster_regions(self, removed: list[str]) -> Iterator[Region]:
        clusterer = self._novelty.clusterer
        before, self._clusters = self._clusters, {cluster.id for cluster in clusterer.clusters.values()}
        removed += (
            id_ for id_ in sorted(before - self._clusters) if self._regions.pop(id_, None) is not None
        )
        for key, cluster in clusterer.clusters.items():
            gap = cluster.gap_id and self._gaps.find(cluster.gap_id)
            centre, gap_id, until = clusterer.centroids[key], gap.id if gap else None, cluster.explored_until
            if self._is_new(cluster.id, centre.tobytes(), cluster.size, gap_id, until):
                members = tuple(member.number for member in cluster.members)
                yield Region(
                    id=cluster.id, centre=_pack(centre), gap_id=gap_id, explored_until=until, members=members
                )

    def _is_new(self, id_: str, *parts: object) -> bool:
        before, self._regions[id_] = self._regions.get(id_), hash(parts)
        return before != self._regions[id_]

    def _changed_space(self, vector_length: int) -> VectorSpace | None:
        given, inferred = (gaps.traffic.groups.history.likeness for gaps in self._gaps)
        space = VectorSpace(
            vector_length=vector_length,
            metric=snapshots.encode(given),
            inferred_metric=snapshots.encode(inferred) if any(self._gaps.inferred) else None,
            calibrated=self._config.novelty.similarity_threshold == "auto",
            exploration_bonus=self._config.response.exploration_bonus,
            exploration_seconds=self._config.response.exploration_decay_hours * HOUR,
        )
        before, self._space = self._space, hash(space)
        return None if before == self._space else space


def _pack(vector: np.ndarray) -> bytes:
    return vector.astype("<f2").tobytes()

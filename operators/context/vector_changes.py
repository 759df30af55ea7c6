"""Tell the store which of a context's vectors have come, changed or gone since the last update."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from openworld.operators.common import snapshots
from openworld.operators.gaps.gaps import GapsState
from openworld.operators.novelty.novelty import NoveltyState
from openworld.operators.risk.model import RiskModel
from openworld.schemas.config import Config
from openworld.schemas.stored_vectors import Ball, Point, Region, RiskWeights, VectorSpace, VectorUpdate
from openworld.schemas.time import HOUR


class VectorChanges:
    """It only reads the state. What it remembers is lost on a resume, whose first update is full."""

    def __init__(
        self, novelty: NoveltyState, gaps: GapsState, inferred: GapsState, risk: RiskModel, config: Config
    ) -> None:
        self._novelty = novelty
        self._gaps, self._inferred = gaps, inferred
        self._risk = risk
        self._sent_risk: bytes | None = None  # its calibration, which every lesson moves
        self._config = config
        self._fingerprints: dict[int, str] = {}
        self._novelties: set[int] = set()
        self._regions: dict[str, int] = {}  # a hash of what each was made from
        self._space: int | None = None

    def changed(self, vector_length: int | None, *, everything: bool) -> VectorUpdate:
        if everything:
            self._fingerprints, self._novelties, self._regions, self._space = {}, set(), {}, None
        if vector_length is None:
            return VectorUpdate()
        removed: list[str] = []
        points = (*self._new_fingerprints(removed), *self._new_novelties(removed))
        before, self._regions = self._regions, {}
        regions = tuple(self._changed_regions(before))
        removed += (id_ for id_ in before if id_ not in self._regions)
        space, risk = self._changed_space(vector_length), self._changed_risk(everything)
        return VectorUpdate(space, points, regions, tuple(removed), risk)

    def _changed_risk(self, everything: bool) -> RiskWeights | None:
        before, self._sent_risk = self._sent_risk, self._risk.calibration.tobytes()
        return self._risk.stored() if everything or before != self._sent_risk else None

    def _new_fingerprints(self, removed: list[str]) -> Iterator[Point]:
        state, sent = self._novelty.fingerprints, self._fingerprints
        for number in sorted(sent.keys() ^ state.prints.keys()):
            if number in sent:
                removed.append(sent.pop(number))
            else:
                sent[number] = state.prints[number].id
                yield Point(sent[number], True, number, _pack(state.vectors[number]))

    def _new_novelties(self, removed: list[str]) -> list[Point]:
        table = self._novelty.clusterer.points
        before, self._novelties = self._novelties, set(table.keys)
        removed += (f"novel-{number}" for number in sorted(before - self._novelties))
        return [Point(f"novel-{n}", False, n, _pack(table[n])) for n in sorted(self._novelties - before)]

    def _changed_regions(self, before: dict[str, int]) -> Iterator[Region]:
        def is_new(id_: str, *parts: object) -> bool:
            self._regions[id_] = hash(parts)
            return self._regions[id_] != before.get(id_)

        clusterer, scopes = self._novelty.clusterer, defaultdict(list)
        sources = {False: self._gaps, True: self._inferred}
        for inferred, state in sources.items():
            for scope in state.groups.coverage.scopes.values():
                scopes[inferred, scope.group].append(scope)

        gap_ids: dict[str | None, str] = {}
        for inferred, gap in [(key, gap) for key, state in sources.items() for gap in state.gaps.values()]:
            if gap.status is None:
                continue
            gap_ids.update(dict.fromkeys([gap.id, *gap.merged_ids], gap.id))
            own = scopes[inferred, gap.group]
            balls = tuple(
                Ball(_pack(s.centre), float(s.radius), s.proven) for s in own if s.centre is not None
            )
            everywhere = any(scope.is_outage and scope.end is None for scope in own)
            if is_new(gap.id, gap.explored_until, everywhere, balls, *gap.evidence.vectors.keys):
                yield Region(
                    id=gap.id,
                    centre=_pack(gap.evidence.centroid) if gap.evidence.members else b"",
                    gap_id=gap.id,
                    explored_until=gap.explored_until,
                    balls=balls,
                    everywhere=everywhere,
                    inferred=inferred,
                )

        for key, cluster in clusterer.clusters.items():
            centre, gap_id, until = (
                clusterer.centroids[key],
                gap_ids.get(cluster.gap_id),
                cluster.explored_until,
            )
            if is_new(cluster.id, centre.tobytes(), cluster.size, gap_id, until):
                members = tuple(member.number for member in cluster.members)
                yield Region(
                    id=cluster.id, centre=_pack(centre), gap_id=gap_id, explored_until=until, members=members
                )

    def _changed_space(self, vector_length: int) -> VectorSpace | None:
        space = VectorSpace(
            vector_length=vector_length,
            metric=snapshots.encode(self._gaps.groups.history.likeness),
            inferred_metric=snapshots.encode(self._inferred.groups.history.likeness)
            if self._inferred.gaps
            else None,
            calibrated=self._config.novelty.similarity_threshold == "auto",
            exploration_bonus=self._config.response.exploration_bonus,
            exploration_seconds=self._config.response.exploration_decay_hours * HOUR,
        )
        before, self._space = self._space, hash(space)
        return None if before == self._space else space


def _pack(vector: np.ndarray) -> bytes:
    return vector.astype("<f2").tobytes()

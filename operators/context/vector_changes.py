"""Tell the store which of a context's vectors have come, changed or gone since the last update."""

from collections.abc import Iterator, Sequence

from msgspec.structs import astuple

from openworld.operators.context.state import DetectorState
from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.ledger.ledger import Ledger
from openworld.operators.search.rule import Topic
from openworld.operators.state import snapshots
from openworld.schemas.novelty import Cluster
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import HOUR
from openworld.schemas.update import Ball, Point, Region, RiskWeights, VectorSpace, VectorUpdate
from openworld.schemas.vector import pack


class VectorChanges:
    """It only reads the state, and remembers what it has sent. A new one sends everything."""

    def __init__(self, state: DetectorState, ledger: Ledger) -> None:
        self._state, self._novelty, self._ledger, self._config = state, state.novelty, ledger, ledger.config
        self._sent_risk: int | None = None  # its version
        self._fingerprints: dict[int, str] = {}
        self._novelties: set[int] = set()
        self._regions: dict[str, Region] = {}
        self._space: int | None = None

    def changed(self, gaps: Sequence[Figures], clusters: Sequence[Cluster]) -> VectorUpdate:
        """`gaps` and `clusters` are those that may have changed."""
        if (vector_length := self._state.vector_length) is None:
            return VectorUpdate()
        removed: list[str] = []
        points = (*self._new_fingerprints(removed), *self._new_novelties(removed))
        found = (*self._gap_regions(gaps), *self._cluster_regions(clusters))
        regions = tuple(region for region in found if region != self._regions.get(region.id))
        self._regions |= {region.id: region for region in regions}
        listed = {each.id for each in (*self._ledger, *self._novelty.clusterer.clusters.values())}
        removed += [self._regions.pop(id_).id for id_ in sorted(self._regions.keys() - listed)]
        space, risk = self._changed_space(vector_length), self._changed_risk()
        return VectorUpdate(space, points, regions, tuple(removed), risk)

    def _changed_risk(self) -> RiskWeights | None:
        before, self._sent_risk = self._sent_risk, self._state.risk.version
        return self._state.risk.stored() if before != self._sent_risk else None

    def _new_fingerprints(self, removed: list[str]) -> Iterator[Point]:
        state, sent = self._novelty.fingerprints, self._fingerprints
        came, went = state.vectors.turnover(sent)
        removed += map(sent.pop, went)
        for number in came:
            sent[number] = state.prints[number].id
            yield Point(sent[number], True, number, pack(state.vectors[number]))

    def _new_novelties(self, removed: list[str]) -> list[Point]:
        table = self._novelty.clusterer.points
        came, went = table.turnover(self._novelties)
        self._novelties.symmetric_difference_update(came + went)
        removed += (f"novel-{number}" for number in went)
        return [Point(f"novel-{number}", False, number, pack(table[number])) for number in came]

    def _gap_regions(self, changed: Sequence[Figures]) -> Iterator[Region]:
        for figures in changed:
            gap, rule = figures.gap, figures.gap.rule
            yield Region(
                id=gap.id,
                centre=pack(figures.centroid) if figures.latest else b"",
                gap_id=gap.id,
                explored_until=gap.explored_until,
                balls=tuple(ball for part in gap.parts for ball in _balls(part.rule.topic, part.rule.proven)),
                within=tuple(ball for p in gap.parts for ball in _balls(p.rule.within, p.rule.proven)),
                everywhere=rule.is_ongoing_outage,
                inferred=gap.source is VerdictSource.INFERRED,
            )

    def _cluster_regions(self, changed: Sequence[Cluster]) -> Iterator[Region]:
        tracked = {cluster.id: cluster for cluster in self._novelty.clusterer.clusters.values()}
        for view in changed:
            cluster = tracked[view.id]
            yield Region(
                id=view.id,
                centre=view.centroid,
                gap_id=view.gap_id,
                explored_until=cluster.explored_until,
                members=tuple(member.number for member in cluster.members),
            )

    def _changed_space(self, vector_length: int) -> VectorSpace | None:
        likeness, pipeline = self._ledger.window.likeness, self._state.pipeline
        arrays = (each.tobytes() for each in astuple(likeness) if each is not None)
        before, self._space = self._space, hash((vector_length, pipeline, *arrays))
        if before == self._space:
            return None
        return VectorSpace(
            vector_length=vector_length,
            pipeline=pipeline,
            metric=snapshots.encode(likeness),
            calibrated=self._config.novelty.similarity_threshold == "auto",
            exploration_bonus=self._config.response.exploration_bonus,
            exploration_seconds=self._config.response.exploration_decay_hours * HOUR,
        )


def _balls(topic: Topic | None, proven: bool) -> Iterator[Ball]:
    for centre, radius in zip(topic.centres, topic.radii, strict=True) if topic else ():
        yield Ball(pack(centre), float(radius), proven)

"""Place a request as detection would, from a copy of its context's vectors, and say what to do about it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from openworld.operators.gaps.ledger.placing import Topics, rank
from openworld.operators.learning.risk import risk_of
from openworld.operators.migrations import upgrade
from openworld.operators.novelty.known_texts import KnownTexts
from openworld.operators.novelty.placing import NEIGHBOURS, clusters_in_reach, judge_novelty
from openworld.operators.search.rule import Topic
from openworld.operators.solutions.applied import is_out_of_scope
from openworld.operators.state import snapshots
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.advice import Advice, MatchingGap
from openworld.schemas.base import Value
from openworld.schemas.errors import OpenworldError
from openworld.schemas.gap import Gap, Kind, Status
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Action, AdjustStrategy, DisableLearning, MarkOutOfScope, Solution
from openworld.schemas.update import Context, Region, RiskWeights, VectorSpace, VectorUpdate
from openworld.schemas.vector import Vector, stack, unpack


class Placing(Value, frozen=True, kw_only=True):
    known: bool
    novelty: float
    cluster_id: str | None
    gap_id: str | None
    exploration: float  # before the gap's status has had its say
    risk: float | None = None


class ContextVectors:
    """One context's vectors, kept up to date by the same changes that the store gets."""

    def __init__(self, space: VectorSpace) -> None:
        self._set_space(space)
        self.regions: dict[str, Region] = {}
        self.point_ids: dict[str, tuple[VectorTable, int]] = {}
        self._known, self._novel = VectorTable(), VectorTable()
        self._index: _Regions | None = None
        self._risk: RiskWeights | None = None

    def apply(self, changes: VectorUpdate) -> None:
        self._risk = changes.risk or self._risk
        if changes.space is not None:
            self._set_space(changes.space)
        for id_ in (*changes.removed, *(point.id for point in changes.points)):
            if held := self.point_ids.pop(id_, None):
                held[0].remove(held[1])
            elif self.regions.pop(id_, None):
                self._index = None
        for point in changes.points:
            table = self._known if point.known else self._novel
            self.point_ids[point.id] = table, point.outcome_number
            table.put(point.outcome_number, unpack(point.vector))
        for region in changes.regions:
            self.regions[region.id], self._index = region, None

    def place(self, vector: Vector, context: Context, listed: KnownTexts | None = None) -> Placing:
        """`vector` has the length of the context's vectors."""
        self._index = self._index or _Regions(list(self.regions.values()), len(vector))
        radius, eps = round(1 - context.similarity_threshold, 4), context.dbscan_eps
        match = self._known.nearest(vector)
        match = (listed.best(vector, rival=match) if listed else None) or match
        known, novelty = judge_novelty(vector, match, radius, self._novel, calibrated=self.space.calibrated)
        cluster = (
            None if known else self._index.cluster(vector, self._novel.within(vector, eps, NEIGHBOURS), eps)
        )
        gap = self._index.gap(self._likeness.project(vector))
        if gap is None and cluster and cluster.gap_id:
            gap = self.regions.get(cluster.gap_id)
        until = max((region.explored_until for region in (cluster, gap) if region), default=0.0)
        return Placing(
            known=known,
            novelty=novelty,
            cluster_id=cluster.id if cluster else None,
            gap_id=gap.id if gap else None,
            exploration=self._exploration(until - context.clock.timestamp()) if until else 0.0,
            risk=risk_of(vector, self._risk) if self._risk else None,
        )

    def is_within(self, gap_id: str, vector: Vector) -> bool:
        """Whether a request is on the topic to which a behaviour gap is confined."""
        point, region = self._likeness.project(vector), self.regions.get(gap_id)
        return region is not None and any(
            point @ unpack(each.centre) >= each.radius for each in region.within
        )

    def likeness(self, one: Vector, other: Vector) -> float:
        """By the context's metric, on whose scale unrelated requests are near 0 with any model."""
        return float(self._likeness.project(one) @ self._likeness.project(other))

    def _set_space(self, space: VectorSpace) -> None:
        try:
            self._likeness = snapshots.decode(upgrade(space.metric, Likeness), Likeness)
            self.space = space
        except snapshots.DamagedSnapshotError as error:
            raise OpenworldError(f"the store is damaged ({error}): restore it from a backup") from error

    def _exploration(self, seconds_left: float) -> float:
        if seconds_left <= 0 or not self.space.exploration_seconds:
            return 0.0
        return round(
            self.space.exploration_bonus * min(1.0, seconds_left / self.space.exploration_seconds), 4
        )


def advise(context_hash: str, placing: Placing, gap: Gap | None, general: Sequence[Solution] = ()) -> Advice:
    """`gap` is the one that `placing` names. Its solutions hold once it is resolved: they are the fix.

    `general` were applied to gaps that are no topic. Any request may meet such a gap, so they hold for all.
    """
    shared = [each for each in general if not isinstance(each.action, MarkOutOfScope)]
    own = [each for each in gap.solutions if each.applied_at] if gap and gap.kind is Kind.TOPIC else []
    actions = _oldest_first([*shared, *own])
    by_precedence = (*_oldest_first(shared), *_oldest_first(own))
    strategies = [action.strategy for action in by_precedence if isinstance(action, AdjustStrategy)]
    status = gap.status if gap else None
    return Advice(
        context_hash=context_hash,
        known=placing.known,
        novelty=placing.novelty,
        risk=placing.risk,
        gap=msgspec.convert(gap, MatchingGap, from_attributes=True) if gap else None,
        cluster_id=placing.cluster_id,
        exploration_probability=0.0 if status in (Status.DISMISSED, Status.RESOLVED) else placing.exploration,
        disabled_learnings=tuple(sorted({a.learning_id for a in actions if isinstance(a, DisableLearning)})),
        preferred_strategy=strategies[-1] if strategies else None,
        out_of_scope=gap is not None and is_out_of_scope(gap),
        applied=actions,
    )


def _oldest_first(applied: Sequence[Solution]) -> tuple[Action, ...]:
    return tuple(each.action for each in sorted(applied, key=lambda each: each.applied_at or 0))


class _Regions:
    """The regions' centres in matrices, to place a request with one product."""

    def __init__(self, regions: list[Region], length: int) -> None:
        self._clusters = [region for region in regions if not region.is_gap]
        centroids = stack([region.centre for region in self._clusters], length)
        self._centroids = VectorTable(range(len(centroids)), centroids)
        self._cluster_of = {number: key for key, each in enumerate(self._clusters) for number in each.members}
        self._regions = regions
        self._topics = Topics(
            {key: _topic(region, length) for key, region in enumerate(regions, 1) if region.balls}
        )
        self._outage = next((region for region in regions if region.everywhere), None)

    def cluster(self, vector: Vector, neighbours: list[int], eps: float) -> Region | None:
        keys = clusters_in_reach(vector, neighbours, eps, self._centroids, self._cluster_of)
        return self._clusters[keys[0]] if keys else None

    def gap(self, point: Vector) -> Region | None:
        """An outage under way takes what no proven topic does."""
        key = int(self._topics.of(point[None])[0])
        region = self._regions[key - 1] if key else None
        return region if region and any(ball.proven for ball in region.balls) else self._outage or region


def _topic(region: Region, length: int) -> tuple[Topic, int]:
    centres, radii, proven = zip(*map(msgspec.structs.astuple, region.balls), strict=True)
    source = VerdictSource.INFERRED if region.inferred else VerdictSource.GIVEN
    return Topic(stack(centres, length), np.array(radii)), rank(proven=any(proven), source=source)

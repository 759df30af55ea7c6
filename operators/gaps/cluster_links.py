"""Keep a cluster and the gap on its topic in step, and make gaps of clusters that nobody scores."""

from openworld.operators.common.member import Member
from openworld.operators.common.vectors import VectorTable
from openworld.operators.gaps import confirmation
from openworld.operators.gaps.decision import Decision
from openworld.operators.gaps.response import stage
from openworld.operators.gaps.sources import GapsBySource
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.history.outcomes import NO_GROUP
from openworld.operators.novelty.cluster import NovelCluster
from openworld.schemas.config import Config
from openworld.schemas.gap import Status
from openworld.schemas.novelty import Response
from openworld.schemas.time import Seconds


class ClusterLinks:
    def __init__(self, gaps: GapsBySource, config: Config) -> None:
        self._gaps, self._inferred = gaps.given, gaps.inferred
        self._config = config

    def find(self, gap_id: str | None) -> TrackedGap | None:
        return self._gaps.find(gap_id)

    def response_to(self, cluster: NovelCluster) -> Response:
        return stage(cluster, self._gap_of(cluster), self._config.response)

    def gap_id_of(self, cluster: NovelCluster) -> str | None:
        return gap.id if (gap := self._gap_of(cluster)) else None

    def share(self, cluster: NovelCluster, gap: TrackedGap) -> TrackedGap:
        """A failure is in both. Make sure that their topic is reported as one gap, and return that."""
        own = self.find(cluster.gap_id)
        if self._inferred.find(gap.id):  # a cluster's own gap, or one of given verdicts, goes first
            if own is None and gap.confirmed_at is not None:
                cluster.gap_id = gap.id
            return gap
        if own is not None and own is not gap and own.group == NO_GROUP:
            gap = self._gaps.merge(gap, own, gap.group)
        if own is None or own.group == NO_GROUP or gap.status is Status.CONFIRMED:
            cluster.gap_id = gap.id
        return gap

    def review_cluster(self, cluster: NovelCluster, points: VectorTable, eps: float) -> None:
        """Make a gap of a cluster of unscored requests, or bring that gap up to date."""
        if not confirmation.confirms_unscored(cluster, self._config) or self._inferred.find(cluster.gap_id):
            return
        gap = (
            self.find(cluster.gap_id)
            or self._heir_of(cluster, eps)
            or self._gaps.open(cluster.members[-1], NO_GROUP)
        )
        cluster.gap_id = gap.id
        for member in cluster.take_unscored():
            gap.unscored += 1
            gap.evidence.add(member, points[member.number], self._config.limits.members)
            self._gaps.note_membership(member, gap.id)
            self._gaps.lifecycle.weigh(gap, member)
        gap.explored_until = max(gap.explored_until, cluster.explored_until)
        self._gaps.lifecycle.review(gap, unscored=True)

    def retract_unscored(self, cluster: NovelCluster, member: Member) -> None:
        gap = self.find(cluster.gap_id)
        if gap is not None and gap.unscored and cluster.was_given(member):
            gap.unscored -= 1
            gap.evidence.remove(member)
            self._gaps.index.touch(gap)
            self._gaps.note_membership(member, None)

    def clusters_merged(self, survivor: NovelCluster, absorbed: NovelCluster) -> None:
        one, other = self.find(survivor.gap_id), self.find(absorbed.gap_id)
        if one and other and one is not other and NO_GROUP in (one.group, other.group):
            one = self._gaps.merge(one, other, one.group or other.group)
        if gap := one or other:
            survivor.gap_id = gap.id

    def cluster_known(self, cluster: NovelCluster, *, by_person: bool) -> None:
        gap = self.find(cluster.gap_id)
        if gap is not None and gap.status is Status.CONFIRMED and gap.group == NO_GROUP:
            self._gaps.lifecycle.resolve(gap, Decision() if by_person else None)

    def cluster_restored(self, cluster: NovelCluster, marked_at: Seconds) -> None:
        gap = self.find(cluster.gap_id)
        if gap and gap.group == NO_GROUP and gap.status is Status.RESOLVED and gap.resolved_at == marked_at:
            self._gaps.lifecycle.reopen(gap, by_person=True)

    def _gap_of(self, cluster: NovelCluster) -> TrackedGap | None:
        return self.find(cluster.gap_id) or self._inferred.find(cluster.gap_id)

    def _heir_of(self, cluster: NovelCluster, eps: float) -> TrackedGap | None:
        """Return the gap that an earlier cluster made on this topic, before it was reset or evicted."""
        gaps = (gap for gap in self._gaps if gap.unscored and gap.evidence.members)
        nearest = min(gaps, key=lambda gap: cluster.distance(gap.evidence.centroid), default=None)
        return nearest if nearest and cluster.distance(nearest.evidence.centroid) <= eps / 2 else None

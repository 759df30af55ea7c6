"""Make a gap of a new cluster that nobody scores, in a context whose other traffic mostly has verdicts."""

import numpy as np

from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.ledger.decision import Decision
from openworld.operators.gaps.ledger.tracked import TrackedGap
from openworld.operators.gaps.response import stage
from openworld.operators.novelty.cluster import NovelCluster
from openworld.operators.search import balls, evidence
from openworld.operators.search.rule import Rule, Topic
from openworld.operators.window import verdicts
from openworld.schemas.gap import MIN_SESSIONS, Status
from openworld.schemas.novelty import Response
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix


class ClusterGaps:
    """A cluster's gap is the one whose topic holds its centroid."""

    def __init__(self, gaps: Gaps) -> None:
        self._gaps, self._ledger, self._window = gaps, gaps.ledger, gaps.ledger.window

    def gap_of(self, cluster: NovelCluster) -> TrackedGap | None:
        return self._gaps.on_topic(cluster.centroid)

    def responses(self, clusters: list[NovelCluster], centroids: Matrix) -> list[tuple[Response, str | None]]:
        """Return each cluster's response, and its gap's id."""
        keys = self._ledger.placer.topics.of(self._window.likeness.project(centroids)).tolist()
        gaps = [self._ledger.by_key.get(key) for key in keys]
        return [
            (stage(cluster, gap, self._ledger), gap.id if gap else None)
            for cluster, gap in zip(clusters, gaps, strict=True)
        ]

    def review_cluster(self, cluster: NovelCluster, vectors: Matrix) -> None:
        """`vectors` are those of its kept members."""
        window, totals = self._window, self._window.state.totals
        unscored = [member for member in cluster.members if member.failed is None and member.timed]
        enough = min(self._ledger.config.response.surface_threshold, self._ledger.config.limits.members)
        if len(unscored) < enough or 2 * len(unscored) <= len(cluster.members):
            return
        if len({member.session for member in unscored}) < MIN_SESSIONS or window.only_failures:
            return
        if 2 * (totals @ verdicts.GIVEN) <= sum(totals) - cluster.size or self.gap_of(cluster):
            return
        centre, alike = balls.centre_of(window.likeness.project(vectors))
        topic = Topic.ball(centre, max(min(alike.min(), alike.mean() - 0.15), window.chance))
        inside = topic.holds(window.point)
        # Scores may be on their way for all the runs of these days.
        meanwhile = ~inside & (window.time >= min(member.time for member in unscored))
        if 2 * np.count_nonzero(verdicts.GIVEN[window.verdict[meanwhile]]) < np.count_nonzero(meanwhile):
            return
        rows = window.timeline(window.recent)
        if evidence.onset(inside[rows], window.weights(rows))[1] >= evidence.CHANGE:
            self._gaps.adopt(Rule(topic=topic, proven=True, unscored=True), VerdictSource.GIVEN)

    def cluster_known(self, cluster: NovelCluster, *, by_person: bool) -> None:
        if (gap := self.gap_of(cluster)) and gap.rule.unscored and gap.status is Status.CONFIRMED:
            self._gaps.lifecycle.resolve(gap, Decision() if by_person else None)

    def cluster_restored(self, cluster: NovelCluster, marked_at: Seconds) -> None:
        gap = self.gap_of(cluster)
        if gap and gap.rule.unscored and gap.status is Status.RESOLVED and gap.resolved_at == marked_at:
            self._gaps.lifecycle.reopen(gap, by_person=True)

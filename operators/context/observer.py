"""The order in which an outcome passes through novelty, gaps and the response."""

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.context.unscored import Unscored, UnscoredOutcomes
from openworld.operators.gaps import response
from openworld.operators.gaps.cluster_links import ClusterLinks
from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.novelty.cluster import NovelCluster
from openworld.operators.novelty.novelty import Novelty, Sighting
from openworld.operators.risk.model import RiskModel
from openworld.schemas.config import Config
from openworld.schemas.events import NoveltyDetected
from openworld.schemas.novelty import Result
from openworld.schemas.records import Rescore
from openworld.schemas.update import Revised
from openworld.schemas.vector import Vector


class Totals(Struct):
    outcomes: int = 0
    successes: int = 0
    failures: int = 0
    known: int = 0
    late: int = 0

    def count_verdict(self, failed: bool | None, sign: int = 1) -> None:
        self.successes += sign * (failed is False)
        self.failures += sign * (failed is True)


class Observer:
    def __init__(
        self,
        novelty: Novelty,
        gaps: Gaps,
        unscored: UnscoredOutcomes,
        risk: RiskModel,
        totals: Totals,
        config: Config,
        journal: Journal,
    ) -> None:
        self._novelty = novelty
        self._gaps = gaps
        self._links = ClusterLinks(gaps, config)
        self._unscored = unscored
        self._risk = risk
        self._totals = totals
        self._config = config
        self._journal = journal

    def observe(self, member: Member, vector: Vector) -> tuple[Result, float]:
        """Take a new outcome. Return its result and its novelty."""
        sighting = self._novelty.look(vector)
        if member.failed is not False:
            member = replace(
                member, familiar=self._novelty.is_familiar(sighting, self._gaps.traffic.span.start)
            )
        gap = self._count(member, vector)
        cluster = self._novelty.learn(member, vector, sighting, failing=self._gaps.is_failing(gap))
        gap = self._reconcile(member, vector, cluster, gap)
        result = self._announce(member, vector, sighting, cluster, gap)
        response.explore_if_due(cluster, gap, self._config.response, self._journal)
        self._novelty.recluster()
        self._gaps.settle()

        self._risk.learn(vector, member.failed)
        self._totals.known += sighting.known
        self._totals.late += self._is_late(member)
        return result, sighting.novelty

    def rescore(self, score: Rescore) -> bool:
        """Take an outcome's verdict back and count its new one. Return whether the outcome was found."""
        old = self._unscored.get(score.outcome_id) or self._gaps.recall(score.outcome_id)
        if old is None:
            return False
        new = old.rescored(score.success, score.outcome)
        if new.signals == old.signals and new.failed == old.failed:
            return True

        kept, vector = self._unscored.take(old.outcome_id) or (Unscored(old), self._gaps.retract(old))
        self._totals.count_verdict(old.failed, -1)
        self._risk.learn(vector, new.failed, instead_of=old.failed)
        if old.failed is not None:
            self._gaps.retract_late(kept.gap_id, old)
        cluster = self._novelty.clusterer.cluster_of(old, kept.cluster_id)
        if cluster and old.failed is None:
            self._links.retract_unscored(cluster, old)

        gap = self._count(new, vector)
        self._novelty.relearn(old, new, vector, cluster, failing=self._gaps.is_failing(gap))
        gap = self._reconcile(new, vector, cluster, gap)
        response.explore_if_due(cluster, gap, self._config.response, self._journal)
        self._gaps.settle()
        self._journal.changes.revisions.append(Revised(new.number, new.failed))
        return True

    def _is_late(self, member: Member) -> bool:
        return member.time < self._gaps.traffic.span.start

    def _count(self, member: Member, vector: Vector) -> TrackedGap | None:
        self._totals.count_verdict(member.failed)
        return (self._gaps.observe_late if self._is_late(member) else self._gaps.observe)(member, vector)

    def _reconcile(
        self, member: Member, vector: Vector, cluster: NovelCluster | None, gap: TrackedGap | None
    ) -> TrackedGap | None:
        """Let an outcome's cluster and gap hear of each other, and return the gap on its topic."""
        if member.failed is None or self._is_late(member):
            item = Unscored(member, cluster.id if cluster else None, gap.id if gap else None)
            self._unscored.put(item, vector, self._config.limits.unscored_outcomes)
        if cluster is None:
            return gap
        if gap and member.failed:
            gap = self._links.share(cluster, gap)
        self._novelty.review(cluster)
        return gap or self._gaps.find(cluster.gap_id)

    def _announce(
        self,
        member: Member,
        vector: Vector,
        sighting: Sighting,
        cluster: NovelCluster | None,
        gap: TrackedGap | None,
    ) -> Result:
        novel = Result.NOVEL_CLUSTERED if cluster else Result.NOVEL_OUTLIER
        result = Result.KNOWN if sighting.known else novel
        if not sighting.known or self._config.novelty.emit_known:
            self._journal.emit(
                NoveltyDetected(
                    **self._journal.header(member.time),
                    outcome_id=member.outcome_id,
                    result=result,
                    novelty=sighting.novelty,
                    response=response.stage(cluster, gap, self._config.response, known=sighting.known),
                    cluster_id=cluster.id if cluster else None,
                    distance=round(cluster.distance(vector), 4) if cluster else None,
                    fingerprint_id=sighting.fingerprint_id,
                    similarity=sighting.similarity,
                )
            )
        return result

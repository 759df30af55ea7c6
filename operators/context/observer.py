"""The order in which an outcome passes through novelty, gaps and the response."""

from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.context.unscored import Unscored, UnscoredOutcomes
from openworld.operators.gaps import response
from openworld.operators.gaps.cluster_links import ClusterLinks
from openworld.operators.gaps.sources import GapsBySource
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.novelty.cluster import NovelCluster
from openworld.operators.novelty.novelty import Novelty, Sighting
from openworld.operators.risk.model import RiskModel
from openworld.operators.signals.run import failing_signals
from openworld.schemas.config import Config
from openworld.schemas.events import NoveltyDetected
from openworld.schemas.gap import Status
from openworld.schemas.novelty import Result
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import NextTurn, Rescore
from openworld.schemas.signals import RunSignal
from openworld.schemas.update import Revised
from openworld.schemas.vector import Vector


class Totals(Struct):
    outcomes: int = 0
    successes: int = 0
    failures: int = 0
    known: int = 0
    late: int = 0
    inferred_outcomes: int = 0
    inferred_failures: int = 0

    def count_verdict(self, member: Member, sign: int = 1) -> None:
        self.successes += sign * (member.failed is False)
        self.failures += sign * (_given(member) is True)
        self.inferred_outcomes += sign * member.inferred
        self.inferred_failures += sign * (member.inferred and member.failed is True)


class Observer:
    def __init__(
        self,
        novelty: Novelty,
        gaps: GapsBySource,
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
        self.failing = failing_signals(config.failure)

    def observe(self, member: Member, vector: Vector) -> tuple[Result, float]:
        """Take a new outcome. Return its result and its novelty."""
        sighting = self._novelty.look(vector)
        if member.failed is not False:
            member = replace(
                member, familiar=self._novelty.is_familiar(sighting, self._gaps.given.traffic.span.start)
            )
        gap = self._count(member, vector)
        cluster = self._novelty.learn(
            member, vector, sighting, failing=self._gaps.counting(member).is_failing(gap)
        )
        gap = self._reconcile(member, vector, cluster, gap)
        result = self._announce(member, vector, sighting, cluster, gap)
        self._explore_if_due(cluster, gap)
        self._novelty.recluster()
        self._gaps.settle()

        self._risk.learn(vector, _given(member))
        self._totals.known += sighting.known
        self._totals.late += self._is_late(member)
        return result, sighting.novelty

    def rescore(self, score: Rescore) -> bool:
        """Take an outcome's verdict back and count its new one. Return whether the outcome was found."""
        if old := self._recall(score.outcome_id):
            self._revise(old, old.rescored(score.success, score.outcome, self.failing))
        return old is not None

    def replace(self, outcome: Outcome, gist: str) -> int | None:
        """Judge a run again by its finished form. Return its number, if it is still held."""
        if (old := self._recall(outcome.replaces or "")) is None:
            return None
        new = Member.of(outcome, old.number, gist, self.failing)
        if RunSignal.USER_FRUSTRATED in (old.run_signals or ()):  # a later run may have shown it
            new = new.showing(RunSignal.USER_FRUSTRATED, self.failing)
        self._revise(old, replace(new, time=old.time, familiar=old.familiar))
        return old.number

    def hear(self, turn: NextTurn) -> None:
        if turn.frustrated and (old := self._recall(turn.outcome_id)):
            self._revise(old, old.showing(RunSignal.USER_FRUSTRATED, self.failing))

    def _recall(self, outcome_id: str) -> Member | None:
        gaps = self._gaps
        return (
            self._unscored.get(outcome_id)
            or gaps.given.recall(outcome_id)
            or gaps.inferred.recall(outcome_id)
        )

    def _revise(self, old: Member, new: Member) -> None:
        if replace(new, value=old.value) == old:
            return
        gaps, held = self._gaps.counting(old), self._unscored.take(old.outcome_id)
        kept, vector = held or (Unscored(old), gaps.retract(old))
        if held and old.inferred and gaps.recall(old.outcome_id):  # a run with no signal is kept in both
            gaps.retract(old)
        elif old.failed is not None or (old.inferred and kept.late):
            gaps.retract_late(kept.gap_id, old)
        self._totals.count_verdict(old, -1)
        self._risk.learn(vector, _given(new), instead_of=_given(old))
        cluster = self._novelty.clusterer.cluster_of(old, kept.cluster_id)
        if cluster and old.failed is None:
            self._links.retract_unscored(cluster, old)

        gap = self._count(new, vector)
        self._novelty.relearn(old, new, vector, cluster, failing=self._gaps.counting(new).is_failing(gap))
        gap = self._reconcile(new, vector, cluster, gap)
        self._explore_if_due(cluster, gap)
        self._gaps.settle()
        self._journal.changes.revisions.append(Revised(new.number, new.failed, new.inferred, new.run_signals))

    def _explore_if_due(self, cluster: NovelCluster | None, gap: TrackedGap | None) -> None:
        if cluster or gap:
            before = gap and gap.explored_until
            response.explore_if_due(cluster, gap, self._config.response, self._journal)
            if gap and gap.explored_until != before:
                self._gaps.touch(gap)

    def _is_late(self, member: Member) -> bool:
        return member.time < self._gaps.given.traffic.span.start

    def _count(self, member: Member, vector: Vector) -> TrackedGap | None:
        self._totals.count_verdict(member)
        gaps = self._gaps.counting(member)
        if self._is_late(member):
            return gaps.observe_late(member, vector)
        gap = gaps.observe(member, vector)
        if member.inferred and not (gap and gap.status is Status.CONFIRMED):  # it may be on a judged topic
            return self._gaps.given.listed_around(member, vector) or gap
        return gap

    def _reconcile(
        self, member: Member, vector: Vector, cluster: NovelCluster | None, gap: TrackedGap | None
    ) -> TrackedGap | None:
        """Let an outcome's cluster and gap hear of each other, and return the gap on its topic."""
        if member.failed is None or self._is_late(member):
            item = Unscored(
                member, cluster.id if cluster else None, gap.id if gap else None, self._is_late(member)
            )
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


def _given(member: Member) -> bool | None:
    return None if member.inferred else member.failed

"""The order in which an outcome passes through novelty, gaps and the response."""

from msgspec.structs import replace

from openworld.operators.behaviors.measures import Measures, measures_of
from openworld.operators.context.reviews import recount
from openworld.operators.context.state import DetectorState
from openworld.operators.facts.member import Member
from openworld.operators.facts.verdict import Verdict
from openworld.operators.gaps import response
from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.ledger.tracked import TrackedGap
from openworld.operators.learning import trust
from openworld.operators.novelty.cluster import NovelCluster
from openworld.operators.novelty.novelty import Lookup, Novelty
from openworld.operators.patterns.distiller import Distiller
from openworld.operators.signals.run import failing_signals
from openworld.schemas.commands import ScoreOutcome
from openworld.schemas.errors import OpenworldError
from openworld.schemas.events import NoveltyDetected
from openworld.schemas.gap import Status
from openworld.schemas.novelty import Result
from openworld.schemas.outcome import Outcome
from openworld.schemas.records import NextTurn, Rescore
from openworld.schemas.signals import RunSignal
from openworld.schemas.update import Revised
from openworld.schemas.vector import Vector

FAILING = 0.5  # a topic that fails this often does not become known through its successes


class Observer:
    def __init__(self, state: DetectorState, novelty: Novelty, gaps: Gaps, patterns: Distiller) -> None:
        self.state, self.novelty, self.gaps, self.patterns = state, novelty, gaps, patterns
        self._ledger, self._window = gaps.ledger, gaps.ledger.window
        self._config, self._journal = gaps.ledger.config, gaps.ledger.journal
        self.failing = failing_signals(self._config.failure).difference(state.contradicted)

    def observe(self, member: Member, vector: Vector, measures: Measures) -> tuple[Result, float]:
        """Take a new outcome. Return its result and its novelty."""
        lookup = self.novelty.look_up(vector)
        if member.failed is not False and lookup.known_since < self._window.state.start:
            member = replace(member, familiar=True)
        row = self.gaps.observe(member, vector, measures)
        if cluster := self.novelty.learn(member, vector, lookup, failing=self._is_failing(row)):
            self._window.state.members[row] = replace(member, cluster_id=cluster.id)
            self.novelty.review(cluster)
        gap = self._ledger.holder(row)
        result = self._announce(member, vector, lookup, cluster, gap)
        self.state.totals.known += lookup.known
        self.state.totals.late += not self._window.recent.item(row)
        self.state.risk.learn(vector, member.given)
        self._conclude(member, cluster, gap)
        return result, lookup.novelty

    def measure(self, outcome: Outcome) -> Measures:
        return measures_of(outcome) if self._config.gaps.behaviors else {}

    def rescore(self, score: Rescore) -> bool:
        """Take an outcome's verdict back and count its new one. Return whether the outcome was found."""
        if (row := self._window.row_of(score.outcome_id)) is not None:
            self._revise(row, self._own(row).rescored(score.success, score.outcome, self.failing))
        return row is not None

    def review(self, command: ScoreOutcome) -> None:
        """Give an outcome a verdict that outranks its own, or take that back."""
        row = self._window.row_numbered(command.outcome_number)
        member = None if row is None else self._window.state.members[row]
        if command.outcome_number > self.state.totals.outcomes or (member and member.time != command.time):
            raise OpenworldError("this outcome has been read again since: give its verdict again")
        shown = member.verdict if member else Verdict(command.failed, inferred=command.inferred)
        before, after = self.state.reviews.take(command, shown, self._config.limits.remembered_ids)
        if row is None or member is None:
            recount(self._ledger, command, before, after)
        else:
            self.gaps.count_review()
            self._revise(row, self.state.reviews.without(member.judged(after)))

    def replace(self, outcome: Outcome, gist: str, vector: Vector) -> int | None:
        """Judge a run again by its finished form. Return its number, if it is still held."""
        if (row := self._window.row_of(outcome.replaces or "")) is None:
            return None
        old = self._window.state.members[row]
        new = Member.of(outcome, old.number, gist, self.failing)
        if RunSignal.USER_FRUSTRATED in (old.run_signals or ()):  # a later run may have shown it
            new = new.showing(RunSignal.USER_FRUSTRATED, self.failing)
        self._window.behaviors.put(row, self.measure(outcome))
        self.patterns.withdraw(old)
        self.patterns.observe(outcome, self.state.reviews.over(new), vector)
        self._revise(row, replace(new, familiar=old.familiar, cluster_id=old.cluster_id), vector)
        return old.number

    def take_next_turn(self, turn: NextTurn) -> None:
        if (row := self._window.row_of(turn.outcome_id)) is None:
            return
        if turn.correction:
            member = self._window.state.members[row]
            self.patterns.add_correction(turn.correction, member, self._window.vectors(row))
        if turn.frustrated:
            self._revise(row, self._own(row).showing(RunSignal.USER_FRUSTRATED, self.failing))

    def settle_patterns(self) -> None:
        """Solutions quote patterns, so a change in those may change any gap."""
        if self.patterns.collection.settle():
            self._ledger.touched = None

    def _own(self, row: int) -> Member:
        return self.state.reviews.without(self._window.state.members[row])

    def _revise(self, row: int, new: Member, new_vector: Vector | None = None) -> None:
        """An outcome's verdict has changed or, with a vector, all of it. It keeps its cluster."""
        old, vector = self._window.state.members[row], self._window.vectors(row)
        new = self.state.reviews.over(new.inferred_by(self.failing))
        if new_vector is None and replace(new, value=old.value) == old:
            return
        self.gaps.revise(row, new, new_vector)
        self.state.risk.learn(vector, new.given, instead_of=old.given)
        if new_vector is None:
            self.patterns.rescore(new, vector)
        cluster = self.novelty.clusterer.cluster_of(old)
        self.novelty.relearn(old, new, vector, cluster, failing=self._is_failing(row))
        if cluster:
            self.novelty.review(cluster)
        self._journal.changes.revisions.append(Revised(new.number, new.failed, new.inferred, new.run_signals))
        self._conclude(new, cluster, self._ledger.holder(row))

    def _weigh_signals(self, member: Member) -> None:
        """When verdicts come to contradict a signal, or to bear it out again, its runs are judged again."""
        if not (changed := trust.reconsidered(self.state.contradicted, member, self._window)):
            return
        self.state.contradicted = tuple(sorted(changed.symmetric_difference(self.state.contradicted)))
        self.failing = failing_signals(self._config.failure).difference(self.state.contradicted)
        with self.gaps.revising_many():
            for row, each in enumerate(self._window.state.members):
                if each.inferred and changed.intersection(each.run_signals or ()):
                    self._revise(row, each)

    def _conclude(self, member: Member, cluster: NovelCluster | None, gap: TrackedGap | None) -> None:
        if gap or cluster:
            response.explore_if_due(cluster, gap, self._ledger)
        self.novelty.recluster()
        self.gaps.settle()
        self._weigh_signals(member)

    def _is_failing(self, row: int) -> bool:
        gap = self._ledger.holder(row)
        if gap is None or not gap.rule.is_about_requests or gap.status is Status.RESOLVED:
            return False
        return gap.status is Status.CONFIRMED or gap.rule.rate >= FAILING

    def _announce(
        self,
        member: Member,
        vector: Vector,
        lookup: Lookup,
        cluster: NovelCluster | None,
        gap: TrackedGap | None,
    ) -> Result:
        novel = Result.NOVEL_CLUSTERED if cluster else Result.NOVEL_OUTLIER
        result = Result.KNOWN if lookup.known else novel
        if not lookup.known or self._config.novelty.emit_known:
            self._journal.emit(
                NoveltyDetected(
                    **self._journal.header(member.time),
                    outcome_id=member.outcome_id,
                    result=result,
                    novelty=lookup.novelty,
                    response=response.stage(cluster, gap, self._ledger, known=lookup.known),
                    cluster_id=cluster.id if cluster else None,
                    distance=round(cluster.distance(vector), 4) if cluster else None,
                    fingerprint_id=lookup.fingerprint_id,
                    similarity=lookup.similarity,
                )
            )
        return result

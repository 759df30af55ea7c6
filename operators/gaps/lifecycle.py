"""Every change of a gap's status, and what each sets off.

monitoring -> confirmed <-> resolved, and dismissed from any of them. A dismissed gap comes back
when a person reopens it, its snooze ends, or it escalates.
"""

from collections import Counter
from math import inf

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.common.sequential_tests import Recovery, Relapse
from openworld.operators.common.sessions import MIN_SESSIONS
from openworld.operators.gaps import confirmation, response
from openworld.operators.gaps.causes import has_unjudged_cause
from openworld.operators.gaps.decision import Decision
from openworld.operators.gaps.index import GapIndex
from openworld.operators.gaps.precedents import Precedents
from openworld.operators.gaps.reporter import Reporter
from openworld.operators.gaps.solver import Solver
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.traffic import Traffic
from openworld.operators.history.outcomes import session_say
from openworld.operators.solutions import effects
from openworld.schemas.config import Config
from openworld.schemas.events import GapStatusChanged, SolutionsGenerated
from openworld.schemas.gap import Category, CauseKind, Kind, Status
from openworld.schemas.knowledge import Ruling

RETURN = 0.25  # an error is back if it comes at about this share of its old rate, and not as a stray

# Which status survives a merge, after a person's decision.
_PRECEDENCE = {None: 0, Status.MONITORING: 1, Status.RESOLVED: 2, Status.CONFIRMED: 3, Status.DISMISSED: 4}


class Lifecycle:
    def __init__(
        self,
        gaps: GapIndex,
        traffic: Traffic,
        reporter: Reporter,
        solver: Solver,
        precedents: Precedents,
        config: Config,
        journal: Journal,
    ) -> None:
        self._gaps = gaps
        self._traffic = traffic
        self._reporter = reporter
        self._solver = solver
        self._precedents = precedents
        self._config = config
        self._journal = journal
        self._next_wake = 0.0  # no snooze ends before this

    def weigh(self, gap: TrackedGap, member: Member) -> None:
        """Put a new outcome to the trial that its gap is on, if any."""
        if gap.decision and gap.decision.predates_fix(member):
            return
        baseline, exposure = self._traffic.baseline(gap), gap.story.exposure
        if gap.applied and member.failed is not None:
            gap.applied = tuple(effects.count(solution, member) for solution in gap.applied)
        if gap.status is Status.RESOLVED and gap.resolved_at is not None and member.time > gap.resolved_at:
            say = session_say(self._config.response.surface_threshold)
            if exposure and exposure.counts.failures:
                rate = RETURN * exposure.counts.rate
                gap.relapse.add(member, baseline=0.0, rate=rate, say=say, floor=rate / 10)
            else:
                gap.relapse.add(member, baseline=baseline, rate=gap.peak_rate or 1.0, say=say)
        elif gap.is_open and member.failed is not None and member.time >= (gap.confirmed_at or inf):
            if exposure:
                exposure.count(failed=member.failed)
                gap.recovery.add_exposed(failed=member.failed, rate=exposure.counts.rate)
                return
            gap.recovery.follow(gap.evidence.failures, failed=member.failed)
            rate = gap.recovery.rate if gap.recovery.score else self._traffic.expected_rate(gap)
            gap.recovery.add(failed=member.failed, baseline=baseline, rate=rate)
            is_broken_tool = member.failed and gap.story.kind is Kind.TOOL
            if is_broken_tool and (CauseKind.ERROR, self._reporter.fault(gap).error) in member.traits:
                gap.recovery = Recovery()  # its error has to stop, and not only become rarer

    def exposed_by(self, member: Member) -> list[TrackedGap]:
        """Return the gaps of errors that this run met or got by without, whichever gap holds it."""
        return [
            gap
            for gap in self._gaps.exposed
            if (exposure := gap.story.exposure) and (exposure.is_spared(member) or exposure.is_hit(member))
        ]

    def review(self, gap: TrackedGap, *, unscored: bool = False) -> None:
        """Move a gap to the status that its evidence has earned. `unscored`: its cluster confirms it."""
        config = self._config
        self._gaps.touch(gap)
        if gap.status or unscored or confirmation.worth_monitoring(gap.evidence, config.gaps):
            self.follow(gap)
        if gap.status is None and confirmation.worth_monitoring(gap.evidence, config.gaps):
            self._enter(gap, Status.MONITORING)

        if gap.status in (None, Status.MONITORING):
            if unscored or (self._traffic.groups.is_proven(gap.group) and not gap.reported_as):
                self._confirm(gap)
        elif gap.status is Status.CONFIRMED and self._has_recovered(gap):
            self.resolve(gap, None)
        elif gap.status is Status.RESOLVED and confirmation.confirms_again(
            gap.relapse, config, scored=not unscored
        ):
            gap.was_known = gap.was_known or gap.decision is None  # it had recovered, so it was handled well
            gap.regressed, gap.onset, gap.decision = True, gap.relapse.onset, None
            self._traffic.groups.begin_episode(gap.group, gap.peak_rate)
            self._confirm(gap)
        elif gap.status is Status.DISMISSED:
            self._review_dismissal(gap)

        if gap.status is not None and (gap.size >= gap.story.due or has_unjudged_cause(gap)):
            self.refresh(gap)

    def follow(self, gap: TrackedGap) -> None:
        """Do as people elsewhere did on this topic, unless a person here has decided since."""
        ruling, dismissed = self._precedents.follow(gap), gap.status is Status.DISMISSED
        imported = gap.decision is not None and gap.decision.imported
        if ruling in (Ruling.DISMISSED, Ruling.OUT_OF_SCOPE):
            theirs, own = Decision(imported=True, out_of_scope=ruling is Ruling.OUT_OF_SCOPE), gap.decision
            differs = own is not None and (own.snooze or own.out_of_scope != theirs.out_of_scope)
            if not gap.escalated and (not dismissed or differs):
                self.dismiss(gap, theirs)
        elif dismissed and (imported or ruling is Ruling.REOPENED):
            self.reopen(gap)

    def refresh(self, gap: TrackedGap) -> None:
        self._retell(gap)
        if gap.confirmed_at is not None:
            self.advise(gap)

    def resolve(self, gap: TrackedGap, decision: Decision | None) -> None:
        """With no decision, its successes have shown that it recovered."""
        gap.decision = decision
        gap.resolved_at, gap.relapse, gap.explored_until = self._journal.moment, Relapse(), 0.0
        self._traffic.groups.begin_episode(gap.group, 0.0)
        self._enter(gap, Status.RESOLVED)

    def dismiss(self, gap: TrackedGap, decision: Decision) -> None:
        gap.decision, self._next_wake = decision, 0.0
        self._traffic.groups.settle(gap.group)
        self._enter(gap, Status.DISMISSED)

    def reopen(self, gap: TrackedGap, *, by_person: bool = False) -> None:
        gap.decision, gap.reopened = None, by_person
        if gap.status is Status.RESOLVED:  # no failure has brought it back, so this is no regression
            gap.regressed = False
            self._traffic.groups.begin_episode(gap.group, gap.peak_rate)
        if gap.confirmed_at is None:
            self._enter(gap, Status.MONITORING)
            self.review(gap)
        else:
            self._confirm(gap)

    def wake_snoozed(self) -> None:
        """A snooze ends with the context's clock, whether or not its own topic has traffic."""
        if self._journal.now >= self._next_wake:
            for gap in [gap for gap in self._gaps if gap.status is Status.DISMISSED]:
                self._review_dismissal(gap)
            ends = (gap.decision.snoozed_until for gap in self._gaps if gap.decision)
            self._next_wake = min((end for end in ends if end is not None), default=inf)

    def list_part(self, part: TrackedGap, *, of: TrackedGap) -> None:
        """List a gap that a person split off, with the status of the gap that it came from."""
        assert of.status is not None
        part.decision, part.resolved_at = of.decision, of.resolved_at
        if of.confirmed_at is not None:
            part.confirmed_at = max(self._journal.moment, part.evidence.first_seen or 0.0)
            if of.confirmed_at < (first := of.evidence.first_seen or 0.0):  # the part's failures confirmed it
                of.confirmed_at = max(self._journal.moment, first)
        part.peak_rate, part.marks = of.peak_rate, of.marks
        self._enter(part, of.status)
        for gap in (part, of):
            self._reporter.retitle(gap)
            self.refresh(gap)

    def merge(self, survivor: TrackedGap, absorbed: TrackedGap, *, by_person: bool) -> None:
        """A person who merges gaps does not mean to silence one, so then a confirmed part leads."""

        def rank(gap: TrackedGap) -> tuple[bool, bool, int, bool]:
            is_live = by_person and gap.status is Status.CONFIRMED
            is_snoozed = bool(gap.decision and gap.decision.snooze)
            return is_live, gap.decision is not None, _PRECEDENCE[gap.status], not is_snoozed

        leader = max(survivor, absorbed, key=rank)
        regressed = leader.regressed
        gained = (absorbed if leader is survivor else survivor).evidence.failures
        survivor.absorb(absorbed, self._traffic.span, self._config.limits.members)
        survivor.decision = leader.decision and leader.decision.recounted(gained)
        survivor.resolved_at = leader.resolved_at
        survivor.onset, survivor.reopened = leader.onset, leader.reopened
        if by_person:
            survivor.regressed = regressed
        survivor.recovery, survivor.relapse = leader.recovery, leader.relapse
        self._gaps.refile(survivor)
        if leader.status is None:
            return
        self._enter(survivor, leader.status, merged_id=absorbed.id)
        self.refresh(survivor)

    def _retell(self, gap: TrackedGap) -> None:
        was_exposed = gap.story.exposure is not None
        self._reporter.retell(gap)
        self._gaps.touch(gap)
        if was_exposed != (gap.story.exposure is not None):
            self._gaps.refile(gap)

    def _review_dismissal(self, gap: TrackedGap) -> None:
        assert gap.decision is not None
        if gap.decision.wakes(self._journal.now, gap.evidence.failures):
            self.reopen(gap)
        elif gap.decision.escalates(gap.evidence.members, sessions=MIN_SESSIONS):
            gap.escalated, gap.decision = True, None
            self._confirm(gap)

    def _has_recovered(self, gap: TrackedGap) -> bool:
        if gap.story.kind is Kind.OUTAGE:
            return all(scope.end is not None for scope in self._traffic.groups.scopes(gap.group))
        return gap.recovery.proven

    def _confirm(self, gap: TrackedGap) -> None:
        self._retell(gap)
        if gap.confirmed_at is None:
            gap.confirmed_at = self._journal.moment
        gap.peak_rate = max(gap.peak_rate, self._traffic.counts(gap).rate)
        gap.recovery = Recovery()
        self._enter(gap, Status.CONFIRMED)
        self.advise(gap, announce=True)

    def _enter(self, gap: TrackedGap, status: Status, merged_id: str | None = None) -> None:
        old, gap.status = gap.status, status
        self._gaps.refile(gap)
        if old is status:
            return
        if old is Status.MONITORING or not gap.is_open:  # the evidence or a later decision sets this status
            gap.reopened = False
        if old is None:
            self._retell(gap)
        self._journal.emit(
            GapStatusChanged(
                **self._journal.header(),
                gap_id=gap.id,
                old_status=old,
                new_status=status,
                severity=confirmation.severity(gap.evidence.failures, self._config.gaps),
                title=gap.title,
                regressed=gap.regressed,
                verdict_source=self._traffic.source,
                merged_id=merged_id,
                kind=gap.story.kind,
                subject=gap.story.subject,
                reopened=gap.reopened and merged_id is None,
                split_from=gap.split_from if old is None else None,
            )
        )

    def advise(self, gap: TrackedGap, *, announce: bool = False) -> None:
        """Refresh the solutions. New wording or a new order is no news: a new solution is."""
        self._gaps.touch(gap)
        before = {solution.id for solution in gap.solutions}
        gap.solutions = self._solver.solve(gap, self._gaps)
        if gap.status is not Status.CONFIRMED:
            return
        if announce or any(solution.id not in before for solution in gap.solutions):
            self._journal.emit(
                SolutionsGenerated(**self._journal.header(), gap_id=gap.id, solutions=gap.solutions)
            )
        if gap.category is Category.NEGATIVE_IMPACT and not gap.penalised:
            categories = Counter(m.learning_category for m in gap.evidence.members if m.learning_category)
            for category, _ in categories.most_common(1):
                gap.penalised = True
                response.lower_confidence(self._journal, gap.id, category)

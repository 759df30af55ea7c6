"""Every change of a gap's status, and what each sets off.

monitoring -> confirmed <-> resolved, and dismissed from any of them. A dismissed gap comes back
when a person reopens it, its snooze ends, or it escalates. A confirmed gap that later runs do not bear
out goes back to monitoring.
"""

from collections import Counter
from math import inf

import numpy as np
from msgspec.structs import replace

from openworld.operators.facts.verdict import Signal
from openworld.operators.gaps import response
from openworld.operators.gaps.ledger.counts import Counts
from openworld.operators.gaps.ledger.decision import Decision
from openworld.operators.gaps.ledger.figures import Figures, cited_verdicts
from openworld.operators.gaps.ledger.ledger import Ledger
from openworld.operators.gaps.ledger.tracked import Part, TrackedGap, earliest
from openworld.operators.gaps.report import changes
from openworld.operators.gaps.report.reporter import Reporter
from openworld.operators.search.runs import MARGIN
from openworld.schemas.events import GapStatusChanged, SolutionsGenerated
from openworld.schemas.gap import MIN_SESSIONS, Category, Kind, Status
from openworld.schemas.knowledge import Ruling
from openworld.schemas.time import Seconds

# Which status survives a merge, after a person's decision.
_PRECEDENCE = {None: 0, Status.MONITORING: 1, Status.RESOLVED: 2, Status.CONFIRMED: 3, Status.DISMISSED: 4}


class Lifecycle:
    def __init__(self, ledger: Ledger, reporter: Reporter) -> None:
        self._ledger, self._reporter = ledger, reporter
        self._config, self._journal = ledger.config, ledger.journal
        self._next_wake = 0.0  # no snooze ends before this

    def review(self, gap: TrackedGap, *, retitle: bool = False) -> None:
        """Give a gap whose rule is new the status that it has earned."""
        figures = self._ledger.figures(gap)
        if gap.status is None and not (gap.rule.unscored or self._is_worth_listing(figures)):
            self._ledger.drop(gap)
            return
        self._reporter.update(figures, retitle=retitle)
        self.follow(gap)
        if gap.status in (None, Status.MONITORING):
            if gap.is_proven and self._is_enough(figures):
                self._confirm(gap)
            else:
                self.enter(gap, Status.MONITORING)

    def review_evidence(self, gap: TrackedGap, *, searched: bool = False) -> None:
        """A gap may have lost failures. `searched` says that a search of the whole window missed it."""
        figures = self._ledger.figures(gap)
        if not gap.is_kept and gap.confirmed_at is None:
            stands_out = figures.life.harm or figures.counts.interval[0] > figures.baseline.rate
            if not self._is_worth_listing(figures) or (searched and not stands_out):
                self._ledger.drop(gap)
        elif gap.status is Status.CONFIRMED and not figures.count(cited_verdicts(gap)):
            self.resolve(gap, None)
        elif searched and gap.status is Status.CONFIRMED and self._was_a_mistake(figures):
            self.enter(gap, Status.MONITORING)

    def review_failure(self, gap: TrackedGap) -> None:
        """The gap has a new failure or, if it is about unscored requests, a new one of those."""
        if gap.status is Status.DISMISSED:
            self._review_dismissal(gap)
        elif gap.status is Status.RESOLVED:
            figures = self._ledger.figures(gap)
            if onsets := list(filter(None, (changes.relapse(figures.of([part])) for part in gap.parts))):
                self.regress(gap, min(onsets))
        elif gap.status is Status.MONITORING and gap.is_proven:
            self.review(gap)

    def review_recovery(self, gap: TrackedGap) -> None:
        """An outage ends on its own evidence, whatever a person has made of its gap."""
        is_outage = gap.rule.is_ongoing_outage
        if (gap.status is Status.CONFIRMED or is_outage) and not gap.rule.unscored:
            figures = self._ledger.figures(gap)
            if all(changes.has_recovered(figures.of([part])) for part in gap.parts):
                if is_outage:
                    gap.parts[0].rule, gap.settled = replace(gap.rule, until=self._journal.now), True
                    self._ledger.changed()
                if gap.status is Status.CONFIRMED:
                    self.resolve(gap, None)

    def refresh(self, gap: TrackedGap, *, announce: bool = False) -> None:
        """Emit an event if the gap has a new solution. A change of wording or of order emits none."""
        if gap.status is not Status.CONFIRMED:
            return
        figures = self._ledger.figures(gap)
        solutions = self._reporter.suggestions(figures)
        if any(announce or solution.id not in gap.announced for solution in solutions):
            self._reporter.note_quotes(figures)
            self._journal.emit(
                SolutionsGenerated(**self._journal.header(), gap_id=gap.id, solutions=solutions)
            )
            gap.announced = list(dict.fromkeys([*gap.announced, *(each.id for each in solutions)]))[-20:]
        if figures.category is Category.NEGATIVE_IMPACT and not gap.penalised:
            categories = Counter(m.learning_category for m in figures.failures if m.learning_category)
            for category, _ in categories.most_common(1):
                gap.penalised = True
                response.lower_confidence(self._journal, gap.id, category)

    def follow(self, gap: TrackedGap) -> None:
        """Do as people elsewhere did on this topic, unless a person here has decided since."""
        ruling = self._reporter.precedents.follow(self._ledger.figures(gap))
        own, dismissed = gap.decision, gap.status is Status.DISMISSED
        if ruling in (Ruling.DISMISSED, Ruling.OUT_OF_SCOPE):
            theirs = Decision(imported=True, out_of_scope=ruling is Ruling.OUT_OF_SCOPE)
            differs = own is not None and (own.snooze or own.out_of_scope != theirs.out_of_scope)
            if not gap.escalated and (not dismissed or differs):
                self.dismiss(gap, theirs)
        elif dismissed and ((own and own.imported) or ruling is Ruling.REOPENED):
            self.reopen(gap)

    def resolve(self, gap: TrackedGap, decision: Decision | None) -> None:
        """With no decision, its successes have shown that it recovered."""
        gap.decision, gap.resolved_at = decision, self._journal.moment
        gap.explored_until, gap.settled = 0.0, True
        self.enter(gap, Status.RESOLVED)

    def regress(self, gap: TrackedGap, onset: Seconds | None) -> None:
        gap.was_handled = gap.was_handled or gap.decision is None  # it had recovered
        gap.regressed, gap.relapsed_at, gap.decision = True, onset, None
        gap.settled = bool(gap.last_command) or gap.rule.kind is Kind.OUTAGE  # or it would span both
        self._confirm(gap)

    def dismiss(self, gap: TrackedGap, decision: Decision) -> None:
        gap.decision, gap.settled, self._next_wake = decision, True, 0.0
        self.enter(gap, Status.DISMISSED)

    def reopen(self, gap: TrackedGap, *, by_person: bool = False) -> None:
        gap.decision, gap.reopened = None, by_person
        if gap.status is Status.RESOLVED:  # no failure has brought it back, so this is no regression
            gap.regressed = False
        if gap.confirmed_at is None:
            self.enter(gap, Status.MONITORING)
            self.review(gap)
        else:
            self._confirm(gap)

    def wake_snoozed(self) -> None:
        """A snooze ends with the context's clock, whether or not its own gap has traffic."""
        if self._journal.now >= self._next_wake:
            for gap in self._ledger:
                if gap.decision and gap.decision.snooze:
                    self._review_dismissal(gap)
            ends = (gap.decision.snoozed_until for gap in self._ledger if gap.decision)
            self._next_wake = min((end for end in ends if end is not None), default=inf)

    def absorb(self, gap: TrackedGap, part: Part, other: TrackedGap) -> None:
        counts = self._failure_counts(gap, other)
        part.confirmed_at = earliest(part.confirmed_at, other.confirmed_at)
        self._ledger.absorb(part, other)
        self._unite(gap, other, counts, by_person=False)

    def merge(self, gap: TrackedGap, other: TrackedGap) -> None:
        """A person who merges gaps does not mean to silence one, so the whole is confirmed if a part is."""
        counts = self._failure_counts(gap, other)
        gap.parts += other.parts
        self._ledger.unlist(other, into=gap.id)
        self._unite(gap, other, counts, by_person=True)
        self.refresh(gap)

    def _unite(self, gap: TrackedGap, other: TrackedGap, counts: tuple[int, int], *, by_person: bool) -> None:
        def rank(each: TrackedGap) -> tuple[bool, bool, int, bool]:
            is_snoozed = bool(each.decision and each.decision.snooze)
            is_live = by_person and each.status is Status.CONFIRMED
            return is_live, each.decision is not None, _PRECEDENCE[each.status], not is_snoozed

        leader = max(gap, other, key=rank)
        gap.decision = leader.decision and leader.decision.recounted(counts[leader is gap])
        gap.resolved_at, gap.relapsed_at = leader.resolved_at, leader.relapsed_at
        gap.regressed, gap.reopened = leader.regressed, leader.reopened
        gap.name, gap.marks = gap.name or other.name, gap.marks.absorb(other.marks)
        gap.applications += other.applications
        gap.quoted.absorb(other.quoted)
        for name in ("last_command", "settled", "escalated", "explored_until", "penalised"):
            setattr(gap, name, max(getattr(gap, name), getattr(other, name)))
        if self._ledger.find(gap.split_from) is gap:
            gap.split_from = gap.split_command = None
        if leader.status:
            self.enter(gap, leader.status, merged_id=other.id)

    def _failure_counts(self, one: TrackedGap, other: TrackedGap) -> tuple[int, int]:
        return self._ledger.figures(one).failure_count, self._ledger.figures(other).failure_count

    def _is_worth_listing(self, figures: Figures) -> bool:
        config, life = self._config.gaps, figures.life
        return (
            life.count >= config.failure_threshold
            or life.harm <= config.negative_attribution_threshold
            or life.signals.get(Signal.LOW_CONFIDENCE, 0) >= config.low_confidence_threshold
            or self._is_enough(figures)
        )

    def _was_a_mistake(self, figures: Figures) -> bool:
        """It is no longer proven, and over its whole life it has failed hardly more than the rest."""
        gap, life = figures.gap, Counts(figures.failure_count, figures.outcome_count)
        is_refuted = not (gap.settled or gap.is_proven)
        return is_refuted and not figures.life.harm and life.rate < figures.baseline.rate + MARGIN

    def _is_enough(self, figures: Figures) -> bool:
        life = figures.life
        return life.count >= self._config.response.surface_threshold and len(life.sessions) >= MIN_SESSIONS

    def _review_dismissal(self, gap: TrackedGap) -> None:
        assert gap.decision is not None
        figures = self._ledger.figures(gap)
        timed = figures.cited[np.isfinite(figures.window.time[figures.cited])]
        if gap.decision.wakes(self._journal.now, figures.failure_count):
            self.reopen(gap)
        elif gap.decision.escalates(figures.window.members(timed[-self._config.limits.members :])):
            gap.escalated, gap.decision = True, None
            self._confirm(gap)

    def _confirm(self, gap: TrackedGap) -> None:
        if is_first := gap.confirmed_at is None:
            gap.parts[0].confirmed_at = self._journal.moment
        self._reporter.update(self._ledger.figures(gap), confirming=True, retitle=is_first)
        self.enter(gap, Status.CONFIRMED)
        self.refresh(gap, announce=True)

    def enter(self, gap: TrackedGap, status: Status, merged_id: str | None = None) -> None:
        old, gap.status = gap.status, status
        self._ledger.changed()
        if old is status:
            return
        if old is Status.MONITORING or not gap.is_open:  # the evidence or a later decision sets this status
            gap.reopened = False
        figures = self._ledger.figures(gap)
        self._journal.emit(
            GapStatusChanged(
                **self._journal.header(),
                gap_id=gap.id,
                old_status=old,
                new_status=status,
                severity=figures.severity,
                title=self._reporter.title(figures),
                regressed=gap.regressed,
                verdict_source=gap.source,
                merged_id=merged_id,
                kind=gap.rule.kind,
                subject=gap.rule.subject,
                reopened=gap.reopened and merged_id is None,
                split_from=gap.split_from if old is None else None,
            )
        )

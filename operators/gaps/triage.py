"""What a person can do to a gap. Only a person, or the terms that they set, undoes any of it."""

from msgspec.structs import replace

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import shorten
from openworld.operators.gaps.decision import Decision, interval
from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.redrawing import divide, unite
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.history.outcomes import NO_GROUP
from openworld.operators.solutions.ranking import identify
from openworld.schemas.commands import SnoozeGap
from openworld.schemas.errors import OpenworldError
from openworld.schemas.events import SolutionApplied
from openworld.schemas.gap import CauseKind, Kind, Status
from openworld.schemas.solution import Action, AdjustStrategy, Effect, MarkOutOfScope, Solution
from openworld.schemas.time import utc

MAX_TITLE = 200  # characters


class GapTriage:
    def __init__(self, gaps: Gaps, journal: Journal) -> None:
        self._gaps = gaps
        self._lifecycle = gaps.lifecycle
        self._groups = gaps.traffic.groups
        self._journal = journal

    def gap(self, gap_id: str) -> TrackedGap:
        if (gap := self._gaps.find(gap_id)) is None:
            raise OpenworldError(f"gap {gap_id} no longer exists")
        return gap

    def dismiss(self, gap: TrackedGap) -> None:
        if is_ruled_out(gap):  # which is a dismissal already, and one that never escalates
            return
        _withdraw(gap, MarkOutOfScope)
        members = gap.evidence.members
        pace = None if gap.escalated else interval(members)  # a gap escalates once
        last = max((member.number for member in members), default=0)
        self._lifecycle.dismiss(gap, Decision(interval=pace, last_outcome=last))

    def snooze(self, gap: TrackedGap, terms: SnoozeGap) -> None:
        now = self._journal.now
        times = [terms.until and terms.until.timestamp(), terms.seconds and now + terms.seconds]
        until = min((time for time in times if isinstance(time, float)), default=None)
        if until is None and not terms.failures:
            raise OpenworldError("a snooze needs a time or a number of failures")
        if until is not None and until <= now:
            raise OpenworldError(
                f"that time has passed: the context's clock is at {utc(now):%Y-%m-%dT%H:%M:%SZ}"
            )
        count = gap.evidence.failures + terms.failures if terms.failures else None
        _withdraw(gap, MarkOutOfScope)
        self._lifecycle.dismiss(gap, Decision(snoozed_until=until, snoozed_to_count=count))

    def resolve(self, gap: TrackedGap, release: str | None) -> None:
        earlier = tuple(value for kind, value in gap.evidence.traits if kind is CauseKind.RELEASE)
        _withdraw(gap, MarkOutOfScope)
        self._lifecycle.resolve(gap, Decision(release=release, earlier_releases=earlier))

    def reopen(self, gap: TrackedGap) -> None:
        if gap.is_open:
            raise OpenworldError(f"gap {gap.id} is open already: it is {gap.status}")
        gap.marked = True
        _withdraw(gap, MarkOutOfScope)
        self._lifecycle.reopen(gap)

    def rename(self, gap: TrackedGap, title: str) -> None:
        if not (title := shorten(" ".join(title.split()), MAX_TITLE)):
            raise OpenworldError("a title cannot be empty")
        gap.name, gap.marked = title, True
        self._groups.settle(gap.group)
        self._lifecycle.refresh(gap)

    def apply(self, gap: TrackedGap, solution_id: str) -> None:
        solution = next((each for each in (*gap.applied, *gap.solutions) if each.id == solution_id), None)
        if solution is None:
            raise OpenworldError(f"gap {gap.id} no longer has the solution {solution_id}")
        if solution.applied_at and _is_in_force(gap, solution):
            return
        if isinstance(solution.action, AdjustStrategy | MarkOutOfScope):  # a topic has one of each
            _withdraw(gap, type(solution.action))
        before = gap.story.exposure.counts if gap.story.exposure else self._gaps.traffic.counts(gap)
        effect = Effect(
            failures_before=before.failures, outcomes_before=before.total, rate_before=round(before.rate, 3)
        )
        solution = replace(solution, applied_at=utc(self._journal.now), effect=effect)
        gap.applied, gap.marked = (*gap.applied, solution), True
        self._groups.settle(gap.group)
        self._journal.emit(SolutionApplied(**self._journal.header(), gap_id=gap.id, solution=solution))
        if isinstance(solution.action, MarkOutOfScope):
            self._lifecycle.dismiss(gap, Decision())

    def merge(self, one: TrackedGap, other: TrackedGap) -> None:
        if one is other:
            raise OpenworldError(f"these are one gap already: {one.id}")
        if any(gap.story.kind is Kind.OUTAGE for gap in (one, other)):
            raise OpenworldError("a gap that covers its whole context cannot be merged")
        group = one.group or other.group
        unite(self._groups, group, other.group)
        self._gaps.merge(one, other, group).marked = True

    def split(self, gap: TrackedGap, outcome_ids: tuple[str, ...]) -> None:
        if gap.group == NO_GROUP or gap.story.kind is not Kind.TOPIC:
            raise OpenworldError(f"gap {gap.id} is not a topic's failures, so it cannot be split")
        failures, decision = gap.evidence.failures, gap.decision
        part = self._gaps.of_group(divide(self._groups, gap.group, outcome_ids))
        assert part is not None
        gap.marked = part.marked = True
        gap.story.onset = None  # it may have been the part's
        part.story.handled_before, part.explored_until, part.penalised = (
            gap.story.handled_before,
            gap.explored_until,
            gap.penalised,
        )
        part.was_known, part.regressed, part.escalated = gap.was_known, gap.regressed, gap.escalated
        part.applied = tuple(replace(each, id=identify(part.id, each.action)) for each in gap.applied)
        if part.applied:  # they may quote anyone in the whole, so forgetting that user must reach the part
            users = gap.evidence.users
            part.evidence.users.absorb(replace(users, members=dict.fromkeys(users.members, 0)))
        self._lifecycle.list_part(part, of=gap)
        for half in (gap, part):
            half.decision = decision and decision.recounted(half.evidence.failures - failures)


def is_ruled_out(gap: TrackedGap) -> bool:
    for_good = gap.status is Status.DISMISSED and not (gap.decision and gap.decision.snooze)
    return for_good and any(isinstance(each.action, MarkOutOfScope) for each in gap.applied)


def _is_in_force(gap: TrackedGap, applied: Solution) -> bool:
    """A merge can bring a rival strategy, and an import can lift a dismissal."""
    if isinstance(applied.action, AdjustStrategy):
        return all(e.action == applied.action for e in gap.applied if isinstance(e.action, AdjustStrategy))
    return not isinstance(applied.action, MarkOutOfScope) or is_ruled_out(gap)


def _withdraw(gap: TrackedGap, kind: type[Action]) -> None:
    """Take these out of the advice, and out of the credit for what follows. They can be applied again."""
    gap.applied = tuple(each for each in gap.applied if not isinstance(each.action, kind))

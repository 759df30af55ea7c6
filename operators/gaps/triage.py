"""What a person can do to a gap. Only a person, or the terms that they set, undoes any of it."""

from msgspec.structs import replace

from openworld.operators.common.journal import Journal
from openworld.operators.common.learnings import written
from openworld.operators.common.member import shorten
from openworld.operators.gaps import applying
from openworld.operators.gaps.decision import Decision, interval
from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.redrawing import divide, unite
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.history.outcomes import NO_GROUP
from openworld.operators.solutions.ranking import identify
from openworld.schemas.commands import SnoozeGap, SplitGap
from openworld.schemas.errors import OpenworldError
from openworld.schemas.gap import CauseKind, Kind, Status
from openworld.schemas.knowledge import Ruling
from openworld.schemas.solution import Action, AdjustStrategy, CreateManualLearning, MarkOutOfScope, Solution
from openworld.schemas.time import Seconds, utc

MAX_TITLE = 200  # characters


class GapTriage:
    def __init__(self, gaps: Gaps, journal: Journal) -> None:
        self._gaps = gaps
        self._lifecycle = gaps.lifecycle
        self._groups = gaps.traffic.groups
        self._journal = journal

    def gap(self, gap_id: str, last_command: int | None = None) -> TrackedGap:
        """`last_command` is the gap's as a person saw it, who must not overrule what they have not seen."""
        if (gap := self._gaps.find(gap_id)) is None:
            raise OpenworldError(f"gap {gap_id} no longer exists")
        if last_command not in (None, gap.last_command):
            raise OpenworldError(f"gap {gap.id} was changed by another command in the meantime")
        return gap

    def dismiss(self, gap: TrackedGap) -> None:
        if is_ruled_out(gap):  # which is a dismissal already, and one that never escalates
            return
        self._withdraw_all(gap, MarkOutOfScope)
        members = gap.evidence.members
        pace = None if gap.escalated else interval(members)  # a gap escalates once
        last = max((member.number for member in members), default=0)
        self._lifecycle.dismiss(gap, Decision(interval=pace, last_outcome=last))

    def snooze(self, gap: TrackedGap, terms: SnoozeGap) -> None:
        start = self._journal.moment
        now = max(start, self._journal.now)
        times = [terms.until and terms.until.timestamp(), terms.seconds and start + terms.seconds]
        until = min((time for time in times if isinstance(time, float)), default=None)
        if until is None and not terms.failures:
            raise OpenworldError("a snooze needs a time or a number of failures")
        if until is not None and until <= now:
            raise OpenworldError(f"that time has passed: the context is at {utc(now):%Y-%m-%dT%H:%M:%SZ}")
        count = gap.evidence.failures + terms.failures if terms.failures else None
        self._withdraw_all(gap, MarkOutOfScope)
        self._lifecycle.dismiss(gap, Decision(snoozed_until=until, snoozed_to_count=count))

    def resolve(self, gap: TrackedGap, release: str | None) -> None:
        earlier = tuple(value for kind, value in gap.evidence.traits if kind is CauseKind.RELEASE)
        self._withdraw_all(gap, MarkOutOfScope)
        self._lifecycle.resolve(gap, Decision(release=release, earlier_releases=earlier))

    def reopen(self, gap: TrackedGap) -> None:
        if gap.is_open:
            raise OpenworldError(f"gap {gap.id} is open already: it is {gap.status}")
        gap.marked = True
        self._withdraw_all(gap, MarkOutOfScope)
        self._lifecycle.reopen(gap, by_person=True)

    def rename(self, gap: TrackedGap, title: str | None) -> None:
        """With None, it takes the title that detection gave it."""
        if title is not None and not (title := shorten(" ".join(title.split()), MAX_TITLE)):
            raise OpenworldError("a title cannot be empty")
        gap.name, gap.marked = title, True
        self._groups.settle(gap.group)
        self._lifecycle.refresh(gap)

    def apply(self, gap: TrackedGap, solution_id: str, instructions: str | None) -> None:
        if (solution := gap.solution(solution_id)) is None:
            raise OpenworldError(f"gap {gap.id} no longer has the solution {solution_id}")
        action = solution.action
        if isinstance(action, CreateManualLearning):
            action = written(action, instructions or action.instructions)
        elif instructions:
            raise OpenworldError("only a manual learning takes instructions")
        if solution.applied_at and action == solution.action and _is_in_force(gap, solution):
            return
        if isinstance(action, AdjustStrategy | MarkOutOfScope | CreateManualLearning):  # one of each
            self._withdraw_all(gap, type(action))
        before = gap.story.exposure.counts if gap.story.exposure else self._gaps.traffic.counts(gap)
        applying.apply(gap, replace(solution, action=action), before, self._journal)
        gap.marked = True
        self._groups.settle(gap.group)
        if isinstance(action, MarkOutOfScope):
            self._lifecycle.dismiss(gap, Decision())

    def withdraw(self, gap: TrackedGap, solution_id: str) -> None:
        solution = gap.solution(solution_id)
        if solution is None or solution.applied_at is None:
            raise OpenworldError(f"the solution {solution_id} is not applied to gap {gap.id}")
        if isinstance(solution.action, MarkOutOfScope) and is_ruled_out(gap):
            self.reopen(gap)
        else:  # by action, since a merge can bring the same one under another id
            action = identify("", solution.action)
            applying.withdraw(gap, lambda each: identify("", each.action) == action, self._journal)

    def merge(self, one: TrackedGap, other: TrackedGap, given: Seconds) -> None:
        if one is other:
            raise OpenworldError(f"these are one gap already: {one.id}")
        if any(gap.story.kind is Kind.OUTAGE for gap in (one, other)):
            raise OpenworldError("a gap that covers its whole context cannot be merged")
        group = one.group or other.group
        unite(self._groups, group, other.group)
        if {one.status, other.status} == {Status.CONFIRMED, Status.DISMISSED}:
            for gap in (one, other):  # or a dismissal from elsewhere would at once silence the whole
                gap.marks = gap.marks.ruled(Ruling.REOPENED, given)
        whole = self._gaps.merge(one, other, group, by_person=True)
        whole.marked = True
        if not is_ruled_out(whole):
            self._withdraw_all(whole, MarkOutOfScope)

    def split(self, gap: TrackedGap, command: SplitGap) -> None:
        if gap.group == NO_GROUP or gap.story.kind is not Kind.TOPIC:
            raise OpenworldError(f"gap {gap.id} is not a topic's failures, so it cannot be split")
        failures, decision = gap.evidence.failures, gap.decision
        part = self._gaps.of_group(divide(self._groups, gap.group, command.outcome_ids))
        assert part is not None
        gap.marked = part.marked = True
        part.split_from, part.split_command, part.last_command = gap.id, command.number, command.number
        gap.story.onset = None  # it may have been the part's
        part.story.handled_before, part.explored_until, part.penalised = (
            gap.story.handled_before,
            gap.explored_until,
            gap.penalised,
        )
        part.was_known, part.regressed, part.escalated = gap.was_known, gap.regressed, gap.escalated
        applying.share_out(gap, part, self._outcomes(gap), self._outcomes(part))
        left = self._groups.history.members(self._groups.failures_of(gap.group))
        if len(left) >= gap.evidence.failures:  # all are at hand, so their span is known
            times = [member.time for member in left]
            gap.evidence.first_seen, gap.evidence.last_seen = min(times), max(times)
        if part.applied:  # they may quote anyone in the whole, so forgetting that user must reach the part
            users = gap.evidence.users
            part.evidence.users.absorb(replace(users, members=dict.fromkeys(users.members, 0)))
        self._lifecycle.list_part(part, of=gap)
        for half in (gap, part):
            half.decision = decision and decision.recounted(half.evidence.failures - failures)

    def _outcomes(self, gap: TrackedGap) -> applying.Weighed:
        history, rows = self._groups.history, self._groups.coverage.rows_of(gap.group)
        return list(zip(history.members(rows), history.weights(rows).tolist(), strict=True))

    def _withdraw_all(self, gap: TrackedGap, kind: type[Action]) -> None:
        applying.withdraw(gap, lambda each: isinstance(each.action, kind), self._journal)


def is_ruled_out(gap: TrackedGap) -> bool:
    for_good = gap.status is Status.DISMISSED and not (gap.decision and gap.decision.snooze)
    return for_good and any(isinstance(each.action, MarkOutOfScope) for each in gap.applied)


def _is_in_force(gap: TrackedGap, applied: Solution) -> bool:
    """A merge can bring a rival strategy, and an import can lift a dismissal."""
    if isinstance(applied.action, AdjustStrategy):
        return all(e.action == applied.action for e in gap.applied if isinstance(e.action, AdjustStrategy))
    return not isinstance(applied.action, MarkOutOfScope) or is_ruled_out(gap)

"""What a person can do to a gap. Only a person, or the terms that they set, undoes any of it."""

from msgspec.structs import replace

from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.ledger import applying
from openworld.operators.gaps.ledger.decision import Decision, Marks, interval
from openworld.operators.gaps.ledger.tracked import TrackedGap
from openworld.operators.gaps.splitting import split
from openworld.operators.solutions.applied import written
from openworld.operators.solutions.ranking import identify
from openworld.operators.text.words import shorten
from openworld.schemas import commands
from openworld.schemas.errors import OpenworldError
from openworld.schemas.gap import CauseKind, Kind, Status
from openworld.schemas.knowledge import Ruling
from openworld.schemas.solution import Action, AdjustStrategy, CreateManualLearning, MarkOutOfScope, Solution
from openworld.schemas.time import Seconds, utc

MAX_TITLE = 200  # characters


class GapTriage:
    def __init__(self, gaps: Gaps, given: Seconds) -> None:
        """`given` is when the person gave the command."""
        self._ledger, self._lifecycle, self._reporter = gaps.ledger, gaps.lifecycle, gaps.reporter
        self._journal, self._given = gaps.ledger.journal, given

    def carry_out(self, command: commands.GapCommand) -> None:
        """The mark comes first, or a decision from elsewhere would at once undo this one."""
        gap = self._gap(command.gap_id, command.last_command)
        before, gap.marks = gap.marks, self._marked(gap, command)
        try:
            self._act(gap, command)
        except OpenworldError:
            gap.marks = before
            raise
        gap = self._gap(command.gap_id)  # after a merge, that is the survivor
        gap.last_command, gap.settled = command.number, True

    def _marked(self, gap: TrackedGap, command: commands.GapCommand) -> Marks:
        match command:
            case commands.DismissGap():
                ruling = Ruling.OUT_OF_SCOPE if _is_ruled_out(gap) else Ruling.DISMISSED
            case commands.ReopenGap():
                ruling = Ruling.REOPENED
            case commands.ApplySolution() if self._rules_out(gap, command.solution_id):
                ruling = Ruling.OUT_OF_SCOPE
            case commands.WithdrawSolution() if self._rules_out(gap, command.solution_id):
                ruling = Ruling.REOPENED
            case commands.SnoozeGap() | commands.ResolveGap():
                return gap.marks.ruled(None, self._given)
            case commands.RenameGap() | commands.RestoreTitle():
                return gap.marks.named(self._given)
            case _:
                return gap.marks
        return gap.marks.ruled(ruling, self._given)

    def _act(self, gap: TrackedGap, command: commands.GapCommand) -> None:
        match command:
            case commands.DismissGap():
                self._dismiss(gap)
            case commands.SnoozeGap():
                self._snooze(gap, command)
            case commands.ResolveGap():
                self._resolve(gap, command.release)
            case commands.ReopenGap():
                self._reopen(gap)
            case commands.RenameGap() | commands.RestoreTitle():
                gap.name = _tidied(command.title) if isinstance(command, commands.RenameGap) else None
            case commands.MergeGaps():
                self._merge(gap, self._gap(command.other_id, command.other_last_command))
            case commands.SplitGap():
                self._split(gap, command)
            case commands.ApplySolution():
                self._apply(gap, command.solution_id, command.instructions)
            case commands.WithdrawSolution():
                self._withdraw(gap, command.solution_id)

    def _gap(self, gap_id: str, last_command: int | None = None) -> TrackedGap:
        """`last_command` is the gap's as a person saw it, who must not overrule what they have not seen."""
        if (gap := self._ledger.find(gap_id)) is None:
            raise OpenworldError(f"gap {gap_id} no longer exists")
        if last_command not in (None, gap.last_command):
            raise OpenworldError(f"gap {gap.id} was changed by another command in the meantime")
        return gap

    def _dismiss(self, gap: TrackedGap) -> None:
        if _is_ruled_out(gap):  # which is a dismissal already, and one that never escalates
            return
        self._withdraw_all(gap, MarkOutOfScope)
        members = self._ledger.figures(gap).latest
        pace = None if gap.escalated else interval(members)  # a gap escalates once
        last = max((member.number for member in members), default=0)
        self._lifecycle.dismiss(gap, Decision(interval=pace, last_outcome=last))

    def _snooze(self, gap: TrackedGap, terms: commands.SnoozeGap) -> None:
        start = self._journal.moment
        now = max(start, self._journal.now)
        times = [terms.until and terms.until.timestamp(), terms.seconds and start + terms.seconds]
        until = min((time for time in times if isinstance(time, float)), default=None)
        if until is None and not terms.failures:
            raise OpenworldError("a snooze needs a time or a number of failures")
        if until is not None and until <= now:
            raise OpenworldError(f"that time has passed: the context is at {utc(now):%Y-%m-%dT%H:%M:%SZ}")
        count = self._ledger.figures(gap).failure_count + terms.failures if terms.failures else None
        self._withdraw_all(gap, MarkOutOfScope)
        self._lifecycle.dismiss(gap, Decision(snoozed_until=until, snoozed_to_count=count))

    def _resolve(self, gap: TrackedGap, release: str | None) -> None:
        failures = self._ledger.window.members(self._ledger.figures(gap).cited)
        earlier = sorted({release for member in failures for release in member.values(CauseKind.RELEASE)})
        self._withdraw_all(gap, MarkOutOfScope)
        self._lifecycle.resolve(gap, Decision(release=release, earlier_releases=tuple(earlier)))

    def _reopen(self, gap: TrackedGap) -> None:
        if gap.is_open:
            raise OpenworldError(f"gap {gap.id} is open already: it is {gap.status}")
        self._withdraw_all(gap, MarkOutOfScope)
        self._lifecycle.reopen(gap, by_person=True)

    def _solution(self, gap: TrackedGap, solution_id: str) -> Solution | None:
        figures = self._ledger.figures(gap)
        tried = [each.solution for each in reversed([*gap.applications, *gap.applied])]
        return next((s for s in (*tried, *self._reporter.suggestions(figures)) if s.id == solution_id), None)

    def _rules_out(self, gap: TrackedGap, solution_id: str) -> bool:
        solution = self._solution(gap, solution_id)
        return solution is not None and isinstance(solution.action, MarkOutOfScope)

    def _apply(self, gap: TrackedGap, solution_id: str, instructions: str | None) -> None:
        if (solution := self._solution(gap, solution_id)) is None:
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
        figures = self._ledger.figures(gap)
        self._reporter.note_quotes(figures)
        applying.apply(figures, replace(solution, action=action), self._journal)
        if isinstance(action, MarkOutOfScope):
            self._lifecycle.dismiss(gap, Decision())

    def _withdraw(self, gap: TrackedGap, solution_id: str) -> None:
        solution = self._solution(gap, solution_id)
        if solution is None or solution.applied_at is None:
            raise OpenworldError(f"the solution {solution_id} is not applied to gap {gap.id}")
        if isinstance(solution.action, MarkOutOfScope) and _is_ruled_out(gap):
            self._reopen(gap)
        else:  # by action, since a merge can bring the same one under another id
            action, figures = identify("", solution.action), self._ledger.figures(gap)
            applying.withdraw(figures, lambda each: identify("", each) == action, self._journal)

    def _merge(self, one: TrackedGap, other: TrackedGap) -> None:
        if one is other:
            raise OpenworldError(f"these are one gap already: {one.id}")
        if any(gap.rule.kind is Kind.OUTAGE for gap in (one, other)):
            raise OpenworldError("a gap that covers its whole context cannot be merged")
        if one.source is not other.source:
            raise OpenworldError("one gap is inferred and one is not, and their rates do not add up")
        if {one.status, other.status} == {Status.CONFIRMED, Status.DISMISSED}:
            for gap in (one, other):  # or a dismissal from elsewhere would at once silence the whole
                gap.marks = gap.marks.ruled(Ruling.REOPENED, self._given)
        # The older id survives. One that was confirmed goes first, since people were told of it.
        whole, absorbed = sorted((one, other), key=lambda gap: (gap.confirmed_at is None, gap.keys[0]))
        self._lifecycle.merge(whole, absorbed)
        if not _is_ruled_out(whole):
            self._withdraw_all(whole, MarkOutOfScope)

    def _split(self, gap: TrackedGap, command: commands.SplitGap) -> None:
        assert gap.status is not None
        failures, decision = self._ledger.figures(gap).failure_count, gap.decision
        new = split(self._ledger, gap, command.outcome_ids)
        new.split_from, new.split_command, new.last_command = gap.id, command.number, command.number
        for half in (gap, new):
            figures, half.settled = self._ledger.figures(half), True
            half.decision = decision and decision.recounted(figures.failure_count - failures)
            self._reporter.update(figures, retitle=True)
        self._lifecycle.enter(new, gap.status)
        self._lifecycle.refresh(new)

    def _withdraw_all(self, gap: TrackedGap, kind: type[Action]) -> None:
        applying.withdraw(self._ledger.figures(gap), lambda action: isinstance(action, kind), self._journal)


def _tidied(title: str) -> str:
    if not (title := shorten(" ".join(title.split()), MAX_TITLE)):
        raise OpenworldError("a title cannot be empty")
    return title


def _is_ruled_out(gap: TrackedGap) -> bool:
    for_good = gap.status is Status.DISMISSED and not (gap.decision and gap.decision.snooze)
    return for_good and any(isinstance(each.solution.action, MarkOutOfScope) for each in gap.applied)


def _is_in_force(gap: TrackedGap, applied: Solution) -> bool:
    """A merge can bring a rival strategy, and an import can lift a dismissal."""
    if isinstance(applied.action, AdjustStrategy):
        actions = (each.solution.action for each in gap.applied)
        return all(action == applied.action for action in actions if isinstance(action, AdjustStrategy))
    return not isinstance(applied.action, MarkOutOfScope) or _is_ruled_out(gap)

"""Carry out a person's command on a context."""

from openworld.operators.gaps.gaps import Gaps
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.triage import GapTriage, is_ruled_out
from openworld.operators.knowledge.marks import Marks
from openworld.operators.novelty.novelty import Novelty
from openworld.operators.timeline.journal import Journal
from openworld.schemas.commands import (
    ApplySolution,
    Command,
    DismissGap,
    GapCommand,
    MarkKnown,
    MergeGaps,
    Receipt,
    RenameGap,
    ReopenGap,
    ResetNovelty,
    ResolveGap,
    RestoreTitle,
    SnoozeGap,
    SplitGap,
    UnmarkKnown,
    WithdrawSolution,
)
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError
from openworld.schemas.knowledge import Ruling
from openworld.schemas.solution import MarkOutOfScope, Solution
from openworld.schemas.time import Seconds, utc


def obey(command: Command, gaps: Gaps, novelty: Novelty, config: Config, journal: Journal) -> Receipt:
    """The state may have moved on since the command was queued, so a command can be refused.

    Its time comes from its row and the context's clock, never from the wall clock, so a replay agrees.
    """
    given = command.requested_at.timestamp() if command.requested_at else journal.now
    is_old_log = given - journal.now > config.gaps.window_seconds
    try:
        with journal.commanded_at(journal.now if is_old_log else given):
            _carry_out(command, gaps, novelty, journal, given)
    except OpenworldError as error:
        return Receipt(command.number, str(error))
    finally:
        gaps.ledger.changed()
    gaps.lifecycle.wake_snoozed()
    return Receipt(command.number, backdated_to=utc(journal.now) if is_old_log else None)


def _carry_out(command: Command, gaps: Gaps, novelty: Novelty, journal: Journal, given: Seconds) -> None:
    match command:
        case GapCommand():
            _rule_and_mark(command, GapTriage(gaps, journal), given)
        case MarkKnown(cluster_id=cluster_id):
            novelty.mark_known(cluster_id)
        case UnmarkKnown(cluster_id=cluster_id):
            novelty.unmark_known(cluster_id)
        case ResetNovelty():
            novelty.clusterer.reset()


def _rule_and_mark(command: GapCommand, rulings: GapTriage, given: Seconds) -> None:
    """The mark comes first, or a decision from elsewhere would at once undo this one."""
    gap = rulings.gap(command.gap_id, command.last_command)
    before, gap.marks = gap.marks, _marked(command, gap, rulings, given)
    try:
        _rule(command, gap, rulings, given)
    except OpenworldError:
        gap.marks = before
        raise
    gap = rulings.gap(command.gap_id)  # after a merge, that is the survivor
    gap.last_command, gap.settled = command.number, True


def _marked(command: GapCommand, gap: TrackedGap, rulings: GapTriage, time: Seconds) -> Marks:
    match command:
        case DismissGap():
            return gap.marks.ruled(Ruling.OUT_OF_SCOPE if is_ruled_out(gap) else Ruling.DISMISSED, time)
        case ReopenGap():
            return gap.marks.ruled(Ruling.REOPENED, time)
        case SnoozeGap() | ResolveGap():
            return gap.marks.ruled(None, time)
        case RenameGap() | RestoreTitle():
            return gap.marks.named(time)
        case ApplySolution(solution_id=id_) if _rules_out(rulings.solution(gap, id_)):
            return gap.marks.ruled(Ruling.OUT_OF_SCOPE, time)
        case WithdrawSolution(solution_id=id_) if _rules_out(rulings.solution(gap, id_)):
            return gap.marks.ruled(Ruling.REOPENED, time)
    return gap.marks


def _rules_out(solution: Solution | None) -> bool:
    return solution is not None and isinstance(solution.action, MarkOutOfScope)


def _rule(command: GapCommand, gap: TrackedGap, rulings: GapTriage, given: Seconds) -> None:
    match command:
        case DismissGap():
            rulings.dismiss(gap)
        case SnoozeGap():
            rulings.snooze(gap, command)
        case ResolveGap(release=release):
            rulings.resolve(gap, release)
        case ReopenGap():
            rulings.reopen(gap)
        case RenameGap() | RestoreTitle():
            rulings.rename(gap, command.title if isinstance(command, RenameGap) else None)
        case MergeGaps(other_id=other_id, other_last_command=seen):
            rulings.merge(gap, rulings.gap(other_id, seen), given)
        case SplitGap():
            rulings.split(gap, command)
        case ApplySolution(solution_id=solution_id, instructions=instructions):
            rulings.apply(gap, solution_id, instructions)
        case WithdrawSolution(solution_id=solution_id):
            rulings.withdraw(gap, solution_id)

"""Carry out a person's command on a context."""

from openworld.operators.common.journal import Journal
from openworld.operators.gaps.sources import GapsBySource
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.triage import GapTriage, is_ruled_out
from openworld.operators.knowledge.marks import Marks
from openworld.operators.novelty.novelty import Novelty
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
    SnoozeGap,
    SplitGap,
)
from openworld.schemas.errors import OpenworldError
from openworld.schemas.events import ClusterChange
from openworld.schemas.knowledge import Ruling
from openworld.schemas.solution import MarkOutOfScope
from openworld.schemas.time import Seconds


def obey(command: Command, gaps: GapsBySource, novelty: Novelty, journal: Journal) -> Receipt:
    """The state may have moved on since the command was queued, so a command can be refused."""
    try:
        match command:
            case GapCommand():
                own = gaps.holding(command.gap_id)
                if isinstance(command, MergeGaps) and own.counterpart.find(command.other_id):
                    raise OpenworldError("one gap is inferred and one is not, and their rates do not add up")
                _rule_and_mark(command, GapTriage(own, journal), journal.now)
                gaps.settle()
            case MarkKnown(cluster_id=cluster_id):
                if (cluster := novelty.clusterer.find(cluster_id)) is None:
                    raise OpenworldError(f"cluster {cluster_id} no longer exists")
                novelty.make_known(cluster, ClusterChange.MARKED_KNOWN)
            case ResetNovelty():
                novelty.clusterer.reset()
    except OpenworldError as error:
        return Receipt(command.number, str(error))
    return Receipt(command.number)


def _rule_and_mark(command: GapCommand, rulings: GapTriage, now: Seconds) -> None:
    """The mark comes first, or a decision from elsewhere would at once undo this one."""
    gap = rulings.gap(command.gap_id)
    before, time = gap.marks, command.requested_at.timestamp() if command.requested_at else now
    gap.marks = _marked(command, gap, time)
    try:
        _rule(command, gap, rulings)
    except OpenworldError:
        gap.marks = before
        raise


def _marked(command: GapCommand, gap: TrackedGap, time: Seconds) -> Marks:
    match command:
        case DismissGap():
            return gap.marks.ruled(Ruling.OUT_OF_SCOPE if is_ruled_out(gap) else Ruling.DISMISSED, time)
        case ReopenGap():
            return gap.marks.ruled(Ruling.REOPENED, time)
        case SnoozeGap() | ResolveGap():
            return gap.marks.ruled(None, time)
        case RenameGap():
            return gap.marks.named(time)
        case ApplySolution(solution_id=id_):
            listed = (*gap.applied, *gap.solutions)
            if any(each.id == id_ and isinstance(each.action, MarkOutOfScope) for each in listed):
                return gap.marks.ruled(Ruling.OUT_OF_SCOPE, time)
    return gap.marks


def _rule(command: GapCommand, gap: TrackedGap, rulings: GapTriage) -> None:
    match command:
        case DismissGap():
            rulings.dismiss(gap)
        case SnoozeGap():
            rulings.snooze(gap, command)
        case ResolveGap(release=release):
            rulings.resolve(gap, release)
        case ReopenGap():
            rulings.reopen(gap)
        case RenameGap(title=title):
            rulings.rename(gap, title)
        case MergeGaps(other_id=other_id):
            rulings.merge(gap, rulings.gap(other_id))
        case SplitGap(outcome_ids=outcome_ids):
            rulings.split(gap, outcome_ids)
        case ApplySolution(solution_id=solution_id):
            rulings.apply(gap, solution_id)

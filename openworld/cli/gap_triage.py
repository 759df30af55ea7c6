"""The `openworld gaps` commands by which a person decides about a gap."""

import math
import re
from datetime import UTC, datetime

import click

from openworld.cli.output import note, short
from openworld.cli.triage import signed, submit
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.flows.store import expand_id
from openworld.flows.wording.gaps import gap_name
from openworld.schemas.commands import (
    MAX_INSTRUCTIONS,
    ApplySolution,
    DismissGap,
    MergeGaps,
    RenameGap,
    ReopenGap,
    ResolveGap,
    RestoreTitle,
    SnoozeGap,
    SplitGap,
    WithdrawSolution,
)
from openworld.schemas.errors import BadRecordError, OpenworldError, UsageError
from openworld.schemas.gap import Gap
from openworld.schemas.solution import CreateManualLearning, Solution
from openworld.schemas.time import DAY, HOUR, Seconds, utc

_DURATION = re.compile(r"(\d{1,5}(?:\.\d+)?) ?([mhdw])", re.IGNORECASE)
_UNITS = {"m": 60.0, "h": HOUR, "d": DAY, "w": 7 * DAY}
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

_gap_argument = click.argument("gap_id", metavar="ID")


@click.command()
@_gap_argument
@signed
@pass_workspace
def dismiss(workspace: Workspace, gap_id: str) -> None:
    """Silence a gap. It keeps counting, and returns once if it grows tenfold."""
    gap = _find(workspace, gap_id)
    submit(workspace, [DismissGap(context_hash=gap.context_hash, gap_id=gap.id)], f"Dismissed {_named(gap)}")


@click.command()
@_gap_argument
@click.option("--until", metavar="TIME", help="Until this time, such as 2026-03-09T08:00Z.")
@click.option("--for", "duration", metavar="SPAN", help="For this long, such as 90m, 12h or 7d.")
@click.option("--count", type=click.IntRange(1, 10**9), metavar="N", help="Until N more failures.")
@signed
@pass_workspace
def snooze(
    workspace: Workspace, gap_id: str, until: str | None, duration: str | None, count: int | None
) -> None:
    """Silence a gap until a time or a count, whichever comes first."""
    if until is None and duration is None and count is None:
        raise UsageError("say when the snooze ends, with --until, --for or --count")
    end, seconds = (
        None if until is None else utc(_time(until)),
        None if duration is None else _seconds(duration),
    )
    gap = _find(workspace, gap_id)
    command = SnoozeGap(
        context_hash=gap.context_hash, gap_id=gap.id, until=end, seconds=seconds, failures=count
    )
    submit(workspace, [command], f"Snoozed {_named(gap)}")


@click.command()
@_gap_argument
@click.option("--release", metavar="R", help="The release with the fix. Older ones cannot reopen the gap.")
@signed
@pass_workspace
def resolve(workspace: Workspace, gap_id: str, release: str | None) -> None:
    """Mark a gap as fixed. New failures can confirm it again."""
    gap = _find(workspace, gap_id)
    command = ResolveGap(
        context_hash=gap.context_hash, gap_id=gap.id, release=(release or "").strip() or None
    )
    submit(workspace, [command], f"Resolved {_named(gap)}")


@click.command()
@_gap_argument
@signed
@pass_workspace
def reopen(workspace: Workspace, gap_id: str) -> None:
    """Undo a dismissal, a snooze or a resolution."""
    gap = _find(workspace, gap_id)
    submit(workspace, [ReopenGap(context_hash=gap.context_hash, gap_id=gap.id)], f"Reopened {_named(gap)}")


@click.command()
@_gap_argument
@click.argument("title")
@signed
@pass_workspace
def rename(workspace: Workspace, gap_id: str, title: str) -> None:
    """Give a gap a title of your own."""
    if not title.strip():
        raise UsageError("a title cannot be empty")
    gap = _find(workspace, gap_id)
    command = RenameGap(context_hash=gap.context_hash, gap_id=gap.id, title=title)
    submit(workspace, [command], f"Renamed gap {short(gap.id)}: {title}")


@click.command("restore-title")
@_gap_argument
@signed
@pass_workspace
def restore_title(workspace: Workspace, gap_id: str) -> None:
    """Undo a renaming: go back to the detected title."""
    gap = _find(workspace, gap_id)
    command = RestoreTitle(context_hash=gap.context_hash, gap_id=gap.id)
    submit(
        workspace, [command], f"Restored the title of gap {short(gap.id)}: {gap.detected_title or gap.title}"
    )


@click.command()
@_gap_argument
@click.argument("other_ids", metavar="OTHER...", nargs=-1, required=True)
@signed
@pass_workspace
def merge(workspace: Workspace, gap_id: str, other_ids: tuple[str, ...]) -> None:
    """Make one gap of several. If any is confirmed, so is the whole. Every id leads to it."""
    gap, *others = {
        found.id: found for found in (_find(workspace, id_) for id_ in (gap_id, *other_ids))
    }.values()
    if not others:
        raise OpenworldError(f"these are one gap already: {short(gap.id)}")
    if foreign := [other for other in others if other.context_hash != gap.context_hash]:
        raise OpenworldError(f"gaps {short(gap.id)} and {short(foreign[0].id)} are in different contexts")
    commands = [
        MergeGaps(context_hash=gap.context_hash, gap_id=gap.id, other_id=other.id) for other in others
    ]

    def done() -> str:
        whole, parts = _find(workspace, gap.id), ", ".join(short(each.id) for each in (gap, *others))
        status = "snoozed" if whole.snooze else whole.status
        return f"Merged {parts} into gap {short(whole.id)}, which is {status}."

    submit(workspace, commands, done)
    workspace.suggest("See the result", "gaps", "show", short(gap.id))


@click.command()
@_gap_argument
@click.argument("outcome_ids", metavar="[OUTCOME]...", nargs=-1)
@signed
@pass_workspace
def split(workspace: Workspace, gap_id: str, outcome_ids: tuple[str, ...]) -> None:
    """Move these outcomes of a topic, and their like, to a new gap. With none, halve it by meaning."""
    gap = _find(workspace, gap_id)
    command = SplitGap(context_hash=gap.context_hash, gap_id=gap.id, outcome_ids=outcome_ids)
    submit(workspace, [command], f"Split {_named(gap)}")
    workspace.suggest("See both parts", "gaps", "list", "--all")


@click.command()
@click.argument("gap_id", metavar="GAP")
@click.argument("solution_id", metavar="SOLUTION")
@click.option("--instructions", metavar="TEXT", help="For a manual learning: what the agent should do.")
@signed
@pass_workspace
def apply(workspace: Workspace, gap_id: str, solution_id: str, instructions: str | None) -> None:
    """Apply a solution: the agent is told, and the gap shows the effect."""
    if instructions is not None and not 0 < len(instructions := instructions.strip()) <= MAX_INSTRUCTIONS:
        raise UsageError(f"--instructions must have 1 to {MAX_INSTRUCTIONS:,} characters")
    gap = _find(workspace, gap_id)
    solution = _solution(gap, solution_id)
    command = ApplySolution(
        context_hash=gap.context_hash, gap_id=gap.id, solution_id=solution.id, instructions=instructions
    )
    submit(workspace, [command], f"Applied to gap {short(gap.id)}: {solution.description}")
    if isinstance(solution.action, CreateManualLearning) and not (
        instructions or solution.action.instructions or solution.action.when
    ):
        note("This learning only asks the agent to take care. To say more, apply it with --instructions.")


@click.command()
@click.argument("gap_id", metavar="GAP")
@click.argument("solution_id", metavar="SOLUTION")
@signed
@pass_workspace
def withdraw(workspace: Workspace, gap_id: str, solution_id: str) -> None:
    """Take back an applied solution. Its measured effect stays."""
    gap = _find(workspace, gap_id)
    solution = _solution(gap, solution_id)
    command = WithdrawSolution(context_hash=gap.context_hash, gap_id=gap.id, solution_id=solution.id)
    submit(workspace, [command], f"Withdrew from gap {short(gap.id)}: {solution.description}")


COMMANDS = (dismiss, snooze, resolve, reopen, rename, restore_title, merge, split, apply, withdraw)


def _solution(gap: Gap, prefix: str) -> Solution:
    solutions = {solution.id: solution for solution in gap.solutions}
    if not solutions:
        raise OpenworldError(f"gap {short(gap.id)} has no solutions: a gap gets them when it is confirmed")
    try:
        return solutions[expand_id("solution", prefix, solutions)]
    except OpenworldError as error:
        raise OpenworldError(f"{error}; gap {short(gap.id)} has {', '.join(map(short, solutions))}") from None


def _find(workspace: Workspace, prefix: str) -> Gap:
    with workspace.reading() as reader:
        return reader.gap(prefix)


def _named(gap: Gap) -> str:
    return f"gap {short(gap.id)}: {gap_name(gap)}"


def _time(text: str) -> Seconds:
    from openworld.flows.formats.times import parse_time

    try:
        time = parse_time(text, now=math.inf)
    except BadRecordError as error:
        raise UsageError(f"--until: {error}") from None
    if time is None:
        raise UsageError("--until is empty")
    if time >= _LATEST:
        raise UsageError("--until must lie before the year 9999")
    return time


def _seconds(text: str) -> Seconds:
    match = _DURATION.fullmatch(text.strip())
    if match is None or not float(match[1]):
        raise UsageError(f"--for {text!r} is not a span of time such as 90m, 12h, 7d or 2w")
    return float(match[1]) * _UNITS[match[2].lower()]

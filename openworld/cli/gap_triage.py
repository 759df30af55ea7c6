"""The `openworld gaps` commands by which a person decides about a gap."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from openworld.cli.output import note
from openworld.cli.triage import signed, submit
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.flows.queries.fields import status_name
from openworld.flows.queries.formatting import short
from openworld.flows.queries.triage import gap_command
from openworld.flows.store import gap_name
from openworld.schemas.commands import (
    MAX_INSTRUCTIONS,
    ApplySolution,
    DismissGap,
    GapCommand,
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
from openworld.schemas.solution import CreateManualLearning, Solution
from openworld.schemas.time import DAY, HOUR, Seconds, utc

_DURATION = re.compile(r"(\d{1,5}(?:\.\d+)?) ?([mhdw])", re.IGNORECASE)
_UNITS = {"m": 60.0, "h": HOUR, "d": DAY, "w": 7 * DAY}
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

COMMANDS: list[click.Command] = []


def _about_a_gap(function: Callable[..., None]) -> Callable[..., None]:
    """Make a command whose first argument is a gap, and which takes --by and --reason."""
    COMMANDS.append(click.command()(click.argument("gap_id", metavar="ID")(signed(pass_workspace(function)))))
    return function


def _decide(
    workspace: Workspace, kind: type[GapCommand], gap_id: str, done: str, **fields: Any
) -> Solution | None:
    """Report what was done after the words `done`, and return the solution that it was about, if any."""
    with workspace.reading() as reader:
        gap, command = reader.gap(gap_id), gap_command(reader, kind, gap_id, **fields)
    solution = {each.id: each for each in gap.solutions}.get(getattr(command, "solution_id", ""))
    title = gap.detected_title if kind is RestoreTitle else fields.get("title")
    subject = solution.description if solution else title or gap_name(gap)
    submit(workspace, [command], f"{done} gap {short(gap.id)}: {subject}")
    return solution


@_about_a_gap
def dismiss(workspace: Workspace, gap_id: str) -> None:
    """Silence a gap. It keeps counting, and returns once if it grows tenfold."""
    _decide(workspace, DismissGap, gap_id, "Dismissed")


@_about_a_gap
@click.option("--until", metavar="TIME", help="Until this time, such as 2026-03-09T08:00Z.")
@click.option("--for", "span", metavar="SPAN", help="For this long, such as 90m, 12h or 7d.")
@click.option("--count", type=click.IntRange(1, 10**9), metavar="N", help="Until N more failures.")
def snooze(workspace: Workspace, gap_id: str, until: str | None, span: str | None, count: int | None) -> None:
    """Silence a gap until a time or a count, whichever comes first."""
    if until is None and span is None and count is None:
        raise UsageError("say when the snooze ends, with --until, --for or --count")
    end = None if until is None else utc(_time(until))
    seconds = None if span is None else _seconds(span)
    _decide(workspace, SnoozeGap, gap_id, "Snoozed", until=end, seconds=seconds, failures=count)


@_about_a_gap
@click.option("--release", metavar="R", help="The release with the fix. Older ones cannot reopen the gap.")
def resolve(workspace: Workspace, gap_id: str, release: str | None) -> None:
    """Mark a gap as fixed. New failures can confirm it again."""
    _decide(workspace, ResolveGap, gap_id, "Resolved", release=release)


@_about_a_gap
def reopen(workspace: Workspace, gap_id: str) -> None:
    """Undo a dismissal, a snooze or a resolution."""
    _decide(workspace, ReopenGap, gap_id, "Reopened")


@_about_a_gap
@click.argument("title")
def rename(workspace: Workspace, gap_id: str, title: str) -> None:
    """Give a gap a title of your own."""
    if not title.strip():
        raise UsageError("a title cannot be empty")
    _decide(workspace, RenameGap, gap_id, "Renamed", title=title)


@_about_a_gap
def restore_title(workspace: Workspace, gap_id: str) -> None:
    """Undo a renaming: go back to the detected title."""
    _decide(workspace, RestoreTitle, gap_id, "Restored the title of")


@_about_a_gap
@click.argument("other_ids", metavar="OTHER...", nargs=-1, required=True)
def merge(workspace: Workspace, gap_id: str, other_ids: tuple[str, ...]) -> None:
    """Make one gap of several. If any is confirmed, so is the whole. Every id leads to it."""
    with workspace.reading() as reader:
        first, *others = ids = dict.fromkeys(reader.gap(each).id for each in (gap_id, *other_ids))
        commands = [gap_command(reader, MergeGaps, first, other_id=each) for each in others]
    if not others:
        raise OpenworldError(f"these are one gap already: {short(first)}")

    def done() -> str:
        with workspace.reading() as reader:
            whole = reader.gap(first)
        return (
            f"Merged {', '.join(map(short, ids))} into gap {short(whole.id)}, which is {status_name(whole)}."
        )

    submit(workspace, commands, done)
    workspace.suggest("See the result", "gaps", "show", short(first))


@_about_a_gap
@click.argument("outcome_ids", metavar="[OUTCOME]...", nargs=-1)
def split(workspace: Workspace, gap_id: str, outcome_ids: tuple[str, ...]) -> None:
    """Move these outcomes of a topic, and their like, to a new gap. With none, halve it by meaning."""
    _decide(workspace, SplitGap, gap_id, "Split", outcome_ids=outcome_ids)
    workspace.suggest("See both parts", "gaps", "list", "--all")


@_about_a_gap
@click.argument("solution_id", metavar="SOLUTION")
@click.option("--instructions", metavar="TEXT", help="For a manual learning: what the agent should do.")
def apply(workspace: Workspace, gap_id: str, solution_id: str, instructions: str | None) -> None:
    """Apply a solution: the agent is told, and the gap shows the effect."""
    if instructions is not None and not 0 < len(instructions.strip()) <= MAX_INSTRUCTIONS:
        raise UsageError(f"--instructions must have 1 to {MAX_INSTRUCTIONS:,} characters")
    solution = _decide(
        workspace, ApplySolution, gap_id, "Applied to", solution_id=solution_id, instructions=instructions
    )
    action = solution and solution.action
    if isinstance(action, CreateManualLearning) and not (instructions or action.instructions or action.when):
        note("This learning only asks the agent to take care. To say more, apply it with --instructions.")


@_about_a_gap
@click.argument("solution_id", metavar="SOLUTION")
def withdraw(workspace: Workspace, gap_id: str, solution_id: str) -> None:
    """Take back an applied solution. Its measured effect stays."""
    _decide(workspace, WithdrawSolution, gap_id, "Withdrew from", solution_id=solution_id)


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

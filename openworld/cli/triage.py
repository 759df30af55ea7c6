"""The commands by which a person decides about a gap, and `openworld forget`."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from openworld.cli import options
from openworld.cli.workspace import Triage, Workspace, group
from openworld.console import note, say
from openworld.flows.queries.fields import status_name
from openworld.flows.queries.formatting import clip, counted, short
from openworld.flows.queries.triage import gap_command
from openworld.flows.store import gap_name
from openworld.schemas import commands
from openworld.schemas.errors import BadRecordError, OpenworldError, UsageError
from openworld.schemas.solution import CreateManualLearning, Solution
from openworld.schemas.time import DAY, HOUR, Seconds, utc

_DURATION = re.compile(r"(\d{1,5}(?:\.\d+)?) ?([mhdw])", re.IGNORECASE)
_UNITS = {"m": 60.0, "h": HOUR, "d": DAY, "w": 7 * DAY}
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

gaps = group("gaps", "Look at what keeps failing, and triage it.")  # the module `gaps` adds those that read


def _about_a_gap(function: Callable[..., None]) -> None:
    """Make a command of `openworld gaps`, whose first argument is the gap."""
    gaps.command(cls=Triage)(click.argument("gap_id", metavar="ID")(function))


def _decide(workspace: Workspace, kind: Any, gap_id: str, done: str, **fields: Any) -> Solution | None:
    """Report what was done after the words `done`, and return the solution that it was about, if any."""
    gap, command = workspace.reader.gap(gap_id), gap_command(workspace.reader, kind, gap_id, **fields)
    solution = {each.id: each for each in gap.solutions}.get(getattr(command, "solution_id", ""))
    title = gap.detected_title if kind is commands.RestoreTitle else getattr(command, "title", None)
    subject = solution.description if solution else title or gap_name(gap)
    say(workspace.submit([command], f"{done} gap {short(gap.id)}: {subject}"))
    return solution


def _time(text: str) -> datetime:
    from openworld.flows.formats.times import parse_time

    try:
        time = parse_time(text, now=math.inf)
    except BadRecordError as error:
        raise UsageError(f"--until: {error}") from None
    if time is None or time >= _LATEST:
        raise UsageError("--until is empty" if time is None else "--until must lie before the year 9999")
    return utc(time)


def _seconds(text: str) -> Seconds:
    match = _DURATION.fullmatch(text.strip())
    if match is None or not float(match[1]):
        raise UsageError(f"--for {text!r} is not a span of time such as 90m, 12h, 7d or 2w")
    return float(match[1]) * _UNITS[match[2].lower()]


@_about_a_gap
def dismiss(workspace: Workspace, gap_id: str) -> None:
    """Silence a gap. It keeps counting, and returns once if it grows tenfold."""
    _decide(workspace, commands.DismissGap, gap_id, "Dismissed")


@_about_a_gap
@click.option("--until", metavar="TIME", type=_time, help="Until this time, such as 2026-03-09T08:00Z.")
@click.option("--for", "seconds", metavar="SPAN", type=_seconds, help="For so long, such as 90m, 12h or 7d.")
@click.option(
    "--count", "failures", type=click.IntRange(1, 10**9), metavar="N", help="Until N more failures."
)
def snooze(workspace: Workspace, gap_id: str, **ends: object) -> None:
    """Silence a gap until a time or a count, whichever comes first."""
    if not any(ends.values()):
        raise UsageError("say when the snooze ends, with --until, --for or --count")
    _decide(workspace, commands.SnoozeGap, gap_id, "Snoozed", **ends)


@_about_a_gap
@click.option("--release", metavar="R", help="The release with the fix. Older ones cannot reopen the gap.")
def resolve(workspace: Workspace, gap_id: str, release: str | None) -> None:
    """Mark a gap as fixed. New failures can confirm it again."""
    _decide(workspace, commands.ResolveGap, gap_id, "Resolved", release=release)


@_about_a_gap
def reopen(workspace: Workspace, gap_id: str) -> None:
    """Undo a dismissal, a snooze or a resolution."""
    _decide(workspace, commands.ReopenGap, gap_id, "Reopened")


@_about_a_gap
@click.argument("title", type=options.not_blank)
def rename(workspace: Workspace, gap_id: str, title: str) -> None:
    """Give a gap a title of your own."""
    _decide(workspace, commands.RenameGap, gap_id, "Renamed", title=title)


@_about_a_gap
def restore_title(workspace: Workspace, gap_id: str) -> None:
    """Undo a renaming: go back to the detected title."""
    _decide(workspace, commands.RestoreTitle, gap_id, "Restored the title of")


@_about_a_gap
@click.argument("other_ids", metavar="OTHER...", nargs=-1, required=True)
def merge(workspace: Workspace, gap_id: str, other_ids: tuple[str, ...]) -> None:
    """Make one gap of several. If any is confirmed, so is the whole. Every id leads to it."""
    first, *others = ids = dict.fromkeys(workspace.reader.gap(each).id for each in (gap_id, *other_ids))
    if not others:
        raise OpenworldError(f"these are one gap already: {short(first)}")

    def done() -> str:
        whole, parts = workspace.reader.gap(first), ", ".join(map(short, ids))
        return f"Merged {parts} into gap {short(whole.id)}, which is {status_name(whole)}."

    merges = [gap_command(workspace.reader, commands.MergeGaps, first, other_id=each) for each in others]
    say(workspace.submit(merges, done))
    workspace.suggest("See the result", "gaps", "show", short(first))


@_about_a_gap
@click.argument("outcome_ids", metavar="[OUTCOME]...", nargs=-1)
def split(workspace: Workspace, gap_id: str, outcome_ids: tuple[str, ...]) -> None:
    """Move these outcomes of a topic, and their like, to a new gap. With none, halve it by meaning."""
    _decide(workspace, commands.SplitGap, gap_id, "Split", outcome_ids=outcome_ids)
    workspace.suggest("See both parts", "gaps", "list", "--all")


@_about_a_gap
@click.argument("solution_id", metavar="SOLUTION")
@click.option("--instructions", metavar="TEXT", help="For a manual learning: what the agent should do.")
def apply(workspace: Workspace, gap_id: str, solution_id: str, instructions: str | None) -> None:
    """Apply a solution: the agent is told, and the gap shows the effect."""
    if instructions is not None and not 0 < len(instructions.strip()) <= commands.MAX_INSTRUCTIONS:
        raise UsageError(f"--instructions must have 1 to {commands.MAX_INSTRUCTIONS:,} characters")
    fields = {"solution_id": solution_id, "instructions": instructions}
    solution = _decide(workspace, commands.ApplySolution, gap_id, "Applied to", **fields)
    action = solution and solution.action
    if isinstance(action, CreateManualLearning) and not (instructions or action.instructions or action.when):
        note("This learning only asks the agent to take care. To say more, apply it with --instructions.")


@_about_a_gap
@click.argument("solution_id", metavar="SOLUTION")
def withdraw(workspace: Workspace, gap_id: str, solution_id: str) -> None:
    """Take back an applied solution. Its measured effect stays."""
    _decide(workspace, commands.WithdrawSolution, gap_id, "Withdrew from", solution_id=solution_id)


@click.command(cls=Triage)
@click.option(
    "--user", metavar="ID", type=options.not_blank, required=True, multiple=True, help="The records' user_id."
)
def forget(workspace: Workspace, user: tuple[str, ...]) -> None:
    """Remove a user's text and vectors from the store and the state, in every context.

    This cannot be undone. Your sources, event files, exports and backups are not changed.
    Repeat --user for several users.
    """
    from openworld.flows.privacy.forget import start_forgetting

    for user_id in dict.fromkeys(user):
        started = start_forgetting(workspace.store, user_id, workspace.config.privacy)
        say(workspace.submit(started.commands, _forgotten(user_id, started.outcomes, started.rejects)))
        workspace.finish_forgetting(started.digests)
        if workspace.job_is_running():
            note("A job is running. Deleted bytes may stay in the state folder's files until it stops.")


def _forgotten(user_id: str, outcomes: int, rejects: int) -> str:
    if not (outcomes or rejects):
        return f"No stored outcome belongs to the user {clip(user_id)}. Check the id, and its letter case."
    removed = counted(outcomes, "outcome") + (f" and {counted(rejects, 'reject')}" if rejects else "")
    return f"Forgot the user {clip(user_id)}: removed {removed}."

"""`openworld history`: the timeline of gap and feedback events."""

from collections.abc import Iterable, Sequence
from typing import Any

import click
import msgspec

from openworld.cli import output
from openworld.cli.output import column, counted, moment, percent
from openworld.cli.workspace import Workspace, json_option, limit_option, pass_workspace
from openworld.flows.common.gap_names import gap_name
from openworld.schemas.commands import LoggedCommand
from openworld.schemas.events import (
    Event,
    GapStatusChanged,
    SolutionApplied,
    SolutionsGenerated,
    SolutionWithdrawn,
    StrategyFeedback,
    Stream,
)
from openworld.schemas.gap import Status
from openworld.schemas.time import HOUR

STREAMS = (Stream.GAPS, Stream.FEEDBACK)
_LOGGED_APART = (
    "context_hash",
    "number",
    "actor",
    "reason",
    "requested_at",
    "last_command",
    "other_last_command",
)


@click.command()
@click.option("--gap", "gap_id", metavar="ID", help="Only this gap's events.")
@click.option("--triage", is_flag=True, help="List people's commands instead: who, when and why.")
@limit_option(50)
@json_option
@pass_workspace
def history(workspace: Workspace, gap_id: str | None, triage: bool, limit: int | None, as_json: bool) -> None:
    """List the latest gap and feedback events, oldest first."""
    with workspace.reading() as reader:
        gap = None if gap_id is None else reader.gap(gap_id)
        if triage:
            log = reader.triage_log(gap)[-(limit or 0) :]
            output.print_json(log) if as_json else show_log(log)
            return
        events = reader.latest_events(STREAMS, gap=gap, limit=limit)
    if as_json:
        output.print_json(events)
    elif not events:
        output.say("No gap or feedback events yet.")
        workspace.suggest("See what has been read", "status")
    else:
        output.show_table([column("Time"), column("About"), column("Event", "prose")], _rows(events))
        if len(events) == limit:
            output.note(f"These are the latest {limit:,}. For earlier ones, raise --limit.")


def show_log(log: Sequence[LoggedCommand]) -> None:
    if not log:
        output.say("Nobody has triaged anything yet.")
        return
    output.show_table([column("Time"), column("By"), column("Command", "prose")], map(_log_row, log))


def _log_row(entry: LoggedCommand) -> tuple[str, str, str]:
    command, receipt = entry.command, entry.receipt
    fields = msgspec.to_builtins(command)
    kind = fields.pop("kind").replace("_", " ")
    given = (_argument(name, value) for name, value in fields.items() if value and name not in _LOGGED_APART)
    fate = "still queued" if receipt is None else receipt.error and f"refused: {receipt.error}"
    parts = [
        f"{kind}: {', '.join(given)}".removesuffix(": "),
        command.reason and f"why: {command.reason}",
        fate,
        receipt.backdated_to and f"in effect from {moment(receipt.backdated_to)}" if receipt else None,
    ]
    when = moment(command.requested_at) if command.requested_at else ""
    return when, command.actor or "", "; ".join(part for part in parts if part)


def _argument(name: str, value: Any) -> str:
    if name == "seconds":
        return f"for {value / HOUR:,g} h"
    return f"{name.removesuffix('_id').replace('_', ' ')} {value}"


def _change(event: GapStatusChanged) -> str:
    if event.merged_id:
        return f"{event.new_status}, on absorbing gap {output.short(event.merged_id)}"
    if event.split_from:
        return f"{event.new_status}, on being split from gap {output.short(event.split_from)}"
    if event.reopened:
        return "reopened by a person"
    if event.new_status is Status.CONFIRMED:
        regressed = event.regressed and event.old_status not in (Status.DISMISSED, Status.MONITORING)
        return f"{'regressed' if regressed else 'confirmed'} ({event.severity})"
    return event.new_status


def describe(event: Event) -> str:
    match event:
        case GapStatusChanged():
            return f"{_change(event)}: {gap_name(event)}"
        case SolutionsGenerated():
            return f"{counted(len(event.solutions), 'solution')} suggested"
        case SolutionApplied():
            return f"applied: {event.solution.description}"
        case SolutionWithdrawn():
            return f"withdrawn: {event.solution.description}"
        case StrategyFeedback(exploration_bonus=float(bonus)):
            return f"agent asked to explore on {percent(bonus)} of such requests"
        case StrategyFeedback(confidence_change=float(change)):
            return f"confidence in {event.learning_category or 'such'} learnings: {change:+.0%}"
        case StrategyFeedback():
            return event.reason
        case _:
            raise ValueError(f"{type(event).__name__} is not part of the history")


def _rows(events: Iterable[Event]) -> Iterable[tuple[str, str, str]]:
    for event in events:
        gap_id, cluster_id = getattr(event, "gap_id", None), getattr(event, "cluster_id", None)
        about = f"gap {output.short(gap_id)}" if gap_id else f"cluster {output.short(cluster_id or '')}"
        yield moment(event.time), about, describe(event)

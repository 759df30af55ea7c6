"""`openworld history`: the timeline of gap and feedback events."""

from collections.abc import Sequence
from typing import Any

import click
import msgspec

from openworld.cli import output
from openworld.cli.workspace import Workspace, json_option, limit_option, pass_workspace
from openworld.flows.queries.formatting import clip, counted, moment, short
from openworld.flows.store import gap_name
from openworld.flows.store.read.names import Names
from openworld.flows.store.read.outcomes import Key
from openworld.operators.text.shares import percent
from openworld.schemas.commands import GapCommand, LoggedCommand, ScoreOutcome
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
_REQUEST_CHARACTERS = 80
_LOGGED_APART = {*GapCommand.__struct_fields__, "other_last_command"} - {"gap_id"}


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
            output.print_json(log) if as_json else show_log(log, reader.names.of([e.command for e in log]))
            return
        events = reader.latest_events(STREAMS, gap=gap, limit=limit)
        names, (_, timed) = reader.names.of(events), reader.finder.latest_arrival()
    if as_json:
        output.print_json(events)
    elif not events:
        output.say("No gap or feedback events yet.")
        workspace.suggest("See what has been read", "status")
    else:
        output.show_table(_event_row(event, names, timed=timed) for event in events)
        if len(events) == limit:
            output.note(f"These are the latest {limit:,}. For earlier ones, raise --limit.")


def show_log(log: Sequence[LoggedCommand], names: Names) -> None:
    if not log:
        output.say("Nobody has triaged anything yet.")
        return
    output.show_table(_log_row(each, names.as_seen(each.command)) for each in log)


def _log_row(entry: LoggedCommand, names: Names) -> dict[str, str]:
    command, receipt = entry.command, entry.receipt
    fields = msgspec.to_builtins(command)
    kind = fields.pop("kind").replace("_", " ")
    given = (
        _argument(name, value, names) for name, value in fields.items() if value and name not in _LOGGED_APART
    )
    former = names.former_titles.get(command.number)
    fate = "still queued" if receipt is None else receipt.error and f"refused: {receipt.error}"
    parts = [
        _scored(command, names)
        if isinstance(command, ScoreOutcome)
        else f"{kind}: {', '.join(given)}".removesuffix(": "),
        former and f"it was “{former}”",
        command.reason and f"why: {command.reason}",
        fate,
        receipt.backdated_to and f"in effect from {moment(receipt.backdated_to)}" if receipt else None,
    ]
    when = moment(command.requested_at) if command.requested_at else ""
    return {"Time": when, "By": command.actor or "", "Command": "; ".join(part for part in parts if part)}


def _scored(command: ScoreOutcome, names: Names) -> str:
    verdict = {True: "succeeded", False: "failed", None: "verdict undone"}[command.success]
    request = names.outcomes.get(command.number)
    quoted = f" (“{clip(request, _REQUEST_CHARACTERS)}”)" if request else ""
    return f"score outcome {Key(command.context_hash, command.outcome_number)}{quoted}: {verdict}"


def _argument(name: str, value: Any, names: Names) -> str:
    if name == "seconds":
        return f"for {value / HOUR:,g} h"
    noun = name.removesuffix("_id").replace("_", " ")
    if name == "solution_id" and value in names.solutions:
        return f"{noun} “{names.solutions[value]}”"
    if name in ("gap_id", "other_id", "cluster_id"):
        return f"{noun} {_named(value, names)}"
    return f"{noun} {value}"


def _named(id_: str, names: Names) -> str:
    """A gap or a cluster: its id, and its title or one of its requests."""
    if id_ in names.clusters:
        request = names.clusters[id_].text
        text = request and f"“{clip(request, _REQUEST_CHARACTERS)}”"
    else:
        text = names.gaps[id_].text
    return f"{short(id_)} {text}" if text else short(id_)


def _change(event: GapStatusChanged, names: Names) -> str:
    if event.merged_id:
        return f"{event.new_status}, on absorbing gap {_named(event.merged_id, names)}"
    if event.split_from:
        return f"{event.new_status}, on being split from gap {_named(event.split_from, names)}"
    if event.reopened:
        return "reopened by a person"
    if event.new_status is Status.CONFIRMED:
        regressed = event.regressed and event.old_status not in (Status.DISMISSED, Status.MONITORING)
        return f"{'regressed' if regressed else 'confirmed'} ({event.severity})"
    return event.new_status


def describe(event: Event, names: Names) -> str:
    match event:
        case GapStatusChanged():
            return f"{_change(event, names)}: {gap_name(event)}"
        case SolutionsGenerated(solutions=()):
            return "no solution to suggest"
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


def _event_row(event: Event, names: Names, *, timed: bool) -> dict[str, str]:
    gap_id, cluster_id = getattr(event, "gap_id", None), getattr(event, "cluster_id", None)
    about = f"gap {short(gap_id)}" if gap_id else f"cluster {short(cluster_id or '')}"
    name = names.gaps[gap_id] if gap_id else names.clusters.get(cluster_id or "")
    told = describe(event, names)
    if name and name.text and not isinstance(event, GapStatusChanged):
        told += f" ({clip(name.text, _REQUEST_CHARACTERS)})"
    return {"Time": moment(event.time) if timed else "-", "About": about, "Event": told}

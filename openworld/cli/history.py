"""`openworld history`: the timeline of gap and feedback events, and the log of people's commands."""

from collections.abc import Sequence
from typing import Any

import click
import msgspec

from openworld.cli import options
from openworld.cli.tables import show_fields, show_table
from openworld.cli.workspace import Query, Result, Workspace
from openworld.console import heading, note_if_cut, say
from openworld.flows.queries.formatting import clip, counted, moment, short
from openworld.flows.store import Key, Reader, gap_name
from openworld.flows.store.read.names import Names
from openworld.operators.text.shares import percent
from openworld.schemas import events
from openworld.schemas.commands import GapCommand, LoggedCommand, ScoreOutcome
from openworld.schemas.gap import Gap, Status
from openworld.schemas.time import HOUR, utc

_STREAMS = (events.Stream.GAPS, events.Stream.FEEDBACK)
_LATEST_SHOWN = 8  # on a gap's page
_REQUEST_CHARACTERS = 80
_LOGGED_APART = {*GapCommand.__struct_fields__, "other_last_command"} - {"gap_id"}


@click.command(cls=Query)
@click.option("--gap", "gap_id", metavar="ID", help="Only this gap's events.")
@click.option("--triage", is_flag=True, help="List people's commands instead: who, when and why.")
@options.limit(50)
def history(workspace: Workspace, gap_id: str | None, triage: bool, limit: int) -> Result:
    """List the latest gap and feedback events, oldest first."""
    reader = workspace.reader
    gap = None if gap_id is None else reader.gap(gap_id)
    if triage:
        log = reader.triage_log(gap)[-limit:]
        yield log
        _show_log(reader, log)
        return
    found = reader.latest_events(_STREAMS, gap=gap, limit=limit)
    yield found
    if not found:
        say("No gap or feedback events yet.")
        workspace.suggest("See what has been read", "status")
        return
    names, (_, timed) = reader.names.of(found), reader.finder.latest_arrival()
    show_table(_event_row(event, names, timed=timed) for event in found)
    if len(found) == limit:
        note_if_cut("latest", len(found), None)


def show_latest(reader: Reader, gap: Gap) -> None:
    if found := reader.latest_events(_STREAMS, gap=gap, limit=_LATEST_SHOWN):
        names, (_, timed) = reader.names.of(found), reader.finder.latest_arrival()
        heading("History")
        show_fields((moment(each.time) if timed else "-", _describe(each, names)) for each in found)
    if log := reader.triage_log(gap)[-_LATEST_SHOWN:]:
        heading("Triage")
        _show_log(reader, log)


def _show_log(reader: Reader, log: Sequence[LoggedCommand]) -> None:
    if log:
        names = reader.names.of([each.command for each in log])
        show_table(_log_row(each, names.as_seen(each.command)) for each in log)
    else:
        say("Nobody has triaged anything yet.")


def _log_row(entry: LoggedCommand, names: Names) -> dict[str, str]:
    command, receipt = entry.command, entry.receipt
    fields = {k: v for k, v in msgspec.to_builtins(command).items() if v and k not in _LOGGED_APART}
    kind = fields.pop("kind").replace("_", " ")
    given = ", ".join(_argument(name, value, names) for name, value in fields.items())
    former = names.former_titles.get(command.number)
    parts = [
        _scored(command, names)
        if isinstance(command, ScoreOutcome)
        else f"{kind}: {given}".removesuffix(": "),
        former and f"it was “{former}”",
        command.reason and f"why: {command.reason}",
        "still queued" if receipt is None else receipt.error and f"refused: {receipt.error}",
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
    if name == "until" and not isinstance(value, str):  # of forgetting, in seconds
        return f"until {moment(utc(value))}"
    noun = name.removesuffix("_id").replace("_", " ")
    if name == "solution_id" and value in names.solutions:
        return f"{noun} “{names.solutions[value]}”"
    return f"{noun} {_named(value, names) if name in ('gap_id', 'other_id', 'cluster_id') else value}"


def _named(id_: str, names: Names) -> str:
    """A gap or a cluster: its id, and its title or one of its requests."""
    if id_ in names.clusters:
        request = names.clusters[id_].text
        text = request and f"“{clip(request, _REQUEST_CHARACTERS)}”"
    else:
        text = names.gaps[id_].text
    return f"{short(id_)} {text}" if text else short(id_)


def _change(event: events.GapStatusChanged, names: Names) -> str:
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


def _describe(event: events.Event, names: Names) -> str:
    match event:
        case events.GapStatusChanged():
            return f"{_change(event, names)}: {gap_name(event)}"
        case events.SolutionsGenerated(solutions=solutions):
            return (
                f"{counted(len(solutions), 'solution')} suggested" if solutions else "no solution to suggest"
            )
        case events.SolutionApplied():
            return f"applied: {event.solution.description}"
        case events.SolutionWithdrawn():
            return f"withdrawn: {event.solution.description}"
        case events.StrategyFeedback(exploration_bonus=float(bonus)):
            return f"agent asked to explore on {percent(bonus)} of such requests"
        case events.StrategyFeedback(confidence_change=float(change)):
            return f"confidence in {event.learning_category or 'such'} learnings: {change:+.0%}"
        case events.StrategyFeedback():
            return event.reason
    raise ValueError(f"{type(event).__name__} is not part of the history")


def _event_row(event: events.Event, names: Names, *, timed: bool) -> dict[str, str]:
    gap_id, cluster_id = getattr(event, "gap_id", None), getattr(event, "cluster_id", None)
    about = f"gap {short(gap_id)}" if gap_id else f"cluster {short(cluster_id or '')}"
    name = names.gaps[gap_id] if gap_id else names.clusters.get(cluster_id or "")
    told = _describe(event, names)
    if name and name.text and not isinstance(event, events.GapStatusChanged):
        told += f" ({clip(name.text, _REQUEST_CHARACTERS)})"
    return {"Time": moment(event.time) if timed else "-", "About": about, "Event": told}

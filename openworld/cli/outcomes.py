"""`openworld outcomes`: find a run, read it, and judge it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from openworld.cli import output
from openworld.cli.state_options import workspace_options
from openworld.cli.triage import signed, submit
from openworld.cli.workspace import Workspace, context_option, json_option, limit_option, pass_workspace
from openworld.flows.queries.fields import run_facts, run_transcript, verdict_name
from openworld.flows.queries.formatting import clip, moment, short
from openworld.flows.queries.outcomes import FILTERS, WholeRun, find_outcomes, scoring, whole_run
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.store.read.pages import Slice
from openworld.schemas.errors import UsageError

_ALL = 2**62
_LISTED = 20  # of the review's queue with no --limit, also as JSON: to list a run is to draw it


def _time(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("give a date or a time such as 2026-03-02 or 2026-03-02T14:30Z") from None


def _filter_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, (kind, text) in reversed(FILTERS.items()):
        forms: dict[type, dict[str, Any]] = {
            bool: {"is_flag": True},
            str: {"metavar": name.rpartition("_")[2].upper()},
            datetime: {"metavar": "TIME", "callback": _time},
        }
        form = forms.get(kind) or {"type": click.Choice(kind, case_sensitive=False)}
        function = click.option(f"--{name.replace('_', '-')}", help=text, **form)(function)
    return function


@click.group()
@workspace_options
def outcomes() -> None:
    """Find a run, read it, and give it a verdict."""


@outcomes.command("list")
@_filter_options
@context_option
@click.option("--id", "ids", metavar="ID", multiple=True, help="With this id. May be repeated.")
@click.option("--search", "words", metavar="WORDS", help="With these words in a request or error.")
@click.option("--to-review", is_flag=True, help="The next runs to judge, in order. Takes no filter.")
@limit_option(20)
@json_option
@pass_workspace
def list_(workspace: Workspace, to_review: bool, limit: int | None, as_json: bool, **filters: Any) -> None:
    """List outcomes, latest first. Every filter that you give must hold."""
    if to_review:
        if any(filters.values()):
            raise UsageError("--to-review takes no filter, since it must draw from all runs")
        _list_queue(workspace, limit or _LISTED, as_json)
        return
    filters["context_hash"] = workspace.context_hash(filters.pop("context") or None)
    with workspace.store() as store:
        if filters["release"]:
            with store.reading() as reader:
                reader.releases.check(filters["release"])
        page = find_outcomes(
            store, workspace.config, Slice(limit or _ALL), with_probability=as_json, **filters
        )
    if as_json:
        output.print_json(page.items)
    elif page.items:
        output.show_table(map(outcome_row, page.items))
        if page.next_offset:
            of = f" of {page.total:,}" if page.total else ""
            output.note(f"These are the latest {len(page.items):,}{of}. For more, raise --limit.")
        workspace.suggest("Read one", "outcomes", "show", str(page.items[0].key))
    else:
        output.say("No stored outcome matches.")


def _list_queue(workspace: Workspace, limit: int, as_json: bool) -> None:
    from openworld.flows.queries.review import runs_to_review

    with workspace.store() as store:
        runs = runs_to_review(store, workspace.config, limit)
    if as_json:
        with workspace.reading() as reader:
            output.print_json(list(reader.probabilities.added_to(runs)))
    elif runs:
        output.show_table(map(outcome_row, runs))
        workspace.suggest("Judge them", "review")
    else:
        output.say("No recent run is waiting for a verdict.")


def outcome_row(run: StoredOutcome) -> dict[str, output.Cell]:
    request = output.text(clip(run.text, 100))
    for detail in filter(None, (run.error, run.gap_id and f"gap {short(run.gap_id)}")):
        request.append("\n").append(output.text(clip(detail, 100), "dim"))
    time = moment(run.time) if run.timed else "-"
    return {"Id": run.id[:20], "Time": time, "Verdict": verdict_name(run), "Request": request}


def show_transcript(run: WholeRun) -> None:
    output.show_fields((label, output.lines(text)) for label, text in run_transcript(run, str))


@outcomes.command()
@click.argument("name", metavar="ID")
@json_option
@pass_workspace
def show(workspace: Workspace, name: str, as_json: bool) -> None:
    """Show a run as it happened, and why it has its verdict."""
    with workspace.reading() as reader:
        run = whole_run(reader, name)
    if as_json:
        output.print_json(run)
        return
    output.show_fields(run_facts(run, str))
    output.heading("What happened")
    show_transcript(run)
    if run.session_id:
        output.note("")
        workspace.suggest("Its session", "outcomes", "list", f"--session={run.session_id}")


@outcomes.command()
@click.argument("name", metavar="ID")
@click.option("--success", "--succeeded", "success", is_flag=True, help="It went well.")
@click.option("--failure", "--failed", "failure", is_flag=True, help="It failed.")
@click.option("--undo", is_flag=True, help="Take back the verdict that this command gave.")
@signed
@pass_workspace
def score(workspace: Workspace, name: str, success: bool, failure: bool, undo: bool) -> None:
    """Give a run a verdict. It outranks the log's, and any score that comes later."""
    if success + failure + undo != 1:
        raise UsageError("give one of --success, --failure and --undo")
    with workspace.reading() as reader:
        run = reader.finder.one(name)
        command = scoring(reader, run, None if undo else success)

    def done() -> str:
        with workspace.reading() as reader:
            return f"Outcome {run.id} now counts as {verdict_name(reader.finder.one(str(run.key)))}."

    submit(workspace, [command], done)

"""`openworld outcomes`: find a run, read it, and judge it."""

from datetime import datetime
from typing import Any

import click

from openworld.cli import output
from openworld.cli.outcome_views import show_outcomes, show_whole_run
from openworld.cli.review import list_queue
from openworld.cli.triage import signed, submit
from openworld.cli.workspace import Workspace, json_option, limit_option, pass_workspace, workspace_options
from openworld.flows.queries.outcomes import SIGNALS, as_stored, scoring, verdict_name, whole_run
from openworld.flows.store import expand_id
from openworld.flows.store.read.finding import OutcomeFilter, Standing
from openworld.flows.store.read.pages import Slice
from openworld.schemas.errors import UsageError
from openworld.schemas.signals import VerdictSource

_ALL = 2**62


def _time(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("give a date or a time such as 2026-03-02 or 2026-03-02T14:30Z") from None


@click.group()
@workspace_options
def outcomes() -> None:
    """Find a run, read it, and give it a verdict."""


@outcomes.command("list")
@click.option("--gap", metavar="ID", help="In this gap, whatever their verdict.")
@click.option("--cluster", metavar="ID", help="In this cluster.")
@click.option("--unexplained", is_flag=True, help="Failures that no gap holds.")
@click.option("--session", metavar="S", help="Of this session.")
@click.option("--user", metavar="U", help="Of this user.")
@click.option("--context", metavar="HASH", help="Of this context.")
@click.option("--id", "ids", metavar="ID", multiple=True, help="With this id. May be repeated.")
@click.option("--release", metavar="NAME", help="Of this release.")
@click.option("--tool", metavar="NAME", help="That called this tool.")
@click.option("--failed-tool", metavar="NAME", help="In which this tool gave an error.")
@click.option("--attribute", metavar="KEY=VALUE", help="With this attribute, strategy=NAME or learning=ID.")
@click.option("--error", metavar="TEXT", help="That met this error, whatever its ids and numbers.")
@click.option("--verdict", type=click.Choice(Standing, case_sensitive=False), help="With this verdict.")
@click.option("--source", type=click.Choice(VerdictSource, case_sensitive=False), help="Of the verdict.")
@click.option("--signal", type=click.Choice(SIGNALS), metavar="NAME", help="Such as refused or looped.")
@click.option("--since", metavar="TIME", callback=_time, help="From this time. No zone means UTC.")
@click.option("--until", metavar="TIME", callback=_time, help="Before this time.")
@click.option(
    "--search", "words", metavar="WORDS", default="", help="With these words in a request or error."
)
@click.option("--to-review", is_flag=True, help="The next runs to judge, in order. Takes no filter.")
@limit_option(20)
@json_option
@pass_workspace
def list_(
    workspace: Workspace,
    session: str | None,
    user: str | None,
    context: str | None,
    to_review: bool,
    limit: int | None,
    as_json: bool,
    **parts: Any,
) -> None:
    """List outcomes, latest first. Every filter that you give must hold."""
    if to_review:
        if any((session, user, context, *parts.values())):
            raise UsageError("--to-review takes no filter, since it must draw from all runs")
        list_queue(workspace, limit, as_json)
        return
    with workspace.store() as store:
        with store.reading() as reader:
            hashes = [each.context_hash for each in reader.contexts()]
        wanted = OutcomeFilter(
            context_hash=context and expand_id("context", context, hashes),
            sessions=[session] if session else [],
            users=[user] if user else [],
            **parts,
        )
        wanted = as_stored(wanted, store, workspace.config)
        with store.reading_pages() as reader:
            if wanted.release:
                reader.releases.check(wanted.release)
            page = reader.finder.page(wanted, Slice(limit or _ALL))
            rows = list(reader.probabilities.added_to(page.items)) if as_json else []
    if as_json:
        output.print_json(rows)
    elif page.items:
        show_outcomes(page.items)
        if page.next_offset:
            of = f" of {page.total:,}" if page.total else ""
            output.note(f"These are the latest {len(page.items):,}{of}. For more, raise --limit.")
        workspace.suggest("Read one", "outcomes", "show", str(page.items[0].key))
    else:
        output.say("No stored outcome matches.")


@outcomes.command()
@click.argument("name", metavar="ID")
@json_option
@pass_workspace
def show(workspace: Workspace, name: str, as_json: bool) -> None:
    """Show a run as it happened, and why it has its verdict."""
    with workspace.store() as store, store.reading_pages() as reader:
        run = whole_run(reader, name)
    if as_json:
        output.print_json(run)
        return
    show_whole_run(run)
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
    with workspace.store() as store, store.reading_pages() as reader:
        run = reader.finder.one(name)
        command = scoring(reader, run, None if undo else success)

    def done() -> str:
        with workspace.reading() as reader:
            return f"Outcome {run.id} now counts as {verdict_name(reader.finder.one(str(run.key)))}."

    submit(workspace, [command], done)

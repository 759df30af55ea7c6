"""`openworld gaps`: what keeps failing, and what a person decides about it."""

import click

from openworld.cli import gap_triage, history, output
from openworld.cli.explained import explained_lines
from openworld.cli.gap_export import export_gap
from openworld.cli.gap_views import show_gap, show_gaps
from openworld.cli.output import short
from openworld.cli.status import gap_counts_line, say_what_is_unknown
from openworld.cli.workspace import (
    Workspace,
    json_option,
    limit_option,
    pass_workspace,
    search_option,
    workspace_options,
)
from openworld.flows.queries.brief import gap_brief
from openworld.flows.queries.example_runs import with_example_runs
from openworld.flows.store.gap_order import GapOrder
from openworld.flows.store.read.paged import GapFilter
from openworld.flows.store.read.pages import Slice
from openworld.flows.store.read.totals import Totals
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import Kind, Status

_EVENTS_SHOWN = 8


@click.group()
@workspace_options
def gaps() -> None:
    """Look at what keeps failing, and triage it."""


@gaps.command()
@json_option
@pass_workspace
def status(workspace: Workspace, as_json: bool) -> None:
    """Count the gaps by status, severity, category and kind."""
    with workspace.reading() as reader:
        summary = reader.gap_summary()
    if as_json:
        output.print_json(summary)
        return
    output.say(f"Gaps: {gap_counts_line(summary.by_status)}.")
    for name in ("severity", "category", "kind") if summary.by_status[Status.CONFIRMED] else ():
        output.heading(f"Confirmed, by {name}")
        output.show_fields(each for each in getattr(summary, f"confirmed_by_{name}").items() if each[1])


@gaps.command("list")
@click.option("--all", "every_status", is_flag=True, help="Add monitoring, dismissed and resolved gaps.")
@click.option(
    "--kind",
    "kinds",
    type=click.Choice([each.value for each in Kind]),
    multiple=True,
    help="Only gaps of this kind. May be repeated.",
)
@click.option("--release", metavar="NAME", help="Only gaps that hold an outcome of this release.")
@search_option
@click.option(
    "--sort",
    type=click.Choice([each.value for each in GapOrder]),
    default=GapOrder.WORST.value,
    help="By expected rate (the default), failures that a fix would save, last failure, or rate so far.",
)
@limit_option(100)
@json_option
@pass_workspace
def list_(
    workspace: Workspace,
    every_status: bool,
    kinds: tuple[str, ...],
    release: str | None,
    words: str,
    sort: str,
    limit: int | None,
    as_json: bool,
) -> None:
    """List the confirmed gaps, worst first."""
    statuses = [] if every_status else [Status.CONFIRMED]
    wanted = GapFilter(statuses, kinds=[Kind(each) for each in kinds], release=release, words=words)
    with workspace.store() as store, store.reading_pages() as reader:
        if release:
            reader.releases.check(release)
        counts, context_count = reader.gap_counts(), len(reader.contexts())
        total, totals = sum(counts.values()), Totals.read(reader)
        page = reader.gap_page(wanted, GapOrder(sort), Slice(min(limit or total, total)))
    found = page.items
    if as_json:
        output.print_json(found)
    elif found:
        show_gaps(found, GapOrder(sort), with_status=every_status, with_context=context_count > 1)
        if page.next_offset:
            which = "worst" if sort == GapOrder.WORST else "first"
            output.note(f"These are the {which} {len(found):,} of {page.total:,}. For more, raise --limit.")
        workspace.suggest("Evidence and solutions", "gaps", "show", short(found[0].id))
    elif total and (kinds or release or words):
        which = f" of kind {' or '.join(kinds)}" * bool(kinds) + f" in release {release}" * bool(release)
        which += " with these words" * bool(words)
        output.say(f"No {'' if every_status else 'confirmed '}gaps{which}.")
        workspace.suggest("See every gap", "gaps", "list", "--all")
    elif total:
        output.say("No confirmed gaps.")
        say_what_is_unknown(workspace, totals)
        workspace.suggest(f"See {total:,} with another status", "gaps", "list", "--all")
    else:
        output.say("No gaps have been found.")
        say_what_is_unknown(workspace, totals)
        workspace.suggest("See what is new", "novelty", "clusters")
    if not (as_json or kinds or release or words):
        for line in explained_lines(workspace):
            output.note(line)


@gaps.command()
@click.argument("gap_id", metavar="ID")
@click.option(
    "--format",
    "format_",
    type=click.Choice(["text", "markdown"], case_sensitive=False),
    default="text",
    help="Markdown is a brief for a ticket.  [default: text]",
)
@json_option
@pass_workspace
def show(workspace: Workspace, gap_id: str, format_: str, as_json: bool) -> None:
    """Explain a gap: its evidence and its solutions."""
    if as_json and format_ == "markdown":
        raise UsageError("choose --json or --format markdown, not both")
    with workspace.store() as store, store.reading_vectors() as reader:
        gap = with_example_runs(reader, reader.gap(gap_id))
        if as_json:
            output.print_json(gap)
            return
        if format_ == "markdown":
            output.print_utf8(gap_brief(gap))
            return
        events = reader.latest_events(history.STREAMS, gap=gap, limit=_EVENTS_SHOWN)
        log = reader.triage_log(gap)[-_EVENTS_SHOWN:]
        names = reader.names.of([*events, *(each.command for each in log)])
    if not gap.id.startswith(gap_id.strip().lower()):
        output.say(f"Gap {gap_id.strip()} was merged into gap {short(gap.id)}.")
    show_gap(gap, events, log, names, workspace.config)
    if waiting := [solution for solution in gap.solutions if solution.effect is None]:
        output.note("")
        workspace.suggest("Apply one", "gaps", "apply", short(gap.id), short(waiting[0].id))


for command in (*gap_triage.COMMANDS, export_gap):
    gaps.add_command(command)

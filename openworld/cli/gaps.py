"""`openworld gaps`: what keeps failing, and what a person decides about it."""

from collections import Counter

import click

from openworld.cli import gap_triage, history, output
from openworld.cli.gap_export import export_gap
from openworld.cli.gap_views import show_gap, show_gaps
from openworld.cli.output import short
from openworld.cli.status import gap_counts_line
from openworld.cli.workspace import Workspace, json_option, limit_option, pass_workspace, workspace_options
from openworld.flows.queries.example_runs import with_example_runs
from openworld.schemas.gap import Category, Severity, Status

_EVENTS_SHOWN = 8


@click.group()
@workspace_options
def gaps() -> None:
    """Look at what keeps failing, and triage it."""


@gaps.command()
@json_option
@pass_workspace
def status(workspace: Workspace, as_json: bool) -> None:
    """Count the gaps by status, severity and category."""
    with workspace.reading() as reader:
        counts, confirmed = reader.gap_counts(), reader.gaps(Status.CONFIRMED)
    severities = Counter(gap.severity for gap in confirmed)
    categories = Counter(gap.category for gap in confirmed)
    by_severity = {each: severities[each] for each in sorted(Severity, key=lambda each: -each.rank)}
    by_category = {each: categories[each] for each in Category}
    if as_json:
        output.print_json(
            {
                "gap_count": sum(counts.values()),
                "by_status": counts,
                "confirmed_by_severity": by_severity,
                "confirmed_by_category": by_category,
            }
        )
        return
    output.say(f"Gaps: {gap_counts_line(counts)}.")
    if confirmed:
        output.heading("Confirmed, by severity")
        output.show_fields((each, count) for each, count in by_severity.items() if count)
        output.heading("Confirmed, by category")
        output.show_fields((each, count) for each, count in by_category.items() if count)


@gaps.command("list")
@click.option("--all", "every_status", is_flag=True, help="Add monitoring, dismissed and resolved gaps.")
@limit_option(100)
@json_option
@pass_workspace
def list_(workspace: Workspace, every_status: bool, limit: int | None, as_json: bool) -> None:
    """List the confirmed gaps, worst first."""
    with workspace.reading() as reader:
        found = reader.gaps(None if every_status else Status.CONFIRMED)
        counts, context_count = reader.gap_counts(), len(reader.contexts())
    if as_json:
        output.print_json(found[:limit])
    elif found:
        show_gaps(found[:limit], with_status=every_status, with_context=context_count > 1)
        if limit and len(found) > limit:
            output.note(f"These are the worst {limit:,} of {len(found):,}. For more, raise --limit.")
        workspace.suggest("Evidence and solutions", "gaps", "show", short(found[0].id))
    elif total := sum(counts.values()):
        output.say("No confirmed gaps.")
        workspace.suggest(f"See {total:,} with another status", "gaps", "list", "--all")
    else:
        output.say("No gaps: no kind of request keeps failing.")
        workspace.suggest("See what is new", "novelty", "clusters")


@gaps.command()
@click.argument("gap_id", metavar="ID")
@json_option
@pass_workspace
def show(workspace: Workspace, gap_id: str, as_json: bool) -> None:
    """Explain a gap: its evidence and its solutions."""
    with workspace.store() as store, store.reading_vectors() as reader:
        gap = with_example_runs(reader, reader.gap(gap_id))
        if as_json:
            output.print_json(gap)
            return
        events = reader.latest_events(history.STREAMS, gap=gap, limit=_EVENTS_SHOWN)
        log = reader.triage_log(gap)[-_EVENTS_SHOWN:]
    show_gap(gap, events, log, workspace.config)
    if waiting := [solution for solution in gap.solutions if solution.applied_at is None]:
        output.note("")
        workspace.suggest("Apply one", "gaps", "apply", short(gap.id), short(waiting[0].id))


for command in (*gap_triage.COMMANDS, export_gap):
    gaps.add_command(command)

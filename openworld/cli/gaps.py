"""`openworld gaps`: what keeps failing, and what a person decides about it."""

from collections import Counter

import click
import msgspec

from openworld.cli import gap_triage, history, output
from openworld.cli.output import Cell
from openworld.cli.state_options import workspace_options
from openworld.cli.status import explained_lines, gap_counts_line, say_what_is_unknown
from openworld.cli.workspace import Workspace, json_option, limit_option, pass_workspace, search_option
from openworld.flows.queries.fields import status_name
from openworld.flows.queries.formatting import context_label, counted, moment, short
from openworld.flows.store import GapFilter, GapOrder, gap_name
from openworld.flows.store.read.pages import Slice
from openworld.flows.store.read.totals import Totals
from openworld.operators.text.shares import percent
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import BaselineSource, Gap, Kind, Status, is_quiet
from openworld.schemas.signals import VerdictSource

_EVENTS_SHOWN = 8
_VERDICTS = {"failure": "failed", "success": "succeeded", "unscored": "unscored"}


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
    with workspace.reading() as reader:
        if release:
            reader.releases.check(release)
        counts, context_count = reader.gap_counts(), len(reader.contexts())
        total, totals = sum(counts.values()), Totals.read(reader)
        page = reader.gap_page(wanted, GapOrder(sort), Slice(min(limit or total, total)))
    found = page.items
    if as_json:
        output.print_json(found)
    elif found:
        output.show_table(
            _row(gap, sort, with_status=every_status, with_context=context_count > 1) for gap in found
        )
        if page.next_offset:
            which = "worst" if sort == GapOrder.WORST else "first"
            output.note(f"These are the {which} {len(found):,} of {page.total:,}. For more, raise --limit.")
        workspace.suggest("Evidence and solutions", "gaps", "show", short(found[0].id))
    elif total and (kinds or release or words):
        which = f" of kind {' or '.join(kinds)}" * bool(kinds) + f" in release {release}" * bool(release)
        which += " with these words" * bool(words)
        output.say(f"No {'' if every_status else 'confirmed '}gaps{which}.")
        if words:
            workspace.suggest("Search by meaning", "search", words)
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


def _row(gap: Gap, sort: str, *, with_status: bool, with_context: bool) -> dict[str, Cell]:
    """The status takes the category's place, because 80 columns would leave a title no room beside both."""
    title, status = output.text(gap_name(gap)), status_name(gap)
    if status != gap.status and not with_status:
        title.append(f" ({status})", "red")
    if gap.baseline_source is BaselineSource.STAND_IN and gap.failure_count:
        title.append(" (ranked by count)", "dim")
    if gap.verdict_source is VerdictSource.INFERRED:
        title.append(" (inferred)", "dim")
    if with_context:
        title.append("\n").append(output.text(context_label(gap.context), "dim"))
    name, figure = _sorted_by(gap, sort)
    return {
        "Id": short(gap.id),
        "Severity": gap.severity,
        "Fails": gap.failure_count,
        name: "quiet" if is_quiet(gap) else "-" if figure is None or not gap.failure_count else figure,
        **({"Status": status} if with_status else {"Category": gap.category}),
        "Gap": title,
    }


def _sorted_by(gap: Gap, sort: str) -> tuple[str, Cell | None]:
    if sort == GapOrder.AVOIDABLE:
        return "Avoidable", gap.avoidable_failures
    if sort == GapOrder.RATE:
        return "Rate", percent(gap.failure_rate)
    return "Expected", None if gap.expected_rate is None else percent(gap.expected_rate)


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
    from openworld.cli.gap_views import show_gap
    from openworld.flows.queries.brief import gap_brief
    from openworld.flows.queries.example_runs import with_example_runs

    if as_json and format_ == "markdown":
        raise UsageError("choose --json or --format markdown, not both")
    with workspace.reading() as reader:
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
        _, timed = reader.finder.latest_arrival()
    if not gap.id.startswith(gap_id.strip().lower()):
        output.say(f"Gap {gap_id.strip()} was merged into gap {short(gap.id)}.")
    show_gap(gap, workspace.config.response.surface_threshold)
    if events:
        output.heading("History")
        output.show_fields(
            (moment(each.time) if timed else "-", history.describe(each, names)) for each in events
        )
    if log:
        output.heading("Triage")
        history.show_log(log, names)
    if waiting := [solution for solution in gap.solutions if solution.effect is None]:
        output.note("")
        workspace.suggest("Apply one", "gaps", "apply", short(gap.id), short(waiting[0].id))


@gaps.command("export", short_help="Write a gap's requests as cases for an evaluation suite.")
@click.argument("gap_id", metavar="ID")
@click.option(
    "--limit", metavar="N", type=click.IntRange(1, 500), default=50, help="At most N failures.  [default: 50]"
)
@click.option("--json", "as_json", is_flag=True, help="Write one array.")
@click.option("--output", "-o", "path", metavar="FILE", default="-", help="[default: stdout]")
@pass_workspace
def export_gap(workspace: Workspace, gap_id: str, limit: int, as_json: bool, path: str) -> None:
    """Write varied failing requests, and up to half as many nearby successes, as labelled JSON Lines."""
    from openworld.cli.export import destination
    from openworld.flows.queries.evaluation import NONE_STORED, evaluation_cases, json_lines

    with workspace.reading() as reader:
        cases = evaluation_cases(reader, reader.gap(gap_id), limit)
    with destination(path) as file:
        file.write(msgspec.json.encode(cases) + b"\n" if as_json else json_lines(cases))
    labels = Counter(case.label for case in cases)
    if not labels:
        output.note(f"There is nothing to export, because {NONE_STORED}.")
    else:
        counts = ", ".join(f"{count:,} {_VERDICTS[label]}" for label, count in labels.items())
        output.note(f"Wrote {counted(len(cases), 'case')}{'' if path == '-' else f' to {path}'}: {counts}.")


for command in gap_triage.COMMANDS:
    gaps.add_command(command)

"""`openworld gaps`: what keeps failing."""

from collections import Counter
from typing import Any

import click
import msgspec

from openworld.cli import options, summary
from openworld.cli.tables import Cell, show_fields, show_table, stacked, text
from openworld.cli.triage import gaps
from openworld.cli.workspace import Command, Query, Result, Workspace
from openworld.console import heading, note, note_if_cut, say, write
from openworld.flows.queries.fields import status_name
from openworld.flows.queries.formatting import context_label, counted, short
from openworld.flows.store import GapFilter, GapOrder, Slice, gap_name
from openworld.flows.store.read.reader import Totals
from openworld.operators.text.shares import percent
from openworld.schemas.gap import BaselineSource, Gap, Kind, Status, is_quiet
from openworld.schemas.signals import VerdictSource

_VERDICTS = {"failure": "failed", "success": "succeeded", "unscored": "unscored"}
_KINDS, _ORDERS = click.Choice(Kind, case_sensitive=False), click.Choice(GapOrder, case_sensitive=False)
_ABOUT_SORT = "By expected rate (the default), failures that a fix would save, last failure, or rate so far."


@gaps.command(cls=Query)
def status(workspace: Workspace) -> Result:
    """Count the gaps by status, severity, category and kind."""
    counts = workspace.reader.gap_summary()
    yield counts
    say(f"Gaps: {summary.gap_counts_line(counts.by_status)}.")
    for name in ("severity", "category", "kind") if counts.by_status[Status.CONFIRMED] else ():
        heading(f"Confirmed, by {name}")
        show_fields(each for each in getattr(counts, f"confirmed_by_{name}").items() if each[1])


@gaps.command("list", Query)
@click.option("--all", "every_status", is_flag=True, help="Add monitoring, dismissed and resolved gaps.")
@click.option("--kind", "kinds", type=_KINDS, multiple=True, help="Only gaps of this kind. May be repeated.")
@click.option("--release", metavar="NAME", help="Only gaps that hold an outcome of this release.")
@options.search
@click.option("--sort", type=_ORDERS, default=GapOrder.WORST, help=_ABOUT_SORT)
@options.limit(100)
def list_(workspace: Workspace, every_status: bool, sort: GapOrder, limit: int, **only: Any) -> Result:
    """List the confirmed gaps, worst first."""
    reader, wanted = workspace.reader, GapFilter([] if every_status else [Status.CONFIRMED], **only)
    if wanted.release:
        reader.releases.check(wanted.release)
    page = reader.gap_page(wanted, sort, Slice(limit))
    yield page.items
    if page.items:
        with_context = len(reader.contexts()) > 1
        show_table(_row(gap, sort, with_status=every_status, with_context=with_context) for gap in page.items)
        note_if_cut("worst" if sort is GapOrder.WORST else "first", len(page.items), page.total)
        workspace.suggest("Evidence and solutions", "gaps", "show", short(page.items[0].id))
    else:
        _say_why_none(workspace, wanted)
    for line in () if any(only.values()) else summary.explained_lines(workspace):
        note(line)


def _say_why_none(workspace: Workspace, wanted: GapFilter) -> None:
    totals = Totals.read(workspace.reader)
    which = f" of kind {' or '.join(wanted.kinds)}" * bool(wanted.kinds)
    which += f" in release {wanted.release}" * bool(wanted.release) + " with these words" * bool(wanted.words)
    if not (total := sum(totals.gaps.values())):
        say("No gaps have been found.")
        summary.say_what_is_unknown(workspace, totals)
        workspace.suggest("See what is new", "novelty", "clusters")
    elif which:
        say(f"No {'confirmed ' if wanted.statuses else ''}gaps{which}.")
        if wanted.words:
            workspace.suggest("Search by meaning", "search", wanted.words)
        workspace.suggest("See every gap", "gaps", "list", "--all")
    else:
        say("No confirmed gaps.")
        summary.say_what_is_unknown(workspace, totals)
        workspace.suggest(f"See {total:,} with another status", "gaps", "list", "--all")


def _row(gap: Gap, sort: GapOrder, *, with_status: bool, with_context: bool) -> dict[str, Cell]:
    """The status takes the category's place, because 80 columns would leave a title no room beside both."""
    title, status = text(gap_name(gap)), status_name(gap)
    if status != gap.status and not with_status:
        title.append(f" ({status})", "red")
    if gap.baseline_source is BaselineSource.STAND_IN and gap.failure_count:
        title.append(" (ranked by count)", "dim")
    if gap.verdict_source is VerdictSource.INFERRED:
        title.append(" (inferred)", "dim")
    name, figure = _sorted_by(gap, sort)
    return {
        "Id": short(gap.id),
        "Severity": gap.severity,
        "Fails": gap.failure_count,
        name: "quiet" if is_quiet(gap) else "-" if figure is None or not gap.failure_count else figure,
        **({"Status": status} if with_status else {"Category": gap.category}),
        "Gap": stacked(title, text(context_label(gap.context), "dim")) if with_context else title,
    }


def _sorted_by(gap: Gap, sort: GapOrder) -> tuple[str, Cell | None]:
    if sort is GapOrder.AVOIDABLE:
        return "Avoidable", gap.avoidable_failures
    if sort is GapOrder.RATE:
        return "Rate", percent(gap.failure_rate)
    return "Expected", None if gap.expected_rate is None else percent(gap.expected_rate)


@gaps.command(cls=Query)
@click.argument("gap_id", metavar="ID")
@options.markdown("Markdown is a brief for a ticket.")
def show(workspace: Workspace, gap_id: str, as_markdown: bool) -> Result:
    """Explain a gap: its evidence and its solutions."""
    from openworld.cli.gap_views import show_gap
    from openworld.flows.queries.brief import gap_brief
    from openworld.flows.queries.example_runs import with_example_runs

    gap = with_example_runs(workspace.reader, workspace.reader.gap(gap_id))
    yield gap
    if as_markdown:
        write(gap_brief(gap), "utf-8")
        return
    if not gap.id.startswith(gap_id.strip().lower()):
        say(f"Gap {gap_id.strip()} was merged into gap {short(gap.id)}.")
    show_gap(workspace, gap)


@gaps.command("export", Command, short_help="Write a gap's requests as cases for an evaluation suite.")
@click.argument("gap_id", metavar="ID")
@options.count(50, "At most N failures.", most=500)
@click.option("--json", "as_json", is_flag=True, help="Write one array.")
@options.output
def export_gap(workspace: Workspace, gap_id: str, limit: int, as_json: bool, path: str) -> None:
    """Write varied failing requests, and up to half as many nearby successes, as labelled JSON Lines."""
    from openworld.cli.export import destination
    from openworld.flows.queries.evaluation import NONE_STORED, evaluation_cases, json_lines

    cases = evaluation_cases(workspace.reader, workspace.reader.gap(gap_id), limit)
    with destination(path) as file:
        file.write(msgspec.json.encode(cases) + b"\n" if as_json else json_lines(cases))
    if labels := Counter(case.label for case in cases):
        counts = ", ".join(f"{count:,} {_VERDICTS[label]}" for label, count in labels.items())
        note(f"Wrote {counted(len(cases), 'case')}{'' if path == '-' else f' to {path}'}: {counts}.")
    else:
        note(f"There is nothing to export, because {NONE_STORED}.")

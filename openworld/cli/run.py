"""`openworld run`: the job, its progress bar and its closing summary."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec

from openworld.cli.cluster import peer_options, with_flags
from openworld.cli.errors import InterruptError
from openworld.cli.explained import explained_lines
from openworld.cli.input_options import input_options
from openworld.cli.inspect import show_likely_verdicts
from openworld.cli.output import clip, counted, print_json, say
from openworld.cli.status import failure_rate_line, gap_counts_line, inferred_line, say_what_is_unknown
from openworld.cli.workspace import Workspace, json_option, pass_workspace
from openworld.flows.store.read.totals import Totals
from openworld.schemas.errors import OpenworldError
from openworld.schemas.gap import Status
from openworld.schemas.summary import Progress, Summary

_SUGGESTING_RECORDS = 200
_REJECTS_SHOWN = 3


@click.command(short_help="Read outcomes and find the gaps in them.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--follow", is_flag=True, help="Keep reading as the sources grow, until Ctrl-C.")
@click.option("--strict", is_flag=True, help="Exit with 1 if any record is rejected.")
@click.option("--processes", metavar="N", type=click.IntRange(1, 64), help="Use N processes on this machine.")
@peer_options
@json_option
@pass_workspace
@input_options
def run(
    workspace: Workspace,
    sources: tuple[str, ...],
    format_: str | None,
    follow: bool,
    strict: bool,
    processes: int | None,
    process_id: int | None,
    peers: str | None,
    as_json: bool,
) -> None:
    """Read outcomes and find the gaps in them.

    SOURCE is a file, a folder, - for stdin, or kafka://BROKERS/TOPIC. A run goes on from where the
    last one on the same state stopped, and counts nothing twice.
    """
    from openworld.flows.runtime import runner

    with _progress_bar() as on_progress:
        summary = runner.run(
            sources,
            state=workspace.state,
            config=with_flags(workspace.config, process_id, peers, processes),
            format=format_,
            follow=follow,
            on_progress=on_progress,
        )
    with workspace.store() as store, store.reading_pages() as reader:
        totals = Totals.read(reader)
    # Records that an earlier run read were usable only if that run kept some.
    kept = totals.outcome_count or summary.waiting_scores
    taken = summary.accepted + summary.replaced + summary.repeated + summary.scores
    usable = taken or (summary.skipped and kept)
    if as_json:
        print_json(msgspec.structs.asdict(summary) | {"totals": totals})
    else:
        _show_reading(workspace, summary)
        if usable:
            _show_findings(workspace, totals)
        if summary.accepted and not totals.success_count:
            _suggest_verdicts(workspace, sources[0], format_)
    if summary.stopped and not follow:
        raise InterruptError("stopped before the end of the input: run the same command to go on")
    if not usable and (summary.rejected or not follow):
        names = ", ".join("stdin" if source == "-" else source for source in sources)
        raise OpenworldError(f"no usable record in {clip(names)}")
    if strict and (rejected := summary.rejected + summary.skipped_rejects):
        raise OpenworldError(f"{counted(rejected, 'record')} rejected, and --strict allows none")


def _suggest_verdicts(workspace: Workspace, source: str, format: str | None) -> None:
    from openworld.flows.sources.inspection import inspect_source

    if Path(source).is_file():
        show_likely_verdicts(inspect_source(source, workspace.config, format, _SUGGESTING_RECORDS))


def _show_reading(workspace: Workspace, summary: Summary) -> None:
    say(f"Read {counted(summary.accepted, 'outcome')}, rejected {summary.rejected:,}.", "bold")
    for reject in summary.first_rejects[:_REJECTS_SHOWN]:
        say(f"  {reject.source}:{reject.position}: {clip(reject.cause)}")
    if summary.rejected > _REJECTS_SHOWN:
        say(f"  and {summary.rejected - _REJECTS_SHOWN:,} more: {workspace.command('rejects')}")
    if summary.skipped:
        say(f"Skipped {counted(summary.skipped, 'record')} that an earlier run had read.")
    if summary.skipped_rejects:
        say(f"  It rejected {summary.skipped_rejects:,} of them: {workspace.command('rejects')}")
    if summary.replaced:
        say(f"Updated {counted(summary.replaced, 'outcome')} that had been read only in part.")
    if summary.repeated:
        say(f"Dropped {counted(summary.repeated, 'record')} that had already been counted.")
    if summary.scores:
        say(f"Took {counted(summary.scores, 'score')}.")
    if summary.waiting_scores:
        say(f"Keeping {counted(summary.waiting_scores, 'score')} for outcomes that have not come yet.")


def _show_findings(workspace: Workspace, totals: Totals) -> None:
    if totals.outcome_count and not (
        totals.success_count or totals.failure_count or totals.inferred_outcome_count
    ):
        say(
            "No outcome has a verdict, so no failure can be found. Name one with --map success=NAME, send "
            'scores by id, or define failure in the configuration: [failure] score = "NAME", threshold = 0.5.'
        )
        say("Try a definition with `openworld inspect FILE`, then read the file again into a new --state.")
    if totals.late_count:
        say(
            f"{counted(totals.late_count, 'outcome')} so far arrived over "
            f"{workspace.config.gaps.window_seconds / 3600:g} hours late, too late to count in a rate "
            "or to open or confirm a gap. "
            "Give all the files to one run, with a new --state: it reads them in order of time."
        )
    if rate := failure_rate_line(totals):
        say(f"Overall failure rate: {rate}.")
    if inferred := inferred_line(totals):
        say(f"Inferred failures: {inferred}.")
    say_what_is_unknown(workspace, totals)
    say(f"Gaps: {gap_counts_line(totals.gaps)}.", "bold")
    for line in explained_lines(workspace):
        say(line)
    if totals.gaps[Status.CONFIRMED]:
        words = ["gaps", "list"]
    elif any(totals.gaps.values()):
        words = ["gaps", "list", "--all"]
    else:
        words = ["novelty", "clusters"] if totals.cluster_count else ["status"]
    say(f"Next: {workspace.command(*words)}")


@contextmanager
def _progress_bar() -> Iterator[Callable[[Progress], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(now: Progress) -> None:
            if now.embedded_again:
                done, total = now.embedded_again
                bar.update(task, completed=done, total=total, description=f"Embedding {total:,} texts again")
            else:
                records = f"{now.records:,} records"
                bar.update(task, completed=now.bytes_read, total=now.bytes_total, description=records)

        yield show

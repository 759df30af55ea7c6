"""`openworld run`: the job, its progress bar and its closing summary. `rescale` moves its state."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from openworld.cli.errors import InterruptError
from openworld.cli.input_options import input_options
from openworld.cli.inspect import show_likely_verdicts
from openworld.cli.output import print_json, say
from openworld.cli.status import (
    explained_lines,
    failure_rate_line,
    gap_counts_line,
    inferred_line,
    say_what_is_unknown,
)
from openworld.cli.workspace import Workspace, json_option, pass_workspace
from openworld.flows.queries.formatting import clip, counted
from openworld.flows.store.read.totals import Totals
from openworld.schemas.config import Config
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.gap import Status
from openworld.schemas.summary import Progress, Summary

_SUGGESTING_RECORDS = 200
_REJECTS_SHOWN = 3

_process_option = click.option(
    "--process-id", metavar="I", type=click.IntRange(0), help="This process's place in --peers, from 0."
)
_peers_option = click.option("--peers", metavar="HOST:PORT,...", help="Every process of a cluster, in order.")


@click.command(short_help="Read outcomes and find the gaps in them.")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--follow", is_flag=True, help="Keep reading as the sources grow, until Ctrl-C.")
@click.option("--strict", is_flag=True, help="Exit with 1 if any record is rejected.")
@click.option("--processes", metavar="N", type=click.IntRange(1, 64), help="Use N processes on this machine.")
@_process_option
@_peers_option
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
            config=_with_flags(workspace.config, process_id, peers, processes),
            format=format_,
            follow=follow,
            on_progress=on_progress,
        )
    with workspace.reading() as reader:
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


@click.command(short_help="Gather a cluster's state before scaling it down.")
@click.argument("count", metavar="N", type=click.IntRange(1))
@_process_option
@_peers_option
@pass_workspace
def rescale(workspace: Workspace, count: int, process_id: int | None, peers: str | None) -> None:
    """Move a stopped cluster's state to its first N processes, so that it can run with those alone.

    Run it on every process of the cluster, with the --process-id, --peers and --state that each ran
    with. If it is interrupted, run it again. Scaling up, and changing --processes, need only a restart.
    """
    from openworld.flows.runtime import runner

    config = _with_flags(workspace.config, process_id, peers)
    if count > max(len(config.cluster.peers), 1):
        raise UsageError(
            f"to scale up to {count}, restart with more --peers or --processes: the state follows"
        )
    runner.rescale(workspace.state, config, count)
    if (config.cluster.process_id or 0) < count:
        say(f"The state is ready for {count} {'process' if count == 1 else 'processes'}.")
    else:
        say(f"{workspace.state} holds no state now, and may be deleted.")


def _with_flags(
    config: Config, process_id: int | None, peers: str | None, processes: int | None = None
) -> Config:
    """Put the flags that were given over the settings of [cluster]."""
    listed = None if peers is None else tuple(peer.strip() for peer in peers.split(","))
    flags = {"process_id": process_id, "peers": listed, "processes": processes}
    given = {name: value for name, value in flags.items() if value is not None}
    return replace(config, cluster=replace(config.cluster, **given))

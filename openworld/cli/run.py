"""The commands that start a job or a server: `run` with its closing summary, `rescale`, `serve` and `mcp`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from msgspec.structs import asdict

from openworld.cli import options, summary
from openworld.cli.workspace import Command, Workspace
from openworld.console import print_json, say
from openworld.flows.formats.layouts import check_options
from openworld.flows.queries.formatting import clip, counted
from openworld.flows.state.folder import read_manifest
from openworld.flows.store.read.reader import Totals
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.gap import Status
from openworld.schemas.summary import Progress, Summary

_SUGGESTING_RECORDS = 200
_REJECTS_SHOWN = 3
_ABOUT_HOST = "Any but loopback requires a token.  [default: 127.0.0.1]"
_ABOUT_PORT = "0 takes a free one.  [default: 8765]"
_ABOUT_JOB = "Keep the job running, or never start one.  [default: start one while the intake has records]"


_processes_option = options.kept(
    "--processes",
    "cluster.processes",
    metavar="N",
    type=click.IntRange(1, 64),
    help="Use N processes on this machine.",
)
_process_option = options.kept(
    "--process-id",
    "cluster.process_id",
    metavar="I",
    type=click.IntRange(0),
    help="This process's place in --peers, from 0.",
)
_peers_option = options.kept(
    "--peers",
    "cluster.peers",
    metavar="HOST:PORT,...",
    type=lambda peers: tuple(peer.strip() for peer in peers.split(",")),
    help="Every process of a cluster, in order.",
)


@click.command(cls=Command)
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--follow", is_flag=True, help="Keep reading as the sources grow, until Ctrl-C.")
@click.option("--strict", is_flag=True, help="Exit with 1 if any record is rejected.")
@_processes_option
@_process_option
@_peers_option
@options.json
@options.reading()
def run(
    workspace: Workspace, sources: list[str], format_: str | None, follow: bool, strict: bool, as_json: bool
) -> None:
    """Read outcomes and find the gaps in them.

    SOURCE is a file, a folder, - for stdin, or kafka://BROKERS/TOPIC. A run goes on from where the
    last one on the same state stopped, and counts nothing twice.
    """
    from openworld.flows.runtime import runner

    state, config = workspace.state, workspace.config
    with _progress_bar() as bar:
        read = runner.run(sources, state=state, config=config, format=format_, follow=follow, on_progress=bar)
    totals = Totals.read(workspace.reader)
    # Records that an earlier run read were usable only if that run kept some.
    kept = totals.outcome_count or read.waiting_scores
    usable = read.accepted + read.replaced + read.repeated + read.scores or (read.skipped and kept)
    if as_json:
        print_json(asdict(read) | {"totals": totals})
    else:
        _show_reading(workspace, read)
        if usable:
            _show_findings(workspace, totals)
        if read.accepted and not totals.success_count and Path(sources[0]).is_file():
            from openworld.flows.sources.inspection import inspect_source

            found = inspect_source(sources[0], config, format_, _SUGGESTING_RECORDS)
            summary.say_likely_verdicts(found.likely_verdicts)
    if read.stopped and not follow:
        raise KeyboardInterrupt("stopped before the end of the input: run the same command to go on")
    if not usable and (read.rejected or not follow):
        names = ", ".join("stdin" if source == "-" else source for source in sources)
        raise OpenworldError(f"no usable record in {clip(names)}")
    if strict and (rejected := read.rejected + read.skipped_rejects):
        raise OpenworldError(f"{counted(rejected, 'record')} rejected, and --strict allows none")


def _show_reading(workspace: Workspace, read: Summary) -> None:
    say(f"Read {counted(read.accepted, 'outcome')}, rejected {read.rejected:,}.", "bold")
    for reject in read.first_rejects[:_REJECTS_SHOWN]:
        say(f"  {reject.source}:{reject.position}: {clip(reject.cause)}")
    if read.rejected > _REJECTS_SHOWN:
        say(f"  and {read.rejected - _REJECTS_SHOWN:,} more: {workspace.command('rejects')}")
    if read.skipped:
        say(f"Skipped {counted(read.skipped, 'record')} that an earlier run had read.")
    if read.skipped_rejects:
        say(f"  It rejected {read.skipped_rejects:,} of them: {workspace.command('rejects')}")
    if read.replaced:
        say(f"Updated {counted(read.replaced, 'outcome')} that had been read only in part.")
    if read.repeated:
        say(f"Dropped {counted(read.repeated, 'record')} that had already been counted.")
    if read.scores:
        say(f"Took {counted(read.scores, 'score')}.")
    if read.waiting_scores:
        say(f"Keeping {counted(read.waiting_scores, 'score')} for outcomes that have not come yet.")


def _show_findings(workspace: Workspace, totals: Totals) -> None:
    judged = totals.success_count + totals.failure_count + totals.inferred_outcome_count
    if totals.outcome_count and not judged:
        say(summary.NO_VERDICT)
        say("Try a definition with `openworld inspect FILE`, then read the file again into a new --state.")
    if totals.late_count:
        say(
            f"{counted(totals.late_count, 'outcome')} so far arrived over "
            f"{workspace.config.gaps.window_seconds / 3600:g} hours late, too late to count in a rate "
            "or to open or confirm a gap. "
            "Give all the files to one run, with a new --state: it reads them in order of time."
        )
    if rate := summary.failure_rate_line(totals):
        say(f"Overall failure rate: {rate}.")
    if inferred := summary.inferred_line(totals):
        say(f"Inferred failures: {inferred}.")
    summary.say_what_is_unknown(workspace, totals)
    say(f"Gaps: {summary.gap_counts_line(totals.gaps)}.", "bold")
    for line in summary.explained_lines(workspace):
        say(line)
    if any(totals.gaps.values()):
        words = ["gaps", "list"] if totals.gaps[Status.CONFIRMED] else ["gaps", "list", "--all"]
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

    columns = progress.BarColumn(), progress.TaskProgressColumn(), "{task.description}"
    console = Console(stderr=True)
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=console, transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(now: Progress) -> None:
            done, total = now.embedded_again or (now.bytes_read, now.bytes_total)
            words = f"Embedding {total:,} texts again" if now.embedded_again else f"{now.records:,} records"
            bar.update(task, completed=done, total=total, description=words)

        yield show


@click.command(cls=Command)
@click.argument("count", metavar="N", type=click.IntRange(1))
@_process_option
@_peers_option
def rescale(workspace: Workspace, count: int) -> None:
    """Move a stopped cluster's state to its first N processes, so that it can run with those alone.

    Run it on every process of the cluster, with the --process-id, --peers and --state that each ran
    with. If it is interrupted, run it again. Scaling up, and changing --processes, need only a restart.
    """
    from openworld.flows.runtime import runner

    cluster = workspace.config.cluster
    if count > max(len(cluster.peers), 1):
        raise UsageError(
            f"to scale up to {count}, restart with more --peers or --processes: the state follows"
        )
    runner.rescale(workspace.state, workspace.config, count)
    if (cluster.process_id or 0) < count:
        say(f"The state is ready for {count} {'process' if count == 1 else 'processes'}.")
    else:
        say(f"{workspace.state} holds no state now, and may be deleted.")


@click.command(cls=Command)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@options.kept("--host", "server.host", metavar="ADDRESS", help=_ABOUT_HOST)
@options.kept("--port", "server.port", metavar="N", type=click.IntRange(0, 65_535), help=_ABOUT_PORT)
@click.option("--job/--no-job", default=None, help=_ABOUT_JOB)
@options.reading()
def serve(workspace: Workspace, sources: tuple[str, ...], format_: str | None, job: bool | None) -> None:
    """Serve the dashboard, the HTTP API and the intake, until Ctrl-C.

    With a SOURCE, it also runs the job and follows that source. Without one, it works beside a
    running job, and starts one for the intake if there is none.
    """
    from openworld.flows.runtime.state_setup import check_state
    from openworld.server.app import web_server
    from openworld.server.job import Job

    state, config = workspace.state, workspace.config
    check_options(config, format_)
    if sources and job is False:
        raise UsageError("--no-job reads no SOURCE: leave one of them out")
    if manifest := read_manifest(state):  # which refuses a damaged or newer folder
        check_state(state, manifest, config)
    server = workspace.enter_context(web_server(workspace, starts_jobs=job is not False))
    first = Job(state, config, sources, format_) if sources or job else None
    with server.service.supervising(first, on_failure=server.stop):
        server.service.warm_up()
        say(f"Dashboard: {server.url}", "bold")
        say(f"API: {server.url}/api/docs")
        say(f"Intake: {server.url}/api/outcomes, and OTLP at {server.url}/v1/traces")
        server.run([server.socket])


@click.command(cls=Command)
@click.option("--allow-triage", is_flag=True, help="Also let it triage gaps and judge runs.")
def mcp(workspace: Workspace, allow_triage: bool) -> None:
    """Serve the Model Context Protocol on stdin and stdout, for a coding agent to start.

    Its tools list and search gaps, get a gap's evidence and test cases, read runs, and compare releases.
    """
    from openworld.cli.mcp_tools import make_server

    make_server(workspace, allow_triage=allow_triage).run("stdio")

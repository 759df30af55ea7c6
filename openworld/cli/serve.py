"""The servers: `openworld serve` for people and programs, and `openworld mcp` for a coding agent."""

import os
import sys
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import click
from msgspec.structs import replace

from openworld.cli.input_options import input_options
from openworld.cli.output import say
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.flows.store import open_store
from openworld.schemas.errors import UsageError


@click.command(short_help="Serve the dashboard, the HTTP API and the intake.")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--host", metavar="ADDRESS", help="Any but loopback requires a token.  [default: 127.0.0.1]")
@click.option(
    "--port", metavar="N", type=click.IntRange(0, 65_535), help="0 takes a free one.  [default: 8765]"
)
@click.option(
    "--job/--no-job",
    default=None,
    help="Keep the job running, or never start one.  [default: start one while the intake has records]",
)
@pass_workspace
@input_options
def serve(
    workspace: Workspace,
    sources: tuple[str, ...],
    format_: str | None,
    host: str | None,
    port: int | None,
    job: bool | None,
) -> None:
    """Serve the dashboard, the HTTP API and the intake, until Ctrl-C.

    With a SOURCE, it also runs the job and follows that source. Without one, it works beside a
    running job, and starts one for the intake if there is none.
    """
    from openworld.flows.runtime.state_checks import check_state
    from openworld.flows.state.folder import read_manifest
    from openworld.server.access import Tokens
    from openworld.server.app import create_app
    from openworld.server.ingest import Ingester
    from openworld.server.jobs import Jobs, JobSpec
    from openworld.server.listener import WebServer, listen, url_of
    from openworld.server.service import Service
    from openworld.server.warm_up import warmed_up

    if sources and job is False:
        raise UsageError("--no-job reads no SOURCE: leave one of them out")
    state, given = workspace.state, workspace.config.server
    settings = replace(given, host=host or given.host, port=given.port if port is None else port)
    config, tokens = replace(workspace.config, server=settings), Tokens(settings)
    spec = JobSpec(os.fsencode(state), config, tuple(map(os.fsencode, sources)), format_)
    if manifest := read_manifest(state):  # which refuses a damaged or newer folder
        check_state(state, manifest, config)
    with (
        listen(settings, tokens) as listening,
        closing(open_store(config.store, state, create=True)) as store,
    ):
        jobs = Jobs(state, config, store, "openworld.cli.served_job", on_demand=job is not False)
        file = dict(pairwise(workspace.flags)).get("--config")
        flags = ("--config", str(Path(file).expanduser().absolute())) if file else ()
        service = Service(state, config, store, jobs, Ingester(store, config), config_flags=flags)
        server = WebServer(create_app(service, tokens))
        with jobs.supervising(spec if sources or job else None, on_failure=server.stop), warmed_up(service):
            url = url_of(listening)
            say(f"Dashboard: {url}", "bold")
            say(f"API: {url}/api/docs")
            say(f"Intake: {url}/api/outcomes, and OTLP at {url}/v1/traces")
            sys.stdout.flush()
            server.run([listening])


@click.command(short_help="Give a coding agent the gaps, by the Model Context Protocol.")
@click.option("--allow-triage", is_flag=True, help="Also let it triage gaps and judge runs.")
@pass_workspace
def mcp(workspace: Workspace, allow_triage: bool) -> None:
    """Serve the Model Context Protocol on stdin and stdout, for a coding agent to start.

    Its tools list and search gaps, get a gap's evidence and test cases, read runs, and compare releases.
    """
    from openworld.cli.mcp_tools import make_server

    make_server(workspace, allow_triage=allow_triage).run("stdio")

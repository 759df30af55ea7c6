"""The servers: `openworld serve` for people and programs, and `openworld mcp` for a coding agent."""

import click

from openworld.cli import workspace_option
from openworld.cli.output import say
from openworld.cli.run import input_options
from openworld.cli.workspace import Command, Workspace
from openworld.flows.formats import check_options
from openworld.flows.state.folder import read_manifest
from openworld.schemas.errors import UsageError

_ABOUT_HOST = "Any but loopback requires a token.  [default: 127.0.0.1]"
_ABOUT_PORT = "0 takes a free one.  [default: 8765]"
_ABOUT_JOB = "Keep the job running, or never start one.  [default: start one while the intake has records]"


@click.command(cls=Command)
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@workspace_option("--host", "server.host", metavar="ADDRESS", help=_ABOUT_HOST)
@workspace_option("--port", "server.port", metavar="N", type=click.IntRange(0, 65_535), help=_ABOUT_PORT)
@click.option("--job/--no-job", default=None, help=_ABOUT_JOB)
@input_options
def serve(workspace: Workspace, sources: tuple[str, ...], format_: str | None, job: bool | None) -> None:
    """Serve the dashboard, the HTTP API and the intake, until Ctrl-C.

    With a SOURCE, it also runs the job and follows that source. Without one, it works beside a
    running job, and starts one for the intake if there is none.
    """
    from openworld.flows.runtime.state_setup import check_state
    from openworld.server.app import web_server
    from openworld.server.jobs import Job

    state, config = workspace.state, workspace.config
    check_options(config, format_)
    if sources and job is False:
        raise UsageError("--no-job reads no SOURCE: leave one of them out")
    if manifest := read_manifest(state):  # which refuses a damaged or newer folder
        check_state(state, manifest, config)
    server = workspace.enter_context(web_server(workspace, starts_jobs=job is not False))
    first = Job(state, config, sources, format_) if sources or job else None
    with server.service.jobs.supervising(first, on_failure=server.stop), server.service.warmed_up():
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

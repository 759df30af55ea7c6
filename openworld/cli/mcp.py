"""`openworld mcp`: the store's gaps as tools for a coding agent."""

import click

from openworld.cli.workspace import Workspace, pass_workspace


@click.command(short_help="Give a coding agent the gaps, by the Model Context Protocol.")
@click.option("--allow-triage", is_flag=True, help="Also let it dismiss, snooze, resolve and reopen gaps.")
@pass_workspace
def mcp(workspace: Workspace, allow_triage: bool) -> None:
    """Serve the Model Context Protocol on stdin and stdout, for a coding agent to start.

    Its tools list and search gaps, get a gap's evidence and evaluation cases, and compare releases.
    """
    from openworld.cli.mcp_tools import make_server

    make_server(workspace, allow_triage=allow_triage).run("stdio")

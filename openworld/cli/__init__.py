"""The `openworld` command. Only `run` and the triage commands import the engine, and only when called."""

import click

from openworld.cli.cluster import rescale
from openworld.cli.compare import compare
from openworld.cli.config import config
from openworld.cli.errors import Root
from openworld.cli.export import export
from openworld.cli.forget import forget
from openworld.cli.gaps import gaps
from openworld.cli.history import history
from openworld.cli.inspect import inspect
from openworld.cli.knowledge import knowledge
from openworld.cli.mcp import mcp
from openworld.cli.novelty import novelty
from openworld.cli.outcomes import outcomes
from openworld.cli.patterns import patterns
from openworld.cli.run import run
from openworld.cli.search import search
from openworld.cli.serve import serve
from openworld.cli.status import rejects, status
from openworld.cli.workspace import workspace_options

__all__ = ["main"]


@click.group(
    "openworld",
    cls=Root,
    commands=[
        run,
        serve,
        inspect,
        status,
        gaps,
        outcomes,
        compare,
        novelty,
        patterns,
        search,
        mcp,
        history,
        rejects,
        export,
        knowledge,
        forget,
        config,
        rescale,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="openworld", message="openworld %(version)s")
@workspace_options
def main() -> None:
    """Find what your AI agent cannot do, from its outcomes as they happen.

    \b
    Start with:
      openworld run outcomes.jsonl
      openworld gaps list
    """

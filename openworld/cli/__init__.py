"""The `openworld` command. A subcommand's module is imported when it is called, so that `--help` is quick."""

from collections import UserDict
from importlib import import_module
from typing import Any

import click

from openworld.cli import options

# Each subcommand's module and its line in `--help`, in the order of use.
_COMMANDS = {
    "run": ("run", "Read outcomes and find the gaps in them."),
    "serve": ("run", "Serve the dashboard, the HTTP API and the intake."),
    "inspect": ("inspect", "Show how a file would be read, and change nothing."),
    "status": ("status", "Sum up what has been read and found."),
    "gaps": ("gaps", "Look at what keeps failing, and triage it."),
    "outcomes": ("outcomes", "Find a run, read it, and give it a verdict."),
    "review": ("outcomes", "Judge a few runs, to confirm gaps and get a failure rate."),
    "compare": ("compare", "Say what got worse or better between two runs."),
    "novelty": ("novelty", "Look at what is known and what is new."),
    "patterns": ("patterns", "Read what works, and how people correct the agent."),
    "search": ("novelty", "Find gaps, clusters and emerging topics by meaning."),
    "mcp": ("run", "Give a coding agent the gaps, by the Model Context Protocol."),
    "history": ("history", "List the latest gap and feedback events, oldest first."),
    "rejects": ("status", "List the records that could not be used, and why."),
    "export": ("export", "Write outcomes, gaps or events as JSON Lines, CSV or Parquet."),
    "knowledge": ("knowledge", "Share fingerprints, patterns and decisions between deployments."),
    "forget": ("triage", "Remove one user's text and vectors."),
    "config": ("status", "Print the settings in force, as TOML."),
    "rescale": ("run", "Gather a cluster's state before scaling it down."),
}


class _ImportedOnUse(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module, summary = self.data[name]
        command = getattr(import_module(f"openworld.cli.{module}"), name)
        command.short_help = summary
        return command


class _Root(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        from openworld.console import running_a_command

        with running_a_command():
            super().invoke(ctx)


@options.state
@click.group(
    "openworld",
    cls=_Root,
    commands=_ImportedOnUse(_COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="openworld", message="openworld %(version)s")
def main() -> None:
    """Find what your AI agent cannot do, from its outcomes as they happen.

    \b
    Start with:
      openworld run outcomes.jsonl
      openworld gaps list
    """

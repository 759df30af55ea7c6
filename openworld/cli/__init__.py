"""The `openworld` command. A subcommand's module is imported when it is called, so that `--help` is quick."""

from collections import UserDict
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import click

KEPT = "openworld.options"  # in click's `meta`, which a command shares with its groups

_Target = TypeVar("_Target", bound=Callable[..., Any])

# Each subcommand's module and its line in `--help`, in the order of use.
_COMMANDS = {
    "run": ("run", "Read outcomes and find the gaps in them."),
    "serve": ("serve", "Serve the dashboard, the HTTP API and the intake."),
    "inspect": ("inspect", "Show how a file would be read, and change nothing."),
    "status": ("status", "Sum up what has been read and found."),
    "gaps": ("gaps", "Look at what keeps failing, and triage it."),
    "outcomes": ("outcomes", "Find a run, read it, and give it a verdict."),
    "review": ("outcomes", "Judge a few runs, to confirm gaps and get a failure rate."),
    "compare": ("compare", "Say what got worse or better between two runs."),
    "novelty": ("novelty", "Look at what is known and what is new."),
    "patterns": ("patterns", "Read what works, and how people correct the agent."),
    "search": ("novelty", "Find gaps, clusters and emerging topics by meaning."),
    "mcp": ("serve", "Give a coding agent the gaps, by the Model Context Protocol."),
    "history": ("history", "List the latest gap and feedback events, oldest first."),
    "rejects": ("status", "List the records that could not be used, and why."),
    "export": ("export", "Write outcomes, gaps or events as JSON Lines, CSV or Parquet."),
    "knowledge": ("knowledge", "Share fingerprints, patterns and decisions between deployments."),
    "forget": ("triage", "Remove one user's text and vectors."),
    "config": ("status", "Print the settings in force, as TOML."),
    "rescale": ("run", "Gather a cluster's state before scaling it down."),
}


def workspace_option(flag: str, setting: str = "", **details: Any) -> Callable[[_Target], _Target]:
    """An option whose value goes to the workspace, and not to the command. It may override a `setting`."""

    def keep(ctx: click.Context, _: click.Parameter, value: object) -> None:
        if value not in (None, "", ()):
            ctx.meta.setdefault(KEPT, {})[setting or flag] = value

    return click.option(flag, expose_value=False, callback=keep, **details)


def not_blank(value: object) -> str:
    """A blank is most likely an unset shell variable, which must not fall back to a default."""
    if not (text := str(value)).strip():
        raise click.BadParameter("it is empty")
    return text


def state_options(target: _Target) -> _Target:
    """Accept --state and --config here. The last one on the command line holds."""
    about_state = "The state folder.  [default: .openworld]"
    target = workspace_option("--state", metavar="DIR", type=not_blank, help=about_state)(target)
    return workspace_option("--config", metavar="FILE", type=not_blank, help="Settings, as TOML.")(target)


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
        from openworld.cli.process import running_a_command

        with running_a_command():
            super().invoke(ctx)


@state_options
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

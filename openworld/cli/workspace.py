"""The three kinds of command, the workspace that each is given, and the options that several share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import click

from openworld.cli import KEPT, state_options, workspace_option
from openworld.cli.output import note, print_json
from openworld.cli.process import configure_log
from openworld.configuration import load_config, state_folder
from openworld.deployment import Deployment
from openworld.flows.store import Reader
from openworld.flows.system.identity import login_name
from openworld.schemas import commands
from openworld.schemas.errors import UsageError

Result: TypeAlias = Iterator[object]  # of a `Query`

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Workspace(Deployment):
    """A deployment, for the length of one command or one call of an MCP tool."""

    actor: str | None = None  # who gives the triage commands, and why
    reason: str | None = None
    _reading: ExitStack | None = None

    @cached_property
    def reader(self) -> Reader:
        """Sees the store as it was at the first use, until `stop_reading`."""
        reading = self.store.reading()
        self._reading = self.enter_context(ExitStack())
        return self._reading.enter_context(reading)

    def stop_reading(self) -> None:
        if self._reading and vars(self).pop("reader", None):
            self._reading.close()

    def suggest(self, purpose: str, *words: str) -> None:
        note(f"{purpose}: {self.command(*words)}")

    def submit(self, sent: Sequence[commands.Command], done: str | Callable[[], str]) -> str:
        """Return `done` once every command is applied, or else a sentence on what will apply them."""
        self.stop_reading()
        _, applied = self.send(sent, self.actor or login_name(), self.reason)
        if applied:
            return done() if callable(done) else done
        job = "The running job" if self.job_is_running() else "The next run"
        return f"The command is queued. {job} will apply it."


class Command(click.Command):
    """Takes --state and --config. Its function gets the `Workspace` as its first argument."""

    options: Sequence[Callable[[Any], Any]] = ()

    def __init__(self, *arguments: Any, **details: Any) -> None:
        super().__init__(*arguments, **details)
        for option in (*self.options, state_options):
            option(self)

    def invoke(self, ctx: click.Context) -> None:
        kept: dict[str, Any] = ctx.meta.get(KEPT, {})
        if (state := state_folder(kept.get("--state"))).is_file():
            raise UsageError(f"--state must name a folder, and {state} is a file")
        config = load_config(kept.get("--config"), flags={key: kept[key] for key in kept if "." in key})
        configure_log(config.log)
        flags = {flag: kept[flag] for flag in kept if flag in ("--state", "--config")}
        with Workspace(state, config, flags) as workspace:
            workspace.actor, workspace.reason = kept.get("--by"), kept.get("--reason")
            self.run(workspace, **ctx.params)

    def run(self, workspace: Workspace, **options: Any) -> Any:
        assert self.callback
        return self.callback(workspace, **options)


json_option = click.option("--json", "as_json", is_flag=True, is_eager=True, help="Print JSON.")


class Query(Command):
    """Its function yields the result, which --json prints. Otherwise it goes on, to show it as text."""

    options = (json_option,)

    def run(self, workspace: Workspace, *, as_json: bool = False, **options: Any) -> None:
        steps = super().run(workspace, **options)
        result = next(steps)
        if as_json:
            workspace.stop_reading()  # so that a slow pipe holds no transaction
            print_json(result)
        else:
            next(steps, None)


class Triage(Command):
    """Changes the state, and takes --reason and --by, which `Workspace.submit` records."""

    options = (
        workspace_option("--reason", metavar="TEXT", help="Why, for the log."),
        workspace_option("--by", metavar="NAME", help="Who, for the log.  [default: your login]"),
    )


def group(name: str, help: str) -> click.Group:
    return state_options(click.Group(name, help=help))


def as_utf8(text: str) -> str:
    """A terminal may send bytes that are no text."""
    return text.encode(errors="replace").decode().strip()


context_option = click.option("--context", metavar="HASH", help="Only this context: its hash, or a prefix.")
output_option = click.option("--output", "-o", "path", metavar="FILE", default="-", help="[default: stdout]")
search_option = click.option(
    "--search",
    "words",
    metavar="WORDS",
    default="",
    type=as_utf8,
    help="Only those with these words, in a title, a context or any stored request.",
)


def count_option(default: int, help: str, most: int = 10**9) -> Callable[[_Function], _Function]:
    """A --limit with the same default for text and for JSON."""
    kind, help = click.IntRange(1, most), f"{help}  [default: {default}]"
    return click.option("--limit", metavar="N", type=kind, default=default, help=help)


def limit_option(rows: int) -> Callable[[_Function], _Function]:
    """A table stops at `rows` by default. JSON is for programs, so it is whole by default."""

    def default(ctx: click.Context, _: click.Parameter, limit: int | None) -> int | None:
        return limit or (None if ctx.params["as_json"] is True else rows)

    help = f"Print at most N.  [default: {rows}, or all with --json]"
    return click.option("--limit", metavar="N", type=click.IntRange(1, 10**9), callback=default, help=help)


def markdown_option(help: str) -> Callable[[_Function], _Function]:
    def is_markdown(ctx: click.Context, _: click.Parameter, style: str) -> bool:
        if style == "markdown" and ctx.params["as_json"] is True:
            raise UsageError("choose --json or --format markdown, not both")
        return style == "markdown"

    styles, help = click.Choice(["text", "markdown"], case_sensitive=False), f"{help}  [default: text]"
    return click.option("--format", "as_markdown", type=styles, callback=is_markdown, help=help)

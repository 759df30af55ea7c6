"""The three kinds of command, and the workspace that each is given."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, TypeAlias

import click

from openworld.cli import options
from openworld.configuration import load_config, state_folder
from openworld.console import configure_log, note, print_json
from openworld.deployment import Deployment
from openworld.flows.store import Reader
from openworld.flows.system.identity import login_name
from openworld.schemas import commands
from openworld.schemas.errors import UsageError

Result: TypeAlias = Iterator[object]  # of a `Query`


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

    own_options: Sequence[options.Decorator] = ()

    def __init__(self, *arguments: Any, **details: Any) -> None:
        super().__init__(*arguments, **details)
        for option in (*self.own_options, options.state):
            option(self)

    def invoke(self, ctx: click.Context) -> None:
        kept: dict[str, Any] = ctx.meta.get(options.KEPT, {})
        if (state := state_folder(kept.get("--state"))).is_file():
            raise UsageError(f"--state must name a folder, and {state} is a file")
        config = load_config(kept.get("--config"), flags={key: kept[key] for key in kept if "." in key})
        configure_log(config.log)
        flags = {flag: kept[flag] for flag in kept if flag in ("--state", "--config")}
        with Workspace(state, config, flags) as workspace:
            workspace.actor, workspace.reason = kept.get("--by"), kept.get("--reason")
            self.run(workspace, **ctx.params)

    def run(self, workspace: Workspace, **given: Any) -> Any:
        assert self.callback
        return self.callback(workspace, **given)


class Query(Command):
    """Its function yields the result, which --json prints. Otherwise it goes on, to show it as text."""

    own_options = (options.json,)

    def run(self, workspace: Workspace, *, as_json: bool = False, **given: Any) -> None:
        steps = super().run(workspace, **given)
        result = next(steps)
        if as_json:
            workspace.stop_reading()  # so that a slow pipe holds no transaction
            print_json(result)
        else:
            next(steps, None)


class Triage(Command):
    """Changes the state, and takes --reason and --by, which `Workspace.submit` records."""

    own_options = (
        options.kept("--reason", metavar="TEXT", help="Why, for the log."),
        options.kept("--by", metavar="NAME", help="Who, for the log.  [default: your login]"),
    )


def group(name: str, help: str) -> click.Group:
    return options.state(click.Group(name, help=help))

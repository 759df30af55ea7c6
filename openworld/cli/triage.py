"""Sends triage commands through the stream, and reports what became of them."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import click
import msgspec
from msgspec.structs import replace

from openworld.cli.output import say
from openworld.cli.workspace import Workspace
from openworld.flows.system.identity import login_name
from openworld.schemas.commands import Command
from openworld.schemas.errors import OpenworldError, UsageError

_SIGNATURE = "openworld.signature"

_Function = TypeVar("_Function", bound=Callable[..., object])


def signed(function: _Function) -> _Function:
    """Accept --reason and --by, which `submit` records with each command."""

    def remember(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
        ctx.meta.setdefault(_SIGNATURE, {})[option.name] = value

    option = partial(click.option, expose_value=False, callback=remember)
    reason = option("--reason", metavar="TEXT", help="Why, for the log.")
    return reason(option("--by", metavar="NAME", help="Who, for the log.  [default: your login]")(function))


def submit(workspace: Workspace, commands: Sequence[Command], done: str | Callable[[], str]) -> None:
    """Print `done` once every command is applied. A refusal is an error; a wait is not."""
    given = click.get_current_context().meta.get(_SIGNATURE, {})
    actor, reason = given.get("by") or login_name(), given.get("reason")
    queued = send(workspace, [replace(command, actor=actor, reason=reason) for command in commands])
    say(queued or (done() if callable(done) else done))


def send(workspace: Workspace, commands: Sequence[Command]) -> str | None:
    """Return None once every command is applied, or else a sentence on what will apply them."""
    from openworld.flows.runtime import runner
    from openworld.flows.state.folder import is_running

    now = datetime.now(UTC)
    commands = [replace(command, requested_at=now) for command in commands]
    try:
        msgspec.json.encode(commands)
    except UnicodeEncodeError as error:
        raise UsageError(f"{error.object!a} is not UTF-8 text: check the terminal's encoding") from None
    with workspace.store() as store:

        def running() -> bool:
            return is_running(workspace.state) or store.is_held()

        apply = partial(runner.apply_commands, workspace.state, workspace.config)
        receipts = store.wait_for_receipts([store.queue(command) for command in commands], running, apply)
        if receipts is None:
            return (
                f"The command is queued. {'The running job' if running() else 'The next run'} will apply it."
            )
    if refusals := [receipt.error for receipt in receipts if receipt.error]:
        raise OpenworldError(refusals[0])
    return None

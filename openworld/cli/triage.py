"""Sends triage commands through the stream, and reports what became of them. `openworld forget` is one."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import click
import msgspec
from msgspec.structs import replace

from openworld.cli.output import note, say
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.flows.queries.formatting import clip, counted
from openworld.flows.system.identity import login_name
from openworld.schemas.commands import Command
from openworld.schemas.errors import RefusedError, UsageError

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
        raise RefusedError(refusals[0])
    return None


@click.command(short_help="Remove one user's text and vectors.")
@click.option(
    "--user", metavar="ID", required=True, multiple=True, help="The user_id, as the records gave it."
)
@signed
@pass_workspace
def forget(workspace: Workspace, user: tuple[str, ...]) -> None:
    """Remove a user's text and vectors from the store and the state, in every context.

    This cannot be undone. Your sources, event files, exports and backups are not changed.
    Repeat --user for several users.
    """
    if not all(user_id.strip() for user_id in user):
        raise click.BadParameter("it is empty", param_hint="--user")
    for user_id in dict.fromkeys(user):
        _forget(workspace, user_id)


def _forget(workspace: Workspace, user_id: str) -> None:
    from openworld.flows.privacy.forget import start_forgetting
    from openworld.flows.sinks.dossiers import reach_forgotten
    from openworld.flows.state.folder import is_running

    with workspace.store() as store:
        started = start_forgetting(store, user_id, workspace.config.privacy)
        submit(workspace, started.commands, _report(user_id, started.outcomes, started.rejects))
        if is_running(workspace.state) or store.is_held():
            reach_forgotten(store, workspace.state, workspace.config)  # sooner than the job would
            store.forget_rejects(started.digests)  # those that the job stored meanwhile
            note("A job is running. Deleted bytes may stay in the state folder's files until it stops.")


def _report(user_id: str, outcomes: int, rejects: int) -> str:
    if not (outcomes or rejects):
        return f"No stored outcome belongs to the user {clip(user_id)}. Check the id, and its letter case."
    removed = counted(outcomes, "outcome") + (f" and {counted(rejects, 'reject')}" if rejects else "")
    return f"Forgot the user {clip(user_id)}: removed {removed}."

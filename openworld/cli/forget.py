"""`openworld forget`: remove one user's text and vectors."""

import click

from openworld.cli.output import clip, counted, note
from openworld.cli.triage import signed, submit
from openworld.cli.workspace import Workspace, pass_workspace
from openworld.flows.state.folder import is_running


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

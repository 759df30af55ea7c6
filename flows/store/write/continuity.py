"""Notices a store that is older than the state, as after a restore or a failover that lost commits."""

import logging
from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from openworld.flows.store.database import look_up
from openworld.flows.store.tables import command_floor, commands, contexts
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.update import Update

_UNKNOWN_FATE = "the store was replaced by an older copy: send this command again if it is not in force"

_log = logging.getLogger("openworld")


def check_updates(connection: Connection, updates: Sequence[Update], config: StoreConfig) -> dict[str, int]:
    """Return the stored revisions. Each update must follow its context's. No context may come twice."""
    stored = look_up(connection, contexts.c.revision, [update.context_hash for update in updates])
    for update in updates:
        if _is_ahead(update, stored.get(update.context_hash)):
            cause = f"it lacks the latest history of context {update.context_hash}"
            if not update.full:  # only a start can mend this: the snapshot may be from before the loss
                raise OpenworldError(f"the store has lost writes of this run: {cause}. Start the job again")
            _report(cause, config)
    return stored


def last_command(connection: Connection) -> int:
    """Return the highest number that a command has had."""
    return max(connection.scalar(select(func.max(t.c.number))) or 0 for t in (commands, command_floor))


def check_commands(connection: Connection, taken: int, config: StoreConfig) -> None:
    """The state has `taken` the commands up to this number, and would ignore another that got one of them."""
    if (last := last_command(connection)) < taken:
        _report(f"it has {last:,} triage commands, and the state has taken {taken:,}", config)
        connection.execute(command_floor.insert().values(number=taken))
    if config.lost_history == "accept":
        passed_over = (commands.c.number <= taken) & commands.c.revision.is_(None)
        connection.execute(commands.update().where(passed_over).values(revision=0, error=_UNKNOWN_FATE))


def _is_ahead(update: Update, stored: int | None) -> bool:
    if stored is not None:
        return stored < update.base
    # Commands raise the revision of a context that has no row yet, so go by its outcomes.
    counted = update.context.outcome_count if update.context else 0
    return update.full and update.base > 0 and counted > len(update.outcomes)


def _report(cause: str, config: StoreConfig) -> None:
    if config.lost_history == "fail":
        raise OpenworldError(
            f"the store is older than the state: {cause}. Restore a newer database or an older state "
            'folder. To go on with a hole in the history, run once with store.lost_history = "accept"'
        )
    _log.warning("The store is older than the state: %s. Going on without that.", cause)

"""Writes what the charts over time are drawn from: bucketed counts, and when each release appeared."""

from collections.abc import Sequence

from msgspec.structs import asdict
from sqlalchemy import Connection, bindparam

from openworld.flows.store.statements import Rows, delete, execute, insert_new, stamp, upsert
from openworld.flows.store.tables import RELEASE_LENGTH, buckets, releases
from openworld.schemas.update import Update

_IN_WINDOW = buckets.delete().where(
    buckets.c.context_hash == bindparam("context"), buckets.c.start >= bindparam("window_start")
)


def project(connection: Connection, updates: Sequence[Update]) -> None:
    windows = [{"context": u.context_hash, "window_start": u.window_start} for u in updates if u.full]
    execute(connection, _IN_WINDOW, windows)
    counts = [{"context_hash": u.context_hash} | asdict(bucket) for u in updates for bucket in u.buckets]
    upsert(connection, buckets, counts)
    delete(connection, buckets, "gap_id", ((u.context_hash, id_) for u in updates for id_ in u.removed))
    insert_new(connection, releases, [row for update in updates for row in _releases(update)])


def _releases(update: Update) -> Rows:
    outcomes = (accepted.outcome for accepted in reversed(update.outcomes))  # so that the first one stays
    first_seen = {outcome.release[:RELEASE_LENGTH]: outcome.time for outcome in outcomes if outcome.release}
    return [stamp(update) | {"release": name, "first_seen": time} for name, time in first_seen.items()]

"""The outbox: an alert is held, then released, then part of a message, and at last settled.

The caller gives every time, by the wall clock. Each write is safe to repeat.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from openworld.flows.store.database import Database, execute, upsert
from openworld.flows.store.read.pages import Queries
from openworld.flows.store.tables import gaps, outbox, stopped_webhooks
from openworld.schemas.events import Alert
from openworld.schemas.gap import Status
from openworld.schemas.time import DAY, Seconds
from openworld.schemas.update import Group

_KEPT_SECONDS = 7 * DAY  # a settled row stays this long, for whoever asks why no message came
_PENDING = outbox.c.released_at.is_not(None) & outbox.c.fate.is_(None)
_ONE = outbox.update().filter_by(number=bindparam("chosen"))


class Fate(StrEnum):
    DELIVERED = "delivered"
    REFUSED = "refused"
    EXPIRED = "expired"
    DISMISSED = "dismissed"


class Entry(NamedTuple):
    number: int
    alert: Alert
    message_id: str | None
    not_before: Seconds | None


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def held(self) -> list[int]:
        return [
            row.number for row in self._database.rows(select(outbox.c.number).filter_by(released_at=None))
        ]

    def release(self, numbers: Sequence[int], now: Seconds) -> None:
        """Let alerts go. One that was rewound since `held` has gone, or has come back with a new number."""
        self._set(numbers, released_at=now)

    def pending(self, endpoint: str, limit: int) -> list[Entry]:
        """Those of a message that has been tried come first, and then the oldest."""
        query = select(*outbox.c["number", "body", "message_id", "not_before"]).filter_by(endpoint=endpoint)
        query = query.where(_PENDING).order_by(outbox.c.message_id.is_(None), outbox.c.number)
        return [Entry(*row) for row in self._database.rows(query.limit(limit))]

    def dismissed(self, entries: Sequence[Entry]) -> list[Entry]:
        """Return those whose gap has been dismissed since, under any id."""

        def work(connection: Connection) -> list[Entry]:
            ids = set(connection.scalars(select(gaps.c.id).where(gaps.c.status == Status.DISMISSED.value)))
            current = Queries(connection).current_ids(Group.GAP) if ids else {}
            return [entry for entry in entries if current.get(entry.alert.gap.id) in ids]

        return self._database.run(work) if entries else []

    def bundle(self, entries: Sequence[Entry], message_id: str) -> None:
        self._set([entry.number for entry in entries], message_id=message_id)

    def postpone(self, entries: Sequence[Entry], until: Seconds) -> None:
        self._set([entry.number for entry in entries], not_before=until)

    def settle(self, entries: Sequence[Entry], fate: Fate, now: Seconds) -> None:
        self._set([entry.number for entry in entries], fate=fate.value, settled_at=now)

    def delivery_times(self, endpoint: str, since: Seconds) -> list[Seconds]:
        """One per alert, oldest first."""
        query = select(outbox.c.settled_at).filter_by(endpoint=endpoint, fate=Fate.DELIVERED.value)
        return sorted(row.settled_at for row in self._database.rows(query.where(outbox.c.settled_at > since)))

    def expire(self, now: Seconds, patience: Seconds) -> int:
        """Give up on alerts released over `patience` ago, return how many, and forget long-settled ones."""
        forget = outbox.delete().where(outbox.c.settled_at < now - _KEPT_SECONDS)
        overdue = outbox.update().where(_PENDING, outbox.c.released_at < now - patience)
        return self._database.change(
            "outbox", forget, overdue.values(fate=Fate.EXPIRED.value, settled_at=now)
        )

    def waiting(self) -> dict[str, int]:
        """Count each endpoint's alerts that are not settled. Like `Store.reading`, this is not retried."""
        query = select(outbox.c.endpoint, func.count()).where(outbox.c.fate.is_(None))
        with self._database.transaction() as connection:
            return dict(connection.execute(query.group_by(outbox.c.endpoint)).all())

    def stop(self, endpoint: str, url_digest: str, reason: str) -> None:
        row = {"endpoint": endpoint, "url_digest": url_digest, "reason": reason}
        self._database.run(lambda connection: upsert(connection, stopped_webhooks, **row), ["outbox"])

    def resume(self, endpoint: str) -> None:
        self._database.change("outbox", stopped_webhooks.delete().filter_by(endpoint=endpoint))

    def keep_stops_of(self, url_digests: Sequence[str]) -> None:
        """Resume the endpoints whose URL has changed since they were stopped."""
        changed = stopped_webhooks.c.url_digest.not_in(url_digests)
        self._database.change("outbox", stopped_webhooks.delete().where(changed))

    def stopped(self) -> dict[str, str]:
        """Return the reason, by endpoint. Like `Store.reading`, this is not retried."""
        query = select(stopped_webhooks.c.endpoint, stopped_webhooks.c.reason)
        with self._database.transaction() as connection:
            return dict(connection.execute(query.order_by(stopped_webhooks.c.endpoint)).all())

    def _set(self, numbers: Sequence[int], **values: object) -> None:
        if numbers:
            self._database.run(lambda c: execute(c, _ONE, chosen=list(numbers), **values), ["outbox"])

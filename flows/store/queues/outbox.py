"""The outbox: an alert is held, then released, then part of a message, and at last settled.

The caller gives every time, by the wall clock. Each write is safe to repeat.
"""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from openworld.flows.store.database import Database
from openworld.flows.store.ids import current_ids
from openworld.flows.store.statements import upsert
from openworld.flows.store.tables import gaps, outbox, stopped_webhooks
from openworld.schemas.alerts import Alert
from openworld.schemas.gap import Status
from openworld.schemas.time import DAY, Seconds
from openworld.schemas.update import Group

_KEPT_SECONDS = 7 * DAY  # a settled row stays this long, for whoever asks why no message came
_PENDING = outbox.c.released_at.is_not(None) & outbox.c.fate.is_(None)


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
        query = select(outbox.c.number).where(outbox.c.released_at.is_(None))
        return self._database.read(lambda connection: list(connection.scalars(query)))

    def release(self, numbers: Sequence[int], now: Seconds) -> None:
        """Let alerts go. One that was rewound since `held` has gone, or has come back with a new number."""
        self._set(numbers, released_at=now)

    def pending(self, endpoint: str, limit: int) -> list[Entry]:
        """Those of a message that has been tried come first, and then the oldest."""
        query = (
            select(outbox.c.number, outbox.c.body, outbox.c.message_id, outbox.c.not_before)
            .where(outbox.c.endpoint == endpoint, _PENDING)
            .order_by(outbox.c.message_id.is_(None), outbox.c.number)
            .limit(limit)
        )
        return self._database.read(lambda connection: [Entry(*row) for row in connection.execute(query)])

    def dismissed(self, entries: Sequence[Entry]) -> list[Entry]:
        """Return those whose gap has been dismissed since, under any id."""

        def work(connection: Connection) -> list[Entry]:
            ids = set(connection.scalars(select(gaps.c.id).where(gaps.c.status == Status.DISMISSED.value)))
            current = current_ids(connection, Group.GAP) if ids else {}
            return [entry for entry in entries if current.get(entry.alert.gap.id) in ids]

        return self._database.read(work) if entries else []

    def bundle(self, entries: Sequence[Entry], message_id: str) -> None:
        self._set([entry.number for entry in entries], message_id=message_id)

    def postpone(self, entries: Sequence[Entry], until: Seconds) -> None:
        self._set([entry.number for entry in entries], not_before=until)

    def settle(self, entries: Sequence[Entry], fate: Fate, now: Seconds) -> None:
        self._set([entry.number for entry in entries], fate=fate.value, settled_at=now)

    def delivery_times(self, endpoint: str, since: Seconds) -> list[Seconds]:
        """One per alert, oldest first."""
        delivered = (outbox.c.endpoint == endpoint) & (outbox.c.fate == Fate.DELIVERED.value)
        query = select(outbox.c.settled_at).where(delivered, outbox.c.settled_at > since)
        return self._database.read(lambda connection: sorted(connection.scalars(query)))

    def expire(self, now: Seconds, patience: Seconds) -> int:
        """Give up on alerts released over `patience` ago, return how many, and forget long-settled ones."""
        overdue: ColumnElement[bool] = _PENDING & (outbox.c.released_at < now - patience)

        def work(connection: Connection) -> int:
            connection.execute(outbox.delete().where(outbox.c.settled_at < now - _KEPT_SECONDS))
            give_up = outbox.update().where(overdue).values(fate=Fate.EXPIRED.value, settled_at=now)
            return connection.execute(give_up).rowcount

        return self._database.write(["outbox"], work)

    def waiting(self) -> dict[str, int]:
        """Count each endpoint's alerts that are not settled. Like `Store.reading`, this is not retried."""
        query = select(outbox.c.endpoint, func.count()).where(outbox.c.fate.is_(None))
        with self._database.transaction() as connection:
            return dict(connection.execute(query.group_by(outbox.c.endpoint)).all())

    def stop(self, endpoint: str, url_digest: str, reason: str) -> None:
        row = {"endpoint": endpoint, "url_digest": url_digest, "reason": reason}
        self._database.write(["outbox"], lambda connection: upsert(connection, stopped_webhooks, [row]))

    def resume(self, endpoint: str) -> None:
        self._clear_stops(stopped_webhooks.c.endpoint == endpoint)

    def keep_stops_of(self, url_digests: Sequence[str]) -> None:
        """Resume the endpoints whose URL has changed since they were stopped."""
        self._clear_stops(stopped_webhooks.c.url_digest.not_in(url_digests))

    def stopped(self) -> dict[str, str]:
        """Return the reason, by endpoint. Like `Store.reading`, this is not retried."""
        query = select(stopped_webhooks.c.endpoint, stopped_webhooks.c.reason)
        with self._database.transaction() as connection:
            return dict(connection.execute(query.order_by(stopped_webhooks.c.endpoint)).all())

    def _clear_stops(self, chosen: ColumnElement[bool]) -> None:
        statement = stopped_webhooks.delete().where(chosen)
        self._database.write(["outbox"], lambda connection: connection.execute(statement))

    def _set(self, numbers: Sequence[int], **values: object) -> None:
        statement = outbox.update().where(outbox.c.number == bindparam("chosen")).values(**values)
        if rows := [{"chosen": number} for number in numbers]:
            self._database.write(["outbox"], lambda connection: connection.execute(statement, rows))

"""The inbox: records that the intake has acknowledged, until a snapshot covers them.

A row is one request. Its `number` and `bytes` are running totals, so the backlog is the difference
between two rows. Trimming leaves the last covered row, emptied, and so no number comes twice.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from openworld.flows.store.database import Database
from openworld.flows.store.tables import inbox, rejects
from openworld.flows.store.write.projection import add_rejects
from openworld.schemas.base import Value
from openworld.schemas.outcome import Reject
from openworld.schemas.time import Seconds

_WAITING = select(inbox.c.number, inbox.c.body).where(inbox.c.body.is_not(None)).order_by(inbox.c.number)


class Backlog(Value, frozen=True):
    covered: int  # the number up to which a snapshot holds the records
    records: int
    bytes: int
    since: Seconds | None  # by the wall clock

    @property
    def end(self) -> int:
        return self.covered + self.records


class PostedBatch(NamedTuple):
    number: int
    body: str


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        body: str,
        records: int,
        now: Seconds,
        check: Callable[[Backlog], None],
        bad: Sequence[Reject] = (),
    ) -> None:
        """Commit to disk, unless `check` raises. One attempt only: it is for the sender to wait and retry.

        The `bad` among the records are listed as rejects at once, so that they show while no job runs.
        """
        with self._database.transaction(["inbox", "rejects"] if bad else ["inbox"]) as connection:
            check(_backlog(connection))
            number, size = _totals(connection)
            row = {"number": number + records, "bytes": size + len(body), "received_at": now, "body": body}
            connection.execute(inbox.insert().values(row))
            add_rejects(connection, bad, now, number + records)

    def backlog(self, *, patient: bool = False) -> Backlog:
        """A job is `patient`: it waits out an outage."""
        if patient:
            return self._database.run(_backlog)
        with self._database.transaction() as connection:
            return _backlog(connection)

    def after(self, number: int, records: int) -> list[PostedBatch]:
        """Return the next requests: those within this many records, and at least one."""
        if not self._database.may_have("SELECT 1 FROM inbox WHERE number > ? LIMIT 1", number):
            return []
        waiting = _WAITING.where(inbox.c.number > number)
        within, first = waiting.where(inbox.c.number <= number + records), waiting.limit(1)
        rows = self._database.run(lambda c: c.execute(within).all() or c.execute(first).all())
        return [PostedBatch(*row) for row in rows]

    def trim(self, covered: int) -> None:
        def work(connection: Connection) -> None:
            if connection.execute(inbox.update().filter_by(number=covered).values(body=None)).rowcount:
                connection.execute(inbox.delete().where(inbox.c.number < covered))
            # The job has now read these rejects, and has stored again those that it keeps.
            connection.execute(rejects.delete().where(rejects.c.inbox_number <= covered))

        self._database.run(work, ["inbox", "rejects"])

    def rewrite(self, change: Callable[[str], str]) -> None:
        """Pass every waiting body through `change`."""

        def work(connection: Connection) -> None:
            for number in connection.scalars(_WAITING.with_only_columns(inbox.c.number)).all():
                body = connection.scalars(select(inbox.c.body).filter_by(number=number)).one()
                if (changed := change(body)) != body:
                    connection.execute(inbox.update().filter_by(number=number).values(body=changed))

        self._database.run(work, ["inbox"])


def _totals(connection: Connection) -> tuple[int, int]:
    last = connection.execute(select(inbox.c.number, inbox.c.bytes).order_by(inbox.c.number.desc()).limit(1))
    number, size = last.first() or (0, 0)
    return number, size


def _backlog(connection: Connection) -> Backlog:
    columns = (inbox.c.number, inbox.c.bytes, inbox.c.received_at, inbox.c.body.is_(None).label("trimmed"))
    first = list(connection.execute(select(*columns).order_by(inbox.c.number).limit(2)))
    covered, covered_bytes, *_ = first.pop(0) if first and first[0].trimmed else (0, 0)
    number, size = _totals(connection)
    return Backlog(covered, number - covered, size - covered_bytes, first[0].received_at if first else None)

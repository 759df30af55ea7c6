"""The store as the flow and the command line use it. Each method is one transaction."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from msgspec.structs import replace
from sqlalchemy import Connection, Text, func, select, type_coerce, union

from openworld.flows.store import tables
from openworld.flows.store.backends import open_database
from openworld.flows.store.backends.sqlite import MemorySqlite
from openworld.flows.store.database import Database, insert_new
from openworld.flows.store.migrations import Rewrite, migrate, rewrite_text
from openworld.flows.store.queues.inbox import Inbox
from openworld.flows.store.queues.outbox import Outbox
from openworld.flows.store.read import vectors
from openworld.flows.store.read.names import NameReader
from openworld.flows.store.read.outcomes import Key
from openworld.flows.store.read.reader import Reader
from openworld.flows.store.read.samples import Question
from openworld.flows.store.tables import commands, imports, owner, salts
from openworld.flows.store.write import (
    alerts,
    continuity,
    forgetting,
    indexing,
    projection,
    retention,
)
from openworld.operators.state.users import User
from openworld.schemas.commands import Command, ImportKnowledge, Receipt
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.knowledge import Salts
from openworld.schemas.outcome import Reject
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.time import DAY, Seconds
from openworld.schemas.update import Update

_RECEIPT_SECONDS = 10.0  # longer than a batch, and shorter than a person's patience
_POLL_SECONDS = 0.05
_APPLIED = commands.c.revision.is_not(None)


class Holdings(NamedTuple):
    outcomes: int
    latest: Seconds | None


class Store:
    """Safe to share between threads. A database fault is raised as an `OpenworldError`."""

    def __init__(self, database: Database, config: StoreConfig) -> None:
        self._database = database
        self._config = config
        self._retention = retention.Retention(config.retention_days * DAY)
        self.inbox = Inbox(database)
        self.outbox = Outbox(database)

    def claim(self, state_id: str, place: str) -> None:
        """Make this the store of one state, or refuse: another's would rewind the rows to its own."""

        def work(connection: Connection) -> None:
            held = connection.execute(select(owner)).first()
            if held and held.state_id != state_id:
                raise UsageError(
                    f"the store {self._database.name} belongs to the state folder {held.place}, and "
                    f"{place} holds other state: use that folder or a backup of it, or another store.url"
                )
            if held != (state_id, place):
                connection.execute(owner.delete())
                connection.execute(owner.insert().values(state_id=state_id, place=place))

        def still_ours(connection: Connection) -> None:
            """A job on a copy of the state may have come and gone while this one was cut off."""
            if (other := connection.scalar(select(owner.c.place))) not in (None, place):
                raise OpenworldError(f"a job on {other} has taken over the store {self._database.name}")

        self._database.before_writing = None
        self._database.run(work, ["owner"])
        self._database.before_writing = still_ours

    def hold(self) -> None:
        """Keep out a job on a copy of the state, which has the same id, until `close`."""
        if not self._database.hold():
            place = self._database.value(select(owner.c.place))
            raise OpenworldError(f"a job on {place} is using the store {self._database.name}: stop it first")

    def is_held(self) -> bool:
        """Tell whether a job holds a PostgreSQL store, on whatever machine."""
        return self._database.is_held()

    def owner(self) -> str | None:
        """Return the id of the state that has claimed the store."""
        state_id: str | None = self._database.value(select(owner.c.state_id))
        return state_id

    def write(self, updates: Sequence[Update], endpoints: Collection[str] = ()) -> None:
        """Apply updates in order, hold their alerts for `endpoints`, and expire what is past retention."""
        latest = {update.context_hash: update.context for update in updates}
        rejects = [reject for update in updates for reject in update.rejects]
        clocks = {key: context.clock.timestamp() for key, context in latest.items() if context}

        def work(connection: Connection) -> None:
            for together in projection.rounds(updates):
                stored = continuity.check_updates(connection, together, self._config)
                projection.project(connection, together, stored)
                for update in together:
                    alerts.add_alerts(connection, update, endpoints)
                    for forgotten in update.forgotten:
                        forgetting.forget(connection, update.context_hash, forgotten)
            self._retention.expire(connection, clocks)
            self._add_rejects(connection, rejects)

        if updates:
            self._database.run(work, [*latest, "rejects"] if rejects else latest)

    def write_rejects(self, rejects: Sequence[Reject]) -> None:
        """Store the rejects whose ids are new."""
        if rejects:
            self._database.run(lambda connection: self._add_rejects(connection, rejects), ["rejects"])

    def write_waiting(self, traces: int, scores: int) -> None:
        """Record how many traces wait for more spans, and how many scores for their outcomes."""
        counts = tables.waiting.insert().values(traces=traces, scores=scores)
        self._database.change("waiting", tables.waiting.delete(), counts)

    def record_pipeline(self, pipeline: Pipeline) -> None:
        """Let a server with no state folder embed as the job does."""
        self._database.run(lambda connection: vectors.record_pipeline(connection, pipeline), ["embedding"])

    def salts(self) -> Salts | None:
        held: Salts | None = self._database.value(select(salts.c.body))
        return held

    def first_salts(self, rewrite: Rewrite, make: Callable[[], Salts]) -> Salts:
        """Unless another process was first, rewrite all text and then record the salts that `make` gives."""

        def work(connection: Connection) -> tuple[Salts, bool]:
            if held := connection.scalar(select(salts.c.body)):
                return held, False
            if changed := rewrite_text(connection, rewrite):
                rewrite_text(connection, rewrite)  # with what it has learned from the first pass
            made = make()
            connection.execute(salts.insert().values(number=1, body=made))
            return made, changed

        made, changed = self._database.run(work, ["salts"])
        if changed:
            self.compact()
        return made

    def record_salts(self, new: Salts) -> None:
        self._database.change("salts", salts.update().values(body=new))

    def queue(self, command: Command) -> int:
        """Put a command at the end of the queue, and return its number."""
        token = uuid4().hex

        def work(connection: Connection) -> int:
            if earlier := connection.scalar(select(commands.c.number).filter_by(token=token)):
                return int(earlier)
            # Each number follows one that is committed. A sequence could show 2 before 1, and a
            # reader that had passed 2 would never see 1.
            number = continuity.last_command(connection) + 1
            body, seen = replace(command, number=number), NameReader(connection).seen(command)
            if isinstance(body, ImportKnowledge):  # the log is kept for good, and this holds users' text
                connection.execute(imports.insert().values(number=number, body=body.payload))
                body = replace(body, payload=b"")
            row = {"number": number, "token": token, "context_hash": command.context_hash}
            connection.execute(commands.insert().values(**row, body=body, seen=seen))
            return number

        return self._database.run(work, ["commands"])

    def wait_for_receipts(
        self, numbers: Sequence[int], is_running: Callable[[], bool], apply: Callable[[], object]
    ) -> list[Receipt] | None:
        """Wait for a job to apply these commands, or call `apply` if none runs. None if any stays queued."""
        deadline = time.monotonic() + _RECEIPT_SECONDS
        while True:
            running = is_running()  # asked first: a job may leave its receipt and then end
            if not running:
                try:
                    apply()
                except OpenworldError as error:
                    cause = f"the command is queued, but could not be applied yet: {error}"
                    raise type(error)(cause) from error
            with self.reading() as reader:
                receipts = [receipt for number in numbers if (receipt := reader.receipt(number))]
            if len(receipts) == len(numbers):
                return receipts
            if time.monotonic() >= deadline or not (running or is_running()):
                return None
            time.sleep(_POLL_SECONDS)

    def ask(self, questions: Mapping[Key, Question]) -> None:
        """Add runs to the review's queue, except those that another reviewer has just added."""

        def work(connection: Connection) -> None:
            for (context_hash, number), question in questions.items():
                run = {"context_hash": context_hash, "outcome_number": number}
                insert_new(connection, tables.questions, **run, **question._asdict())

        self._database.run(work, ["questions"])

    def commands_after(self, number: int) -> list[Command]:
        """Return the later commands in order, applied or not: only the snapshot knows which are due."""
        if not self._database.may_have("SELECT 1 FROM commands WHERE number > ? LIMIT 1", number):
            return []
        query = select(commands.c.body, imports.c.body).where(commands.c.number > number)
        query = query.outerjoin(imports, imports.c.number == commands.c.number).order_by(commands.c.number)
        rows = self._database.rows(query)
        return [replace(command, payload=payload) if payload else command for command, payload in rows]

    def resume_commands(self, taken: int) -> None:
        """Refuse, or mend, a queue that is shorter than what the state has taken from it."""
        self._database.run(lambda c: continuity.check_commands(c, taken, self._config), ["commands"])

    def drop_applied_imports(self) -> None:
        """Call this only when the snapshot has caught up with the store."""
        applied = imports.c.number.in_(select(commands.c.number).where(_APPLIED))
        self._database.change("commands", imports.delete().where(applied))

    def context_hashes(self) -> list[str]:
        """Return every context that has rows for a resume to rewind."""
        query = union(select(tables.contexts.c.context_hash), select(commands.c.context_hash).where(_APPLIED))
        return sorted(row.context_hash for row in self._database.rows(query))

    def holdings(self, user_ids: Collection[str]) -> Holdings:
        """Count the stored outcomes of a user, under any of these ids."""
        outcomes = tables.outcomes
        query = select(func.count(), func.max(outcomes.c.time)).where(outcomes.c.user_id.in_(user_ids))
        return Holdings(*self._database.rows(query)[0])

    def forget_rejects(self, digests: Collection[int]) -> int:
        """Remove and count the rejects that name a user. They belong to no context, so no update does it."""
        return self._database.run(lambda c: forgetting.remove_rejects(c, User(digests)), ["rejects"])

    def last_forgetting(self) -> int:
        """Return the number of the last command to forget that has been applied, or 0."""
        forgets = type_coerce(commands.c.body, Text).contains('"forget_user"')
        return self._database.value(select(func.max(commands.c.number)).where(forgets, _APPLIED)) or 0

    def compact(self) -> bool:
        """Leave nothing of deleted rows in a SQLite file or its log. False if a reader was in the way."""
        self._database.run(indexing.erase_deleted, ["words"])
        return self._database.compact()

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """Read the store as it is at one moment, whatever a job writes meanwhile. This is not retried."""
        with self._database.transaction() as connection:
            yield Reader(connection)

    def close(self) -> None:
        self._database.close()

    def _add_rejects(self, connection: Connection, rejects: Sequence[Reject]) -> None:
        if rejects:
            projection.add_rejects(connection, rejects, time.time())
            retention.expire_rejects(connection, self._config.max_rejects)


def open_store(config: StoreConfig, state: Path, *, create: bool) -> Store:
    """Open the store and migrate it if need be. Without `create`, a missing one is a `NoStoreError`."""
    return Store(open_database(config, state, create=create), config)


def open_memory_store(config: StoreConfig) -> Store:
    """Make an empty store that lasts until `close`, for one thread at a time."""
    return Store(migrate(MemorySqlite(), create=True), config)

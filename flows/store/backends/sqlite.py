"""The store in a SQLite file, or in memory."""

import os
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, QueuePool, StaticPool, create_engine

from openworld.flows.store.database import Database, cursor
from openworld.flows.store.migrations import NoStoreError

_BUSY_SECONDS = 60  # how long a writer waits for another. Readers never wait
_CACHE_KIB = 16_384  # a batch touches pages all over a context's fingerprints, which pass SQLite's own 2 MB


class MemorySqlite(Database):
    """Its one connection is the database."""

    def __init__(self) -> None:
        options = {"isolation_level": None, "check_same_thread": False}
        super().__init__("in memory", create_engine("sqlite://", connect_args=options, poolclass=StaticPool))

    def _begin(self, connection: Connection, writes: Collection[str]) -> None:
        cursor(connection).execute("BEGIN")


class Sqlite(Database):
    def __init__(self, file: Path, *, create: bool) -> None:
        super().__init__(str(file), create_engine("sqlite://", creator=self._connect, poolclass=QueuePool))
        self._file, self._create = file, create
        self._poller: sqlite3.Connection | None = None  # a loan from the pool would cost more than a poll
        try:
            if create:
                file.parent.mkdir(parents=True, exist_ok=True)
            elif not file.exists():
                raise NoStoreError(self.name)
        except OSError as error:
            raise self._error(error.strerror) from error

    def may_have(self, query: str, *parameters: object) -> bool:
        with self._explaining():
            self._poller = self._poller or self._connect()
            return bool(self._poller.execute(query, parameters).fetchall())

    def compact(self) -> bool:
        with self._explaining(), closing(self._connect()) as connection:
            connection.execute("VACUUM")
            busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        return not busy

    def close(self) -> None:
        super().close()
        if self._poller:
            self._poller.close()
            self._poller = None

    def _begin(self, connection: Connection, writes: Collection[str]) -> None:
        # A writer that took its lock only after reading would fail instead of waiting.
        cursor(connection).execute("BEGIN IMMEDIATE" if writes else "BEGIN")

    def _connect(self) -> sqlite3.Connection:
        file = self._file
        # A reader needs the write-ahead log's files. Where there are none and it may not make them, as in
        # a backup or another user's folder, no job is writing, and the database alone is whole.
        frozen = not (self._create or os.access(file.parent, os.W_OK) or Path(f"{file}-wal").exists())
        connection = sqlite3.connect(
            file.absolute().as_uri() + ("?immutable=1" if frozen else ""),
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,  # the driver's own BEGIN would leave out reads and migrations
            check_same_thread=False,  # the pool lends a connection to one thread at a time
        )
        if self._create:
            _use_write_ahead_log(connection)
        # A snapshot may cover a write as soon as it returns, so the write must outlast a power cut.
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        connection.execute("PRAGMA secure_delete = ON")  # for a user who is forgotten under a running job
        return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """The file remembers this. Of two processes that ask at once, SQLite fails one without waiting."""
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY":
            raise

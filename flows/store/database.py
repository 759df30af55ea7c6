"""Transactions and their retries, the schema's version, and the database's faults as one-line errors."""

import logging
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
from sqlalchemy import Connection, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from openworld.flows.store import migrations
from openworld.flows.store.backends.sqlite import MemorySqlite, Sqlite
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError, UsageError

if TYPE_CHECKING:
    from openworld.flows.store.backends.postgres import Postgres

FILE_NAME = "store.sqlite"
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0  # seconds between attempts. Each pause is twice the last

_log = logging.getLogger("openworld")
_Result = TypeVar("_Result")


class NoStoreError(OpenworldError):
    """No run has made the store yet."""


class _OutageError(OpenworldError):
    """A transient fault, which is worth retrying."""


class Database:
    """One database whose schema is at this version. Opening it fails at once if it is unreachable."""

    def __init__(self, config: StoreConfig, state: Path | None, *, create: bool) -> None:
        self._backend = MemorySqlite() if state is None else _choose_backend(config, state, create=create)
        self._retry_seconds = config.retry_seconds
        self.name = self._backend.name
        self.before_writing: Callable[[Connection], None] | None = None  # it may refuse, by raising
        try:
            self._migrate(create=create)
        except OSError as error:
            self.close()
            raise OpenworldError(self._fault(error.strerror)) from error
        except BaseException:
            self.close()
            raise

    def read(self, work: Callable[[Connection], _Result]) -> _Result:
        """Do `work` in a transaction, waiting out an outage."""
        return self._retrying(work, ())

    def write(self, subjects: Collection[str], work: Callable[[Connection], _Result]) -> _Result:
        """Like `read`. `work` must be safe to repeat, because a commit's answer can be lost."""
        return self._retrying(work, subjects)

    @contextmanager
    def transaction(self, writes: Collection[str] = ()) -> Iterator[Connection]:
        """Commit all or nothing, in one attempt. Writers of the same subject take turns."""
        with self._explaining(), self._backend.engine.begin() as connection:
            if writes:
                self._backend.begin_writing(connection, writes)
                if self.before_writing:
                    self.before_writing(connection)
            else:
                self._backend.begin_reading(connection)
            yield connection

    def may_have(self, query: str, *parameters: object) -> bool:
        """False if a query surely finds no row. On SQLite, that takes a fraction of a transaction's time."""
        with self._explaining():
            return not isinstance(self._backend, Sqlite) or self._backend.has(query, parameters)

    def hold(self) -> bool:
        """Mark the database as a running job's until `close`. False if it is another's.

        A SQLite file is on one machine, where the state folder's lock does this.
        """
        with self._explaining():
            return isinstance(self._backend, Sqlite) or self._backend.hold()

    def is_held(self) -> bool:
        with self.transaction() as connection:
            return not isinstance(self._backend, Sqlite) and self._backend.is_held(connection)

    def compact(self) -> bool:
        with self._explaining():
            return not isinstance(self._backend, Sqlite) or self._backend.compact()

    def close(self) -> None:
        self._backend.close()

    def _retrying(self, work: Callable[[Connection], _Result], writes: Collection[str]) -> _Result:
        deadline, pause = None, _FIRST_PAUSE
        while True:
            try:
                with self.transaction(writes) as connection:
                    result = work(connection)
            except _OutageError as error:
                if deadline is None:
                    deadline = time.monotonic() + self._retry_seconds
                    _log.warning("%s; trying again for up to %g s", error, self._retry_seconds)
                if time.monotonic() >= deadline:
                    raise OpenworldError(f"{error}; gave up after {self._retry_seconds:g} s") from error
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            else:
                if deadline is not None:
                    _log.info("The store %s answers again.", self.name)
                return result

    def _migrate(self, *, create: bool) -> None:
        version = None
        if create or not isinstance(self._backend, Sqlite) or self._backend.file.exists():
            with self.transaction() as connection:
                version = migrations.stored_version(connection)
        if version == str(migrations.VERSION):
            return
        if version is None and not create:
            raise NoStoreError(f"there is no store at {self.name}")
        if version is not None and version not in map(str, range(1, migrations.VERSION)):
            raise OpenworldError(
                f"the store {self.name} has schema version {version}, and this openworld reads up to "
                f"version {migrations.VERSION}: upgrade openworld"
            )
        with self.transaction(["schema"]) as connection:
            migrations.upgrade(connection)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        backend = self._backend
        try:
            yield
        except (DBAPIError, backend.engine.dialect.loaded_dbapi.Error) as error:
            fault = getattr(error, "orig", None) or error
            if isinstance(backend, Sqlite):
                raise OpenworldError(self._fault(fault)) from error
            kind = _OutageError if backend.is_transient(fault) else OpenworldError
            raise kind(self._fault(backend.explain(fault))) from error
        except msgspec.DecodeError as error:
            raise OpenworldError(self._fault(f"a row is damaged ({error})")) from error

    def _fault(self, cause: object) -> str:
        return f"cannot use the store {self.name}: {' '.join(str(cause).split())}"


def _choose_backend(config: StoreConfig, state: Path, *, create: bool) -> "Sqlite | Postgres":
    if config.url is None:
        return Sqlite(state / FILE_NAME, create=create)
    if _POSTGRES.match(config.url):
        from openworld.flows.store.backends.postgres import Postgres

        return Postgres(config.url, config.password_file, config.timeout_seconds)
    try:
        parsed = make_url(config.url)
    except (ArgumentError, ValueError):
        # The URL is left out of the message, because it may hold a password.
        raise UsageError(
            "store.url is not a database URL, such as sqlite:///store.sqlite or postgresql://host/database"
        ) from None
    if parsed.get_backend_name() != "sqlite":
        raise UsageError(f"store.url names {parsed.get_backend_name()}: choose sqlite or postgresql")
    if not parsed.database or parsed.database == ":memory:":
        raise UsageError("store.url must name a file, such as sqlite:///store.sqlite")
    return Sqlite(Path(parsed.database), create=create)

"""The store in a PostgreSQL database, which several processes and machines may share."""

import logging
import os
import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any, TypeVar
from zlib import crc32

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, event, text
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from openworld.flows.store.database import Database
from openworld.flows.system.disk import read_secret
from openworld.schemas.config import StoreConfig
from openworld.schemas.errors import OpenworldError, UsageError

# A host that has gone is noticed in seconds, where TCP alone would take a quarter of an hour or more.
_DEFAULTS = {
    "fallback_application_name": "openworld",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",  # milliseconds
}
_CONNECT_SECONDS = "5"
_ENCODINGS = ("UTF8", "SQL_ASCII")  # the second stores bytes as they come

_LOCK_SPACE = crc32(b"openworld") >> 1  # sets our advisory locks apart from other programs'
_LOCK_COUNT = 61  # more lets more writers overlap, but a server allows 64 per connection by default
_BEGIN_WRITING = text("""
    SELECT
        -- A writer whose machine has gone must not keep its locks.
        set_config('idle_in_transaction_session_timeout', '60s', true),
        -- A snapshot may cover a write as soon as it returns, so the write must outlast a crash.
        set_config('synchronous_commit',
                   coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), true),
        (SELECT count(pg_advisory_xact_lock(CAST(:space AS integer), lock))
         FROM unnest(CAST(:locks AS integer[])) AS lock)
""")
_JOB_LOCK = _LOCK_COUNT
_HEARTBEAT_SECONDS = 0.4  # a pooler's timeouts close a connection that is silent, and none is under a second
# A pooler may lend a session, with its locks, to the next client. Only a transaction stays ours.
_HOLD = f"""
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;  -- at another, its snapshot would hold back VACUUM
    SELECT set_config(name, '0', true) FROM pg_settings
    WHERE name IN ('idle_in_transaction_session_timeout', 'transaction_timeout');
    -- The server frees the lock of a job whose machine has gone.
    SET LOCAL tcp_keepalives_idle = 10; SET LOCAL tcp_keepalives_interval = 5;
    SET LOCAL tcp_keepalives_count = 3;
    SET LOCAL lock_timeout = '2s';  -- it may not have noticed yet that the last job was killed
    SELECT pg_advisory_xact_lock({_LOCK_SPACE}, {_JOB_LOCK})
"""
_IS_HELD = text(f"""
    SELECT count(*) > 0 FROM pg_locks JOIN pg_database ON pg_database.oid = pg_locks.database
    WHERE datname = current_database() AND locktype = 'advisory' AND granted
      AND classid = {_LOCK_SPACE} AND objid = {_JOB_LOCK}
""")
# SQLSTATEs: a lost connection, a deadlock, no free connection, a shutdown or a start, a primary that
# has become a standby, and a transaction or a lock that timed out.
_TRANSIENT = ("08", "40", "53300", "57P", "25006", "25P03", "55P03")
_PREAMBLE = re.compile(r"^(connection (is bad|failed): )?(connection to server .*? failed: )?(FATAL: +)?")
_PAUSES = wait_exponential(0.1, max=2)  # seconds between attempts

_Result = TypeVar("_Result")
_log = logging.getLogger("openworld")
# The driver warns of its own clean-up on a connection that we report as lost.
logging.getLogger("psycopg").setLevel(logging.ERROR)


class _OutageError(OpenworldError):
    """A transient fault, which is worth retrying."""


class _Connection(psycopg.Connection[Any]):
    """Gives up on a server or a pooler that hangs while its host still answers, which TCP does not notice."""

    timeout_seconds = float("inf")

    def wait(self, gen: PQGen[_Result], *arguments: Any, **options: Any) -> _Result:
        try:
            return super().wait(self._watched(gen), *arguments, **options)
        except TimeoutError:
            self.close()  # a late answer would be taken for the next query's
            cause = f"no answer in {self.timeout_seconds:g} s (store.timeout_seconds)"
            raise psycopg.OperationalError(cause) from None

    def _watched(self, exchange: PQGen[_Result]) -> PQGen[_Result]:
        """The driver resumes an exchange when its socket is ready, and with nothing ten times a second."""
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.timeout_seconds:
                    raise TimeoutError
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: _Result = end.value
            return result


class Postgres(Database):
    def __init__(self, url: str, config: StoreConfig) -> None:
        self._settings = _DEFAULTS | _parse(url) | {"client_encoding": "UTF8"}
        self._settings.setdefault("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS))
        self._config = config
        self._holder: _Connection | None = None
        self._among_threads = Lock()
        self._closed = Event()
        engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            paramstyle="format",  # by position, as `database.execute` gives them
            isolation_level="READ COMMITTED",  # a writer must see what the one that it waited for wrote
            pool_pre_ping=True,
            max_overflow=-1,  # a thread holds one connection at most, so the threads bound them
        )
        event.listen(engine, "checkout", lambda *_: self._keep_lock())  # before each transaction
        super().__init__(_name(self._settings), engine)

    def run(self, work: Callable[[Connection], _Result], writes: Collection[str] = ()) -> _Result:
        seconds = self._config.retry_seconds
        try:
            return super().run(work, writes)
        except _OutageError as error:
            _log.warning("%s; trying again for up to %g s", error, seconds)
        is_outage = retry_if_exception_type(_OutageError)
        retrying = Retrying(retry=is_outage, wait=_PAUSES, stop=stop_after_delay(seconds), reraise=True)
        try:
            result: _Result = retrying(super().run, work, writes)
        except _OutageError as error:
            raise OpenworldError(f"{error}; gave up after {seconds:g} s") from error
        _log.info("The store %s answers again.", self.name)
        return result

    def hold(self) -> bool:
        with self._explaining():
            if taken := self._take_lock():
                Thread(target=self._heartbeat, name="store-lock", daemon=True).start()
        return taken

    def is_held(self) -> bool:
        with self.transaction() as connection:
            return bool(connection.scalar(_IS_HELD))

    def close(self) -> None:
        self._closed.set()
        super().close()
        with self._among_threads:
            if self._holder is not None:
                self._holder.close()
                self._holder = None

    def _begin(self, connection: Connection, writes: Collection[str]) -> None:
        """A writer keeps out the other writers of its subjects. A reader sees one moment throughout."""
        if locks := sorted({crc32(subject.encode()) % _LOCK_COUNT for subject in writes}):  # so, no deadlock
            connection.execute(_BEGIN_WRITING, {"space": _LOCK_SPACE, "locks": locks})
        else:
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def _error(self, fault: object) -> OpenworldError:
        line = str(fault).strip().partition("\n")[0]  # the others are advice, or quote a row
        error = super()._error(_PREAMBLE.sub("", line))
        state = getattr(fault, "sqlstate", None)
        is_transient = state.startswith(_TRANSIENT) if state else isinstance(fault, psycopg.OperationalError)
        return _OutageError(str(error)) if is_transient else error

    def _take_lock(self) -> bool:
        connection = self._connect()
        try:
            connection.execute(_HOLD)
        except psycopg.Error as error:
            connection.close()
            if isinstance(error, psycopg.errors.LockNotAvailable):
                return False
            raise
        self._holder = connection
        return True

    def _keep_lock(self) -> None:
        """Make sure that a job still has its lock. If the connection that held it has gone, take it again."""
        with self._among_threads:
            if self._holder is None:
                return
            try:
                # A query would take a snapshot, and CREATE INDEX CONCURRENTLY would wait for the job's end.
                self._holder.execute("SHOW lock_timeout", prepare=False)
            except psycopg.Error:
                self._holder.close()
                if not self._take_lock():
                    # Transient, since the server may still count our lost connection as the holder.
                    raise psycopg.OperationalError("another job has taken it over") from None

    def _heartbeat(self) -> None:
        while not self._closed.wait(_HEARTBEAT_SECONDS):
            with suppress(psycopg.Error, OpenworldError):  # the job's next transaction reports it
                self._keep_lock()

    def _connect(self) -> _Connection:
        settings: dict[str, Any] = dict(self._settings)
        if file := self._config.password_file:  # read each time, so that it can change under a running job
            settings["password"] = read_secret(Path(file), "store.password_file")
        connection = _Connection.connect(**settings)
        connection.timeout_seconds = self._config.timeout_seconds
        try:
            if (encoding := connection.info.parameter_status("server_encoding")) not in _ENCODINGS:
                raise UsageError(f"the store {self.name} has the encoding {encoding}: create it with UTF8")
            # A pooler makes up the process id in its greeting, and its sessions share no prepared statements.
            if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
                connection.prepare_threshold = None
            connection.commit()
        except BaseException:
            connection.close()
            raise
        return connection


def _parse(url: str) -> dict[str, str]:
    """No message quotes the URL, and neither may one of libpq's."""
    rest = url.partition("://")[2]
    # Otherwise a part of the password would be taken for the host or the database, and be shown.
    if "@" in rest and not re.fullmatch(r"[^@/?]*@[^@]*", rest):
        raise UsageError(
            "store.url is ambiguous: in a name or password, write @ as %40, / as %2F and ? as %3F"
        )
    try:
        settings = {name: str(value) for name, value in conninfo_to_dict(f"postgresql://{rest}").items()}
        if not re.fullmatch(r"[\d,]*", settings.get("port", "")):
            raise ValueError
    except (psycopg.Error, ValueError):
        raise UsageError(
            "store.url is not a PostgreSQL URL, such as postgresql://user@host:5432/database?sslmode=require "
            "(in a password, write % as %25 and a space as %20)"
        ) from None
    return settings


def _name(settings: dict[str, str]) -> str:
    host, port, database = (
        settings.get(name) or os.environ.get(variable, "")
        for name, variable in (("host", "PGHOST"), ("port", "PGPORT"), ("dbname", "PGDATABASE"))
    )
    return f"postgresql://{host}{port and ':'}{port}/{database}"

"""A PostgreSQL connection that gives up on a silent server, and knows if a pooler stands between.

TCP notices a host that has gone, but not a server or a pooler that hangs while its host still answers.
"""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

_Result = TypeVar("_Result")


class _NoAnswerError(psycopg.OperationalError):
    pass


class TimeoutConnection(psycopg.Connection[Any]):
    timeout_seconds = float("inf")
    pooled = False

    def notice_pooler(self) -> None:
        """A pooler greets its client with a process id of its own making."""
        self.pooled = self.execute("SELECT pg_backend_pid()").fetchone() != (self.info.backend_pid,)
        self.commit()
        if self.pooled:  # the next transaction may get a session that has not prepared the statement
            self.prepare_threshold = None

    def wait(self, gen: PQGen[_Result], *arguments: Any, **options: Any) -> _Result:
        try:
            return super().wait(self._watched(gen), *arguments, **options)
        except _NoAnswerError:
            self.close()  # a late answer would be taken for the next query's
            raise

    def _watched(self, exchange: PQGen[_Result]) -> PQGen[_Result]:
        """The driver resumes an exchange when its socket is ready, and with nothing ten times a second."""
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.timeout_seconds:
                    raise _NoAnswerError(f"no answer in {self.timeout_seconds:g} s (store.timeout_seconds)")
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: _Result = end.value
            return result

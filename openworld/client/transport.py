"""Requests to one server, over connections that are kept open. It follows no redirect and no proxy."""

import json
import logging
import random
import time
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import urlsplit

_IDLE_CONNECTIONS = 8
_ANSWER_BYTES = 1 << 20
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0  # seconds after a failure, doubling
_LONGEST_RETRY_AFTER = 600.0  # a proxy's wild header must not silence the client for days
_JITTER = random.SystemRandom()  # so that an agent's seeded draws are not disturbed

log = logging.getLogger("openworld.client")


class Answer(NamedTuple):
    status: int
    body: Any  # None unless it is JSON
    retry_after: float = 0.0

    def __str__(self) -> str:
        cause = self.body.get("error") if isinstance(self.body, dict) else None
        return f"status {self.status}" + (f", {cause!r}" if cause else "")


class Transport:
    """Safe to share between threads."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("the server's URL must start with http:// or https://, and name a host")
        if parts.username or parts.password:
            raise ValueError("the server's URL must hold no password: pass a token")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token holds a character that no token has")
        self._kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._host, self._port = parts.hostname, parts.port or self._kind.default_port
        self._prefix, self._timeout = parts.path.rstrip("/"), timeout
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._idle: list[HTTPConnection] = []

    def send(self, path: str, body: bytes | None = None) -> Answer:
        """POST a body, or else GET. All are safe to repeat, so one on a closed connection is sent again."""
        with suppress(IndexError, ConnectionError):
            return self._request(self._idle.pop(), path, body)
        return self._request(self._kind(self._host, self._port, timeout=self._timeout), path, body)

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()

    def _request(self, connection: HTTPConnection, path: str, body: bytes | None) -> Answer:
        reusable, headers = False, self._headers | {"Content-Type": "application/json"}
        try:
            with suppress(BrokenPipeError):  # a server may refuse a body, and hang up, before its end
                connection.request("GET" if body is None else "POST", self._prefix + path, body, headers)
            response = connection.getresponse()
            content = response.read(_ANSWER_BYTES)
            reusable = response.isclosed() and response.status < 300
        finally:
            if reusable and len(self._idle) < _IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()
        return Answer(response.status, _parse(content), _seconds(response.getheader("Retry-After", "")))


class Backoff:
    """How long to leave a failing server alone. `consequence` is logged once for each outage."""

    def __init__(self, consequence: str) -> None:
        self._consequence, self._failures, self._until = consequence, 0, 0.0

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._until - time.monotonic())

    def fail(self, cause: Answer | Exception) -> None:
        if self.seconds_left:  # threads that failed together count once
            return
        if not self._failures:
            log.warning("%s: %s", self._consequence, cause if isinstance(cause, Answer) else repr(cause))
        pause = min(_FIRST_PAUSE * 2 ** min(self._failures, 10), _LONGEST_PAUSE)
        pause *= _JITTER.uniform(0.5, 1)  # so that a fleet of agents does not come back at one instant
        self._failures += 1
        self._until = time.monotonic() + max(pause, cause.retry_after if isinstance(cause, Answer) else 0)

    def succeed(self) -> None:
        self._failures, self._until = 0, 0.0


def encode(value: object) -> bytes:
    return json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False).encode(errors="replace")


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist"):  # an array or a number from NumPy or PyTorch
        return value.tolist()
    if hasattr(value, "keys"):
        return dict(value)
    return list(value) if hasattr(value, "__iter__") else str(value)


def _parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except ValueError:
        return None


def _seconds(retry_after: str) -> float:
    try:
        is_number = retry_after.strip().isdigit()
        seconds = (
            int(retry_after) if is_number else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return 0.0
    return max(0.0, min(seconds, _LONGEST_RETRY_AFTER))

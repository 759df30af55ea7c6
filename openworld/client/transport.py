"""Requests to one server, over connections that are kept open. It follows no redirect and no proxy."""

import json
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

_IDLE_CONNECTIONS = 8
_ANSWER_BYTES = 1 << 20
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0  # seconds after a failure, doubling
_LONGEST_RETRY_AFTER = 600.0  # a proxy's wild header must not silence the client for days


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

    def post(self, path: str, body: bytes) -> Answer:
        return self._send(path, body)

    def get(self, path: str, query: Mapping[str, object]) -> Answer:
        return self._send(f"{path}?{urlencode(query)}", None)

    def _send(self, path: str, body: bytes | None) -> Answer:
        """Every request is safe to repeat, so one that finds its connection closed is sent again at once."""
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
    """How long to leave a server alone."""

    def __init__(self) -> None:
        self.failing = False
        self._until, self._pause = 0.0, _FIRST_PAUSE
        self._random = random.Random()  # its own, so that an agent's seeded draws are not disturbed

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._until - time.monotonic())

    def fail(self, at_least: float = 0.0) -> None:
        # Spread out, so that a fleet of agents does not come back at one instant.
        self._until = time.monotonic() + max(at_least, self._pause * self._random.uniform(0.5, 1))
        self.failing, self._pause = True, min(2 * self._pause, _LONGEST_PAUSE)

    def succeed(self) -> None:
        self.failing, self._until, self._pause = False, 0.0, _FIRST_PAUSE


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

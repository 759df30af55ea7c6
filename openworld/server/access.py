"""Who may call which route: by a token or, on a server with none, by the user of the machine."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any

from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from msgspec.structs import replace

from openworld.flows.system.disk import read_secret
from openworld.flows.system.identity import login_name
from openworld.schemas.base import Value
from openworld.schemas.config import ServerConfig
from openworld.schemas.errors import UsageError
from openworld.server.errors import RefusalError

_SHORTEST = 16  # characters. Guesses are not throttled, so a token must be beyond them
_OTHER_USER = (
    "another user of this machine started the server: to read or triage, have them set "
    "OPENWORLD_SERVER_READ_TOKEN or OPENWORLD_SERVER_TRIAGE_TOKEN"
)
_ENTRY = re.compile(r"(?:(?P<name>[\w.@+-]{1,64}):)?(?P<token>[A-Za-z0-9._~+/=-]+)")

_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_ROOT = 0  # who could read the state folder anyway, and who forwards a container's ports


class Right(StrEnum):
    READ = "read"
    INTAKE = "intake"
    TRIAGE = "triage"


class Caller(Value, frozen=True, kw_only=True):
    tokens_required: bool
    name: str | None  # of the token or, on a server without tokens, of the user who started it
    rights: tuple[Right, ...]


_STRANGER = Caller(tokens_required=True, name=None, rights=())


class Tokens:
    """With none set, the server's own user has every right, and the machine's others that of intake."""

    def __init__(self, config: ServerConfig) -> None:
        self._own_user = Caller(tokens_required=False, name=login_name(), rights=tuple(Right))
        self._callers: dict[bytes, Caller] = {}  # by digest, so that a lookup's time tells nothing of a token
        for right in Right:
            for name, token in _read_tokens(config, right):
                known = self._callers.get(_digest(token), _STRANGER)
                held = {*known.rights, right, Right.READ if right is Right.TRIAGE else right}
                rights = tuple(each for each in Right if each in held)
                self._callers[_digest(token)] = replace(known, name=known.name or name, rights=rights)

    def __bool__(self) -> bool:
        return bool(self._callers)

    async def guard(self, connection: ASGIConnection[Any, Any, Any, Any], route: BaseRouteHandler) -> None:
        scheme, _, token = connection.headers.get("authorization", "").strip().partition(" ")
        digest = _digest(token.strip() if scheme.lower() == "bearer" else "")
        caller = connection.state.caller = self._callers.get(digest, _STRANGER) if self else self._own_user
        needed = rights_for(route, str(connection.scope.get("method")))
        if not self and needed and Right.INTAKE not in needed:
            client, server = connection.scope["client"], connection.scope["server"]
            if client and server and is_another_users(client[1], server[1] or 0):
                raise RefusalError(403, _OTHER_USER)
        if not needed or set(needed) & set(caller.rights):
            return
        right = " or ".join(needed)
        if caller.rights:
            raise RefusalError(403, f"this token lacks the {right} right")
        cause = "the token is not known" if "authorization" in connection.headers else "a token is needed"
        advice = f"send `Authorization: Bearer TOKEN`, with the {right} right"
        raise RefusalError(401, f"{cause}: {advice}", {"WWW-Authenticate": 'Bearer realm="openworld"'})


def rights_for(route: BaseRouteHandler, method: str) -> tuple[Right, ...]:
    """Any one of these admits a caller. A route overrides them with `rights=`, where () admits anyone."""
    default = (Right.READ,) if method.upper() in ("GET", "HEAD", "OPTIONS") else (Right.TRIAGE,)
    rights: tuple[Right, ...] = route.opt.get("rights", default)
    return rights


def _read_tokens(config: ServerConfig, right: Right) -> Iterator[tuple[str | None, str]]:
    """Yield each name and token that has this right."""
    setting = f"server.{right}_token"
    given, file = getattr(config, f"{right}_token"), getattr(config, f"{right}_token_file")
    if given is not None and file is not None:
        raise UsageError(f"set {setting} or {setting}_file, not both")
    if file is not None:
        setting += "_file"
        given = read_secret(Path(file), setting)
    if given is None:
        return
    for place, entry in enumerate(given.replace(",", " ").split() or [""], 1):
        found = _ENTRY.fullmatch(entry)
        if not found or len(found["token"]) < _SHORTEST:
            raise UsageError(
                f"{setting}: entry {place} must be TOKEN or NAME:TOKEN, where a token has at least "
                f"{_SHORTEST} letters, digits or ._~+/=-. Make one with `openssl rand -hex 24`"
            )
        yield found["name"], found["token"]


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


def is_another_users(client_port: int, server_port: int) -> bool:
    """Tell whether another user's program is at the other end of a connection on loopback.

    Only Linux lists its sockets, so elsewhere this is false. A socket that has closed counts as another's.
    """
    rows = []
    for table in _TABLES:
        with suppress(OSError):
            rows += [line.split() for line in table.read_text().splitlines()[1:]]
    server, client = f":{server_port:04X}", f":{client_port:04X}"
    if not any(row[1].endswith(server) for row in rows):
        return False
    owners = {
        int(user) if inode != "0" else None
        for _, local, remote, _, _, _, _, user, _, inode, *_ in rows
        if local.endswith(client) and remote.endswith(server)
    }
    return not owners or not owners <= {os.geteuid(), _ROOT}

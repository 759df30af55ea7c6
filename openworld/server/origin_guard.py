"""What keeps other web sites out: checks on Host and on a request's origin, and every response's headers."""

from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from litestar.datastructures import Headers
from litestar.enums import ScopeType
from litestar.response.base import ASGIResponse
from litestar.serialization import encode_json
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from openworld.server.errors import Problem

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    b"content-security-policy": _POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"x-frame-options": b"DENY",
    b"referrer-policy": b"same-origin",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
    b"permissions-policy": b"camera=(), geolocation=(), microphone=()",
    b"cache-control": b"no-store",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def is_api(path: str) -> bool:
    return path.lstrip("/").partition("/")[0] in ("api", "v1")


def host_name(authority: str) -> str:
    """Return the host in `HOST[:PORT]`, or nothing if that is malformed."""
    with suppress(ValueError):
        parts = urlsplit(f"//{authority}")
        if parts.netloc == authority and "@" not in authority and parts.port != 0:
            return (parts.hostname or "").removesuffix(".")
    return ""


class OriginGuard:
    """Wraps the whole application, so that it also covers what no route answers."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app = app
        self._hosts = frozenset(filter(None, hosts))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS.items()]
            await send(message)

        app = self._app
        if scope["type"] == ScopeType.HTTP and (cause := self._objection(scope)):
            app = ASGIResponse(body=encode_json(Problem(cause)), status_code=403)
        await app(scope, receive, send_with_headers)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope["headers"])
        authority = headers.get("host", "")
        host, (own_address, _) = host_name(authority), scope["server"] or ("", 0)
        if not (host and (is_loopback(host) or host == own_address or host in self._hosts)):
            return f"the Host {authority[:100]!r} is not this server's: add its name to server.allowed_hosts"
        # A link to a page, as in an alert, comes from another site too.
        linked = scope.get("method") == "GET" and headers.get("sec-fetch-mode") == "navigate"
        if linked and not is_api(scope["path"]):
            return None
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        if site not in (None, "same-origin", "none"):
            return "requests from other sites are refused"
        # Where the browser vouches for the origin, a proxy is free to rewrite Host.
        if site is None and origin is not None and origin.partition("://")[2].lower() != authority.lower():
            return "requests from other origins are refused"
        return None

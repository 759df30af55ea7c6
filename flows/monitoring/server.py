"""The HTTP endpoints /metrics, /healthz and /readyz. They only read, and ask for no credentials."""

import logging
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from openworld.flows.monitoring.health import Phase
from openworld.schemas.errors import OpenworldError, UsageError

_LABEL = "[A-Za-z0-9_-]{1,63}"
_ADDRESS = re.compile(
    rf"(?:(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>(?:{_LABEL}(?:\.{_LABEL})*)?)):)?(?P<port>[0-9]{{1,5}})"
)
_MAX_PORT = 65_535
_POLL_SECONDS = 0.1  # how long the server may delay the end of a run
_CLIENT_SECONDS = 10  # a silent client holds a thread for this long

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, offset: int = 0) -> "Address":
        """Read `[HOST:]PORT`, and move `offset` ports up."""
        found = _ADDRESS.fullmatch(text.strip())
        if not found or not 0 < int(found["port"]) <= _MAX_PORT - offset:
            raise UsageError(
                f"metrics.address must be PORT or HOST:PORT, such as 0.0.0.0:9464, not {text!r:.80}"
            )
        return cls(found["ipv6"] or found["name"] or "127.0.0.1", int(found["port"]) + offset)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@contextmanager
def serving(address: Address, registry: CollectorRegistry, phase: Callable[[], Phase]) -> Iterator[None]:
    try:
        server = _Server(address, registry, phase)
    except OSError as error:
        raise OpenworldError(f"cannot listen on metrics.address {address}: {error.strerror}") from None
    with server:
        Thread(target=server.serve_forever, args=[_POLL_SECONDS], name="metrics", daemon=True).start()
        _log.info("Metrics and health are at http://%s", address)
        try:
            yield
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: Address, registry: CollectorRegistry, phase: Callable[[], Phase]) -> None:
        self.registry = registry
        self.phase = phase
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        super().__init__((address.host, address.port), _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        _log.debug("A request for metrics or health failed", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = _CLIENT_SECONDS

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                self._answer(HTTPStatus.OK, encode(self.server.registry), content_type)
            case "/healthz":
                self._answer_phase(good=set(Phase) - {Phase.STUCK})
            case "/readyz":
                self._answer_phase(good={Phase.RUNNING})
            case _:
                self._answer(HTTPStatus.NOT_FOUND, b"ask for /metrics, /healthz or /readyz\n")

    do_HEAD = do_GET  # noqa: N815 - the base class finds it by this name

    def log_message(self, format: str, *args: object) -> None:
        """Probes come every few seconds, and would drown the log."""

    def _answer_phase(self, good: set[Phase]) -> None:
        phase = self.server.phase()
        status = HTTPStatus.OK if phase in good else HTTPStatus.SERVICE_UNAVAILABLE
        self._answer(status, f"{phase}\n".encode())

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

"""The HTTP endpoints /metrics, /healthz and /readyz. They only read, and ask for no credentials."""

import logging
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Thread

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from openworld.flows.monitoring.health import Phase
from openworld.schemas.errors import OpenworldError, UsageError

_LABEL = "[A-Za-z0-9_-]{1,63}"
_ADDRESS = re.compile(rf"(?:(?P<host>\[[0-9a-fA-F:.]+\]|{_LABEL}(?:\.{_LABEL})*)?:)?(?P<port>[0-9]{{1,5}})")
_MAX_PORT = 65_535
_POLL_SECONDS = 0.1  # how long the server may delay the end of a run
_GOOD_PHASES = {"/healthz": set(Phase) - {Phase.STUCK}, "/readyz": {Phase.RUNNING}}

_log = logging.getLogger(__name__)


def parse_address(text: str, offset: int = 0) -> tuple[str, int]:
    """Read `[HOST:]PORT`, and move `offset` ports up."""
    found = _ADDRESS.fullmatch(text.strip())
    if not found or not 0 < int(found["port"]) <= _MAX_PORT - offset:
        raise UsageError(f"metrics.address must be PORT or HOST:PORT, such as 0.0.0.0:9464, not {text!r:.80}")
    return found["host"] or "127.0.0.1", int(found["port"]) + offset


@contextmanager
def serving(host: str, port: int, registry: CollectorRegistry, phase: Callable[[], Phase]) -> Iterator[None]:
    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, request: object, client_address: object) -> None:
            _log.debug("A request for metrics or health failed", exc_info=True)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10  # seconds for which a silent client holds a thread

        def do_GET(self) -> None:
            path, status, content_type = self.path.partition("?")[0], HTTPStatus.OK, "text/plain"
            if path == "/metrics":
                encode, content_type = choose_encoder(self.headers.get("Accept", ""))
                body = encode(registry)
            elif path in _GOOD_PHASES:
                body = f"{(now := phase())}\n".encode()
                status = HTTPStatus.OK if now in _GOOD_PHASES[path] else HTTPStatus.SERVICE_UNAVAILABLE
            else:
                status, body = HTTPStatus.NOT_FOUND, b"ask for /metrics, /healthz or /readyz\n"
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET  # noqa: N815 - the base class finds it by this name

        def log_message(self, format: str, *args: object) -> None:
            """Probes come every few seconds, and would drown the log."""

    try:
        server = Server((host.strip("[]"), port), Handler)
    except OSError as error:
        raise OpenworldError(f"cannot listen on metrics.address {host}:{port}: {error.strerror}") from None
    with server:
        Thread(target=server.serve_forever, args=[_POLL_SECONDS], name="metrics", daemon=True).start()
        _log.info("Metrics and health are at http://%s:%d", host, port)
        try:
            yield
        finally:
            server.shutdown()

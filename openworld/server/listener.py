"""Listening: the socket, and the web server on it."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import uvicorn

from openworld.deployment import Deployment
from openworld.flows.system.tuning import handling_signals
from openworld.schemas.config import ServerConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.server.access import Tokens
from openworld.server.app import create_app
from openworld.server.origin_guard import is_loopback
from openworld.server.service import Service

_GRACE_SECONDS = 15  # for requests in flight at a stop: longer than a triage command waits


def listen(config: ServerConfig, tokens: Tokens) -> socket.socket:
    host = config.host.strip("[]")
    try:
        family, _, _, _, address = socket.getaddrinfo(
            "127.0.0.1" if host == "localhost" else host, config.port, type=socket.SOCK_STREAM
        )[0]
        if not (tokens or is_loopback(str(address[0]))):
            raise UsageError(
                f"other machines can reach {config.host}, so a token is required: set one or more of "
                "OPENWORLD_SERVER_READ_TOKEN, OPENWORLD_SERVER_INTAKE_TOKEN and OPENWORLD_SERVER_TRIAGE_TOKEN"
            )
        listening = socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise UsageError(f"{config.host!r} is no address of this machine: check --host") from None
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise OpenworldError(f"cannot listen on {host} port {config.port}: {cause}. Try --port") from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ack
    return listening


class WebServer(uvicorn.Server):
    def __init__(self, service: Service, tokens: Tokens, listening: socket.socket) -> None:
        settings = uvicorn.Config(
            create_app(service, tokens),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # a URL may hold the words that someone searched for
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(settings)
        logging.getLogger("uvicorn").setLevel(logging.WARNING)
        self.service, self.socket = service, listening
        host, port, *_ = listening.getsockname()
        host = "localhost" if host in ("0.0.0.0", "::") else host
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def stop(self) -> None:
        self.should_exit = True

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Uvicorn's own would raise the signal again, and end the process before its job has stopped."""
        return handling_signals(self.handle_exit, signal.SIGINT, signal.SIGTERM)


@contextmanager
def web_server(deployment: Deployment, *, starts_jobs: bool) -> Iterator[WebServer]:
    """The address is taken first, so that a wrong one leaves no store behind."""
    settings = deployment.config.server
    tokens = Tokens(settings)
    with listen(settings, tokens) as listening, Service(deployment, starts_jobs=starts_jobs) as service:
        yield WebServer(service, tokens, listening)

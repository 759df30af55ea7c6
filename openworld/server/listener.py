"""Listening: the socket, and the web server on it."""

import logging
import signal
import socket
from contextlib import AbstractContextManager

import uvicorn
from litestar.types import ASGIApp

from openworld.flows.system.tuning import handling_signals
from openworld.schemas.config import ServerConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.server.access import Tokens
from openworld.server.origin_guard import is_loopback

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


def url_of(listening: socket.socket) -> str:
    host, port, *_ = listening.getsockname()
    host = "localhost" if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,  # a URL may hold the words that someone searched for
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
        )
        logging.getLogger("uvicorn").setLevel(logging.WARNING)

    def stop(self) -> None:
        self.should_exit = True

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Uvicorn's own would raise the signal again, and end the process before its job has stopped."""
        return handling_signals(self.handle_exit, signal.SIGINT, signal.SIGTERM)

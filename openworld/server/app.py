"""The web server: the routes behind their guards, the dashboard's files, and the socket."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from litestar import Litestar, Request, Response
from litestar.datastructures import State
from litestar.exceptions import NotFoundException
from litestar.types import ASGIApp

from openworld.deployment import Deployment
from openworld.flows.system.tuning import handling_signals
from openworld.schemas.config import ServerConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.server import reference
from openworld.server.access import Tokens
from openworld.server.errors import HttpRequest, RefusalError, answer_error
from openworld.server.origin_guard import OriginGuard, host_name, is_api, is_loopback
from openworld.server.routing import DEPENDENCIES, router
from openworld.server.service import Service

DASHBOARD = Path(__file__).parent / "dashboard"
# Named here, because a system's own table may call a script plain text, which no browser would run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_ASSETS = {*_MEDIA_TYPES, ".ico", ".png", ".json"}  # browsers ask for some of their own accord
_BODY_BYTES = 1 << 20  # of anything but the intake, which has its own limit
_GRACE_SECONDS = 15  # for requests in flight at a stop: longer than a triage command waits


class _JsonRequest(Request[Any, Any, Any]):
    """No body reads as `{}`, so that a route can name the field that it lacks."""

    async def body(self) -> bytes:
        return await super().body() or b"{}"

    async def json(self) -> Any:
        try:
            return await super().json()
        except RecursionError:
            raise RefusalError(400, "the JSON is nested too deeply") from None
        except UnicodeDecodeError:
            raise RefusalError(400, "the body is not UTF-8") from None


def create_app(service: Service, tokens: Tokens) -> ASGIApp:
    app = Litestar(
        [router(*reference.DESCRIBED, reference)],
        state=State({"service": service}),
        dependencies=DEPENDENCIES,
        guards=[tokens.guard],
        exception_handlers={NotFoundException: _dashboard_file, Exception: answer_error},
        request_class=_JsonRequest,
        request_max_body_size=_BODY_BYTES,
        openapi_config=None,
        logging_config=None,
    )
    settings, public_url = service.config.server, service.config.webhooks.dashboard_url or ""
    hosts = [settings.host, *settings.allowed_hosts, urlsplit(public_url).netloc]
    return OriginGuard(app, [host_name(each) or each.lower() for each in hosts])


def _dashboard_file(request: HttpRequest, not_found: Exception) -> Response[Any]:
    """Outside the API, a path that names no file gets the dashboard's page, which routes in the browser."""
    path = request.scope["path"]
    if request.method in ("GET", "HEAD") and not is_api(path):
        name = path.removeprefix("/") if Path(path).suffix in _ASSETS else "index.html"
        for file in DASHBOARD.rglob("*"):  # the path is never joined to the folder, so it cannot leave it
            if file.suffix in _MEDIA_TYPES and str(file.relative_to(DASHBOARD)) == name:
                return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix], status_code=200)
    return answer_error(request, not_found)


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

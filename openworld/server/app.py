"""The routes, put together behind their guards."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from litestar import Litestar, Request, Response, Router
from litestar.di import Provide
from litestar.exceptions import NotFoundException
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.types import ASGIApp

from openworld.server import advice, exports, gaps, intake, novelty, outcomes, overview, patterns, triage
from openworld.server.access import Tokens
from openworld.server.bodies import JsonRequest
from openworld.server.errors import answer_error
from openworld.server.origin_guard import OriginGuard, host_name
from openworld.server.reference import reference_routes
from openworld.server.routing import DEPENDENCIES
from openworld.server.service import Service
from openworld.server.static import dashboard_file

_ROUTES = (overview, gaps, outcomes, novelty, patterns, triage, intake, advice, exports)  # in the docs' order
_BODY_BYTES = 1 << 20  # of anything but the intake, which has its own limit


def create_app(service: Service, tokens: Tokens) -> ASGIApp:
    async def give_service() -> Service:
        return service

    def build(routes: list[HTTPRouteHandler], openapi: OpenAPIConfig | None) -> Litestar:
        return Litestar(
            [Router("/", route_handlers=routes)],  # which copies them, so that they can serve again
            dependencies=DEPENDENCIES | {"service": Provide(give_service)},
            guards=[tokens.guard],
            exception_handlers={NotFoundException: _unrouted, Exception: answer_error},
            request_class=JsonRequest,
            request_max_body_size=_BODY_BYTES,
            openapi_config=openapi,
            logging_config=None,
        )

    routes = list(_routes())
    app = build([*routes, *reference_routes(partial(build, routes))], None)
    settings, public_url = service.config.server, service.config.webhooks.dashboard_url or ""
    hosts = [settings.host, *settings.allowed_hosts, urlsplit(public_url).netloc]
    return OriginGuard(app, [host_name(each) or each.lower() for each in hosts])


def _routes() -> Iterator[HTTPRouteHandler]:
    """Yield every route that those modules define, tagged with its module's name."""
    for module in _ROUTES:
        for route in vars(module).values():
            if isinstance(route, HTTPRouteHandler):
                route.tags = [module.__name__.rpartition(".")[2]]
                yield route


def _unrouted(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    return dashboard_file(request) or answer_error(request, error)

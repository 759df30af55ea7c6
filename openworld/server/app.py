"""The routes, put together behind their guards."""

from functools import partial
from typing import Any
from urllib.parse import urlsplit

from litestar import Litestar, Request, Response, Router
from litestar.di import Provide
from litestar.exceptions import NotFoundException
from litestar.openapi import OpenAPIConfig
from litestar.types import ASGIApp

from openworld.server import (
    advice,
    exports,
    gaps,
    intake,
    novelty,
    outcomes,
    overview,
    patterns,
    releases,
    review,
    triage,
)
from openworld.server.access import Caller, Tokens
from openworld.server.bodies import JsonRequest
from openworld.server.errors import answer_error
from openworld.server.origin_guard import OriginGuard, host_name
from openworld.server.reference import reference_router
from openworld.server.service import Service
from openworld.server.static import dashboard_file

_ROUTERS = [
    overview.ROUTER,
    gaps.ROUTER,
    outcomes.ROUTER,
    releases.ROUTER,
    novelty.ROUTER,
    patterns.ROUTER,
    review.ROUTER,
    triage.ROUTER,
    intake.ROUTER,
    advice.ROUTER,
    exports.ROUTER,
]
_BODY_BYTES = 1 << 20  # of anything but the intake, which has its own limit


def create_app(service: Service, tokens: Tokens) -> ASGIApp:
    async def give_service() -> Service:
        return service

    def build(routers: list[Router], openapi: OpenAPIConfig | None) -> Litestar:
        return Litestar(
            routers,
            dependencies={"service": Provide(give_service), "caller": Provide(_give_caller)},
            guards=[tokens.guard],
            exception_handlers={NotFoundException: _unrouted, Exception: answer_error},
            request_class=JsonRequest,
            request_max_body_size=_BODY_BYTES,
            openapi_config=openapi,
            logging_config=None,
        )

    app = build([*_ROUTERS, reference_router(partial(build, _ROUTERS))], None)
    settings, public_url = service.config.server, service.config.webhooks.dashboard_url or ""
    hosts = [settings.host, *settings.allowed_hosts, urlsplit(public_url).netloc]
    return OriginGuard(app, [host_name(each) or each.lower() for each in hosts])


async def _give_caller(request: Request[Any, Any, Any]) -> Caller:
    caller: Caller = request.state.caller
    return caller


def _unrouted(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    return dashboard_file(request) or answer_error(request, error)

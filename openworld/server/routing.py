"""What routes share. A route takes one of `DEPENDENCIES` as an argument of the same name."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial, wraps
from types import ModuleType
from typing import Annotated, Any, Generic, Self, TypeAlias, TypeVar

import litestar
from litestar.di import NamedDependency, Provide
from litestar.handlers import HTTPRouteHandler
from litestar.params import PathParameter, QueryParameter, SkipValidation

from openworld.flows.store import GapFilter, Page, Reader, Slice
from openworld.flows.store.read.names import Names
from openworld.schemas.base import Value
from openworld.schemas.gap import Category, Kind, Severity, Status
from openworld.server.access import Caller
from openworld.server.errors import HttpRequest
from openworld.server.service import Service

_Entry = TypeVar("_Entry")

Served: TypeAlias = NamedDependency[SkipValidation[Service]]
Read: TypeAlias = NamedDependency[SkipValidation[Reader]]
Who: TypeAlias = NamedDependency[SkipValidation[Caller]]
Part: TypeAlias = NamedDependency[SkipValidation[Slice]]
ContextHash: TypeAlias = NamedDependency[SkipValidation[str | None]]
WantedGaps: TypeAlias = NamedDependency[SkipValidation[GapFilter]]

Limit: TypeAlias = Annotated[int, QueryParameter(ge=1, le=500, description="The most items to return.")]
Words: TypeAlias = Annotated[
    str, QueryParameter(max_length=500, description="Only items that hold all these words, in any case.")
]
Hours: TypeAlias = Annotated[
    int, QueryParameter(ge=1, le=24 * 366, description="How far back from the latest outcome.")
]
Id: TypeAlias = Annotated[
    str, PathParameter(max_length=64, description="An id, a unique prefix, or an id from before a merge.")
]
OutcomeName: TypeAlias = Annotated[
    str,
    PathParameter(max_length=1_000, description="An id, a unique prefix, or a key: `context_hash`-`number`."),
]
_ANY_OF = QueryParameter(description="May repeat. Default: all.")
_CONTEXT = QueryParameter(max_length=64, description="Only this context: its hash, or a unique prefix.")
_RELEASE = QueryParameter(max_length=1_000, description="Only gaps that hold an outcome of this release.")


def _route(method: Any, path: str, **details: Any) -> Callable[[Callable[..., Any]], HTTPRouteHandler]:
    """The function runs in a thread. If it takes a `reader`, its transaction begins and ends there."""

    def declare(function: Callable[..., Any]) -> HTTPRouteHandler:
        @wraps(function)
        def in_transaction(**arguments: Any) -> Any:
            with arguments.get("reader", nullcontext()) as reader:
                return function(**arguments | ({"reader": reader} if reader else {}))

        handler: HTTPRouteHandler = method(path, status_code=200, sync_to_thread=True, **details)
        return handler(in_transaction)

    return declare


get, post = partial(_route, litestar.get), partial(_route, litestar.post)


def router(*modules: ModuleType) -> litestar.Router:
    """Return copies of the routes that these modules define, each tagged with its module's name."""
    routes = [each for one in modules for each in vars(one).values() if isinstance(each, HTTPRouteHandler)]
    for route in routes:
        route.tags = [route.fn.__module__.rpartition(".")[2]]
    return litestar.Router("/", route_handlers=routes)


class Feed(Value, Generic[_Entry], frozen=True):
    """A page of events or commands, with what their ids stand for."""

    items: list[_Entry]
    total: int | None
    next_offset: int | None
    names: Names

    @classmethod
    def of(cls, reader: Reader, page: Page[_Entry]) -> Self:
        entries: list[Any] = [getattr(each, "command", each) for each in page.items]
        return cls(page.items, page.total, page.next_offset, reader.names.of(entries))


def _context_hash(service: Served, context: Annotated[str, _CONTEXT] = "") -> str | None:
    return service.context_hash(context or None)


async def _service(request: HttpRequest) -> Any:
    return request.app.state.service


async def _caller(request: HttpRequest) -> Any:
    return request.state.caller


async def _reading(service: Served) -> AbstractContextManager[Reader]:
    return service.store.reading()


async def _part(
    limit: Limit = 50,
    offset: Annotated[int, QueryParameter(ge=0, le=10**9, description="How many items to skip.")] = 0,
) -> Slice:
    return Slice(limit, offset)


async def _wanted_gaps(
    context_hash: ContextHash,
    status: Annotated[list[Status] | None, _ANY_OF] = None,
    severity: Annotated[list[Severity] | None, _ANY_OF] = None,
    category: Annotated[list[Category] | None, _ANY_OF] = None,
    kind: Annotated[list[Kind] | None, _ANY_OF] = None,
    release: Annotated[str, _RELEASE] = "",
) -> GapFilter:
    return GapFilter(status or (), severity or (), category or (), context_hash, "", kind or (), release)


DEPENDENCIES = {
    "service": Provide(_service),
    "caller": Provide(_caller),
    "reader": Provide(_reading),
    "part": Provide(_part),
    "context_hash": Provide(_context_hash, sync_to_thread=True),
    "wanted": Provide(_wanted_gaps),
}

"""What routes share. A route takes one of `DEPENDENCIES` as an argument of the same name."""

from functools import partial
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import litestar
from litestar.di import NamedDependency, Provide
from litestar.params import PathParameter, QueryParameter, SkipValidation

from openworld.flows.store import GapFilter, Reader, expand_id
from openworld.flows.store.read.names import Names
from openworld.flows.store.read.pages import Page, Slice
from openworld.schemas.base import Value
from openworld.schemas.commands import LoggedCommand
from openworld.schemas.gap import Category, Kind, Severity, Status
from openworld.server.access import Caller
from openworld.server.service import Service

get = partial(litestar.get, sync_to_thread=True)
post = partial(litestar.post, status_code=200, sync_to_thread=True)

_Entry = TypeVar("_Entry")

Served: TypeAlias = NamedDependency[SkipValidation[Service]]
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


class Feed(Value, Generic[_Entry], frozen=True):
    """A page of events or commands, with what their ids stand for."""

    items: list[_Entry]
    total: int | None
    next_offset: int | None
    names: Names


def feed(reader: Reader, page: Page[_Entry]) -> Feed[_Entry]:
    entries: list[Any] = [each.command if isinstance(each, LoggedCommand) else each for each in page.items]
    return Feed(page.items, page.total, page.next_offset, reader.names.of(entries))


def find_context(service: Served, context: Annotated[str, _CONTEXT] = "") -> str | None:
    if not context:
        return None
    with service.store.reading() as reader:
        return expand_id("context", context, (each.context_hash for each in reader.contexts()))


async def _caller(request: litestar.Request[Any, Any, Any]) -> Caller:
    caller: Caller = request.state.caller
    return caller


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
    "caller": Provide(_caller),
    "part": Provide(_part),
    "context_hash": Provide(find_context, sync_to_thread=True),
    "wanted": Provide(_wanted_gaps),
}

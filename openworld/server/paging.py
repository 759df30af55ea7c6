"""The parameters that lists share."""

from typing import Annotated, Any, Generic, TypeAlias, TypeVar

from litestar.params import PathParameter, QueryParameter

from openworld.flows.store import Reader, expand_id
from openworld.flows.store.read.names import Names
from openworld.flows.store.read.pages import Page
from openworld.schemas.base import Value
from openworld.schemas.commands import LoggedCommand

LIMIT = 50

_Entry = TypeVar("_Entry")

Limit: TypeAlias = Annotated[int, QueryParameter(ge=1, le=500, description="The most items to return.")]
Offset: TypeAlias = Annotated[int, QueryParameter(ge=0, le=10**9, description="How many items to skip.")]
Words: TypeAlias = Annotated[
    str, QueryParameter(max_length=500, description="Only items that hold all these words, in any case.")
]
ContextPrefix: TypeAlias = Annotated[
    str, QueryParameter(max_length=64, description="Only this context: its hash, or a unique prefix.")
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


class Feed(Value, Generic[_Entry], frozen=True):
    """A page of events or commands, with what their ids stand for."""

    items: list[_Entry]
    total: int | None
    next_offset: int | None
    names: Names


def feed(reader: Reader, page: Page[_Entry]) -> Feed[_Entry]:
    entries: list[Any] = [each.command if isinstance(each, LoggedCommand) else each for each in page.items]
    return Feed(page.items, page.total, page.next_offset, reader.names.of(entries))


def context_hash(reader: Reader, prefix: str) -> str | None:
    if not prefix:
        return None
    return expand_id("context", prefix, (each.context_hash for each in reader.contexts()))

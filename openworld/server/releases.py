"""Routes that list and compare releases."""

from typing import Annotated

from litestar import Router, get
from litestar.params import QueryParameter

from openworld.flows.store.read.pages import Page, Slice
from openworld.flows.store.read.releases import Release
from openworld.schemas.comparison import Comparison
from openworld.server.paging import LIMIT, ContextPrefix, Limit, Offset, context_hash
from openworld.server.service import Served

_NAME = QueryParameter(min_length=1, max_length=1_000, description="A release's name.")


@get("/releases", sync_to_thread=True)
def list_releases(
    service: Served, context: ContextPrefix = "", limit: Limit = LIMIT, offset: Offset = 0
) -> Page[Release]:
    """List the releases that outcomes have named, newest first."""
    with service.store.reading_pages() as reader:
        return Slice(limit, offset).of(reader.releases.listed(context_hash(reader, context)))


@get("/compare", sync_to_thread=True)
def compare(
    service: Served, before: Annotated[str, _NAME], after: Annotated[str, _NAME], context: ContextPrefix = ""
) -> Comparison:
    """Say what got worse or better between two releases, from the latest 10,000 outcomes of each."""
    with service.store.reading_pages() as reader:
        chosen = context_hash(reader, context)
    return service.comparer.compare(service.store, before, after, chosen)


ROUTER = Router("/api", route_handlers=[list_releases, compare], tags=["releases"])

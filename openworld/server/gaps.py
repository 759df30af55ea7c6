"""Routes that read gaps and their solutions."""

from typing import Annotated, TypeAlias

from litestar import Router, get
from litestar.params import QueryParameter
from msgspec.structs import asdict

from openworld.flows.queries.attempts import Attempt, attempts
from openworld.flows.queries.example_runs import GapWithRuns, with_example_runs
from openworld.flows.queries.explained import Explained, explained
from openworld.flows.store.gap_order import GapOrder
from openworld.flows.store.read.charts import Series
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.store.read.paged import GapFilter, Suggestion
from openworld.flows.store.read.pages import Page, Slice
from openworld.flows.store.read.reader import GapSummary
from openworld.schemas.events import Event
from openworld.schemas.gap import Category, Gap, Kind, Severity, Status
from openworld.server.paging import (
    LIMIT,
    ContextPrefix,
    Feed,
    Hours,
    Id,
    Limit,
    Offset,
    Words,
    context_hash,
    feed,
)
from openworld.server.service import Served

_ANY_OF = QueryParameter(description="May repeat. Default: all.")
Statuses: TypeAlias = Annotated[list[Status] | None, _ANY_OF]
Severities: TypeAlias = Annotated[list[Severity] | None, _ANY_OF]
Categories: TypeAlias = Annotated[list[Category] | None, _ANY_OF]
Kinds: TypeAlias = Annotated[list[Kind] | None, _ANY_OF]
Release: TypeAlias = Annotated[
    str, QueryParameter(max_length=1_000, description="Only gaps that hold an outcome of this release.")
]
_SORT = QueryParameter(
    description="Worst is confirmed gaps by `expected_rate`, then the others by severity and failures. "
    "Avoidable is by the failures that a fix would save."
)


class ListedGap(Gap, frozen=True, kw_only=True):
    sparkline: list[int]  # failures in equal steps over the window, up to the context's clock


class TriedSuggestion(Suggestion, frozen=True, kw_only=True):
    attempts: list[Attempt]  # of this solution, latest first


@get("/gaps", sync_to_thread=True)
def list_gaps(
    service: Served,
    status: Statuses = None,
    severity: Severities = None,
    category: Categories = None,
    kind: Kinds = None,
    release: Release = "",
    context: ContextPrefix = "",
    q: Words = "",
    sort: Annotated[GapOrder, _SORT] = GapOrder.WORST,
    limit: Limit = LIMIT,
    offset: Offset = 0,
) -> Page[ListedGap]:
    """List gaps, worst first. `q` looks in ids, title, subject, causes, context and stored requests."""
    with service.store.reading_pages() as reader:
        wanted = GapFilter(
            status or [],
            severity or [],
            category or [],
            context_hash(reader, context),
            q,
            kind or [],
            release,
        )
        page = reader.gap_page(wanted, sort, Slice(limit, offset))
        lines = reader.charts.sparklines(page.items, service.config.gaps.window_seconds / 3600)
    return page.holding([ListedGap(**asdict(gap), sparkline=lines[gap.id]) for gap in page.items])


@get("/gap-counts", sync_to_thread=True)
def count_gaps(service: Served, context: ContextPrefix = "") -> GapSummary:
    """Count the gaps by status, and the confirmed ones by severity, category and kind."""
    with service.store.reading_pages() as reader:
        return reader.gap_summary(context_hash(reader, context))


@get("/explained", sync_to_thread=True)
def show_explained(service: Served, context: ContextPrefix = "") -> Explained:
    """Say how many of the failures the gaps hold, and list the commonest tool errors and hand-offs."""
    with service.store.reading() as reader:
        return explained(reader, context_hash(reader, context))


@get("/gaps/{gap_id:str}", sync_to_thread=True)
def show_gap(service: Served, gap_id: Id) -> GapWithRuns:
    """Return a gap with its evidence, its solutions and a few of its failed runs."""
    with service.store.reading_vectors() as reader:
        return with_example_runs(reader, reader.gap(gap_id))


@get("/gaps/{gap_id:str}/failures", sync_to_thread=True)
def gap_failures(
    service: Served, gap_id: Id, limit: Limit = LIMIT, offset: Offset = 0
) -> Page[StoredOutcome]:
    """List a gap's outcomes, latest first. `url` is null unless it is http(s)."""
    with service.store.reading_pages() as reader:
        return reader.member_page(reader.gap(gap_id), Slice(limit, offset))


@get("/gaps/{gap_id:str}/history", sync_to_thread=True)
def gap_history(service: Served, gap_id: Id, limit: Limit = LIMIT, offset: Offset = 0) -> Feed[Event]:
    """List the events of a gap and of those that it absorbed, newest first."""
    with service.store.reading_pages() as reader:
        return feed(reader, reader.history_page(reader.gap(gap_id), Slice(limit, offset)))


@get("/gaps/{gap_id:str}/series", sync_to_thread=True)
def gap_series(service: Served, gap_id: Id, hours: Hours = 168) -> Series:
    """Count the gap's outcomes and failures over time, beside the rest of its context."""
    with service.store.reading_pages() as reader:
        return reader.charts.of_gap(reader.gap(gap_id), hours)


@get("/solutions", sync_to_thread=True)
def list_solutions(
    service: Served,
    applied: Annotated[bool | None, QueryParameter(description="Default: both kinds.")] = None,
    context: ContextPrefix = "",
    limit: Limit = LIMIT,
    offset: Offset = 0,
) -> Page[TriedSuggestion]:
    """List applied solutions with their effect, latest first, and then those suggested for confirmed gaps."""
    with service.store.reading_pages() as reader:
        page = reader.solution_page(applied, context_hash(reader, context), Slice(limit, offset))
        tried = {each.gap_id for each in page.items if each.solution.effect}
        made = [each for gap_id in tried for each in attempts(reader, reader.gap(gap_id))]
    return page.holding(
        [
            TriedSuggestion(**asdict(each), attempts=[a for a in made if a.solution.id == each.solution.id])
            for each in page.items
        ]
    )


ROUTER = Router(
    "/api",
    route_handlers=[
        list_gaps,
        count_gaps,
        show_explained,
        show_gap,
        gap_failures,
        gap_history,
        gap_series,
        list_solutions,
    ],
    tags=["gaps"],
)

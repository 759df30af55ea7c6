"""Routes that find and read outcomes."""

from datetime import datetime
from typing import Annotated, Any, TypeAlias

from litestar import Router, get
from litestar.params import QueryParameter

from openworld.flows.queries.outcomes import SIGNALS, WholeRun, as_stored, whole_run
from openworld.flows.store.read.finding import OutcomeFilter, Standing
from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.store.read.pages import Page, Slice
from openworld.schemas.errors import UsageError
from openworld.schemas.signals import VerdictSource
from openworld.server.intake import post_outcomes
from openworld.server.paging import LIMIT, ContextPrefix, Limit, Offset, OutcomeName, Words, context_hash
from openworld.server.service import Served


def _text(description: str) -> Any:
    return QueryParameter(max_length=2_000, description=description)


Exact: TypeAlias = Annotated[str, _text("The whole value.")]
GroupId: TypeAlias = Annotated[str, _text("An id, or a unique prefix.")]
Time: TypeAlias = Annotated[datetime | None, QueryParameter(description="ISO 8601. No zone means UTC.")]


@get("/api/outcomes", sync_to_thread=True)
def list_outcomes(
    service: Served,
    id: Annotated[list[str] | None, QueryParameter(max_items=500, description="May repeat.")] = None,
    emerging: Annotated[str, _text("An emerging topic's id. If it is `estimated`, its sample.")] = "",
    gap: GroupId = "",
    cluster: GroupId = "",
    unexplained: Annotated[bool, QueryParameter(description="Only failures that no gap holds.")] = False,
    session: Exact = "",
    user: Exact = "",
    release: Exact = "",
    tool: Exact = "",
    failed_tool: Annotated[str, _text("A tool that gave an error.")] = "",
    attribute: Annotated[str, _text("Such as `model=small`, `strategy=deferred` or `learning=ID`.")] = "",
    error: Annotated[str, _text("An error, whatever its ids and numbers.")] = "",
    verdict: Annotated[Standing | None, QueryParameter()] = None,
    source: Annotated[VerdictSource | None, QueryParameter(description="Of the verdict.")] = None,
    signal: Annotated[str, _text(f"One of {', '.join(SIGNALS)}.")] = "",
    since: Time = None,
    until: Time = None,
    context: ContextPrefix = "",
    q: Words = "",
    probability: Annotated[bool, QueryParameter(description="False is quicker, and leaves it null.")] = True,
    limit: Limit = LIMIT,
    offset: Offset = 0,
) -> Page[StoredOutcome]:
    """List outcomes, latest first. `q` looks in requests and errors. `total` is null for a broad filter."""
    if signal and signal not in SIGNALS:
        raise UsageError(f"signal must be one of {', '.join(SIGNALS)}")
    with service.store.reading() as reader:
        chosen = context_hash(reader, context)
    chosen, numbers = service.adviser.emerging.outcomes(emerging, chosen) if emerging else (chosen, None)
    wanted = OutcomeFilter(
        ids=id or [],
        numbers=numbers,
        context_hash=chosen,
        gap=gap,
        cluster=cluster,
        unexplained=unexplained,
        sessions=[session] if session else [],
        users=[user] if user else [],
        release=release,
        tool=tool,
        failed_tool=failed_tool,
        attribute=attribute,
        error=error,
        verdict=verdict,
        source=source,
        signal=signal,
        since=since,
        until=until,
        words=q,
    )
    wanted = as_stored(wanted, service.store, service.config)
    with service.store.reading() as reader:
        page = reader.finder.page(wanted, Slice(limit, offset))
        return page.holding(list(reader.probabilities.added_to(page.items))) if probability else page


@get("/api/outcomes/{outcome_id:str}", sync_to_thread=True)
def show_outcome(service: Served, outcome_id: OutcomeName) -> WholeRun:
    """Return one run, with the reasons for its verdict, its gap, and its reviews."""
    with service.store.reading_pages() as reader:
        return whole_run(reader, outcome_id)


# One router must hold every method of a path.
ROUTER = Router("/", route_handlers=[post_outcomes, list_outcomes, show_outcome], tags=["outcomes"])

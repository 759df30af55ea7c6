"""Routes that work by meaning: advice for the agent, search, the map, and a gap's evaluation cases."""

from typing import Annotated

from litestar import Response, Router, get, post
from litestar.params import JSONBody, QueryParameter

from openworld.flows.queries.evaluation import (
    FAILURES,
    MOST_FAILURES,
    NONE_STORED,
    evaluation_cases,
    json_lines,
)
from openworld.flows.queries.topic_map import topic_map
from openworld.flows.store.read.paged import GapFilter
from openworld.schemas.advice import Advice, Found, Question, StepAdvice, StepQuestion, TopicMap
from openworld.server.access import Right
from openworld.server.errors import RefusalError
from openworld.server.gaps import Categories, Kinds, Release, Severities, Statuses
from openworld.server.paging import ContextPrefix, Id, Limit, context_hash
from openworld.server.service import Served, Service

_JSON_LINES = "application/x-ndjson"


@post("/advice", status_code=200, sync_to_thread=True, rights=(Right.INTAKE, Right.READ))
def advise(service: Served, data: JSONBody[Question]) -> Advice:
    """Say whether a request is known, which gap it falls in, and what the agent should do about it.

    Nothing is stored. In a context that has no outcome yet, every request is novel.
    """
    return service.adviser.advise(data)


@post("/advice/step", status_code=200, sync_to_thread=True, rights=(Right.INTAKE, Right.READ))
def advise_on_step(service: Served, data: JSONBody[StepQuestion]) -> StepAdvice:
    """Name the confirmed behaviour gaps that the agent's next step would enter, each with its fix.

    Nothing is stored.
    """
    return service.adviser.advise_on_step(data)


@get("/search", sync_to_thread=True)
def search(
    service: Served,
    q: Annotated[str, QueryParameter(min_length=1, max_length=4_000, description="A request, or a topic.")],
    status: Statuses = None,
    severity: Severities = None,
    category: Categories = None,
    kind: Kinds = None,
    release: Release = "",
    context: ContextPrefix = "",
    limit: Limit = 10,
) -> list[Found]:
    """Find the gaps, clusters and emerging topics that are near a text in meaning, nearest first.

    Any filter but `context` leaves only gaps.
    """
    only = _context(service, context)
    wanted = GapFilter(status or (), severity or (), category or (), only, "", kind or (), release)
    return service.adviser.search(q, wanted, limit)


@get("/map", sync_to_thread=True)
def show_map(service: Served, context: ContextPrefix = "") -> TopicMap:
    """Place up to 300 known, novel and failing topics in a plane. The default is the busiest context."""
    return topic_map(service.store, _context(service, context))


@get("/gaps/{gap_id:str}/evaluation", sync_to_thread=True, media_type=_JSON_LINES)
def export_gap(
    service: Served,
    gap_id: Id,
    limit: Annotated[
        int, QueryParameter(ge=1, le=MOST_FAILURES, description="The most failures.")
    ] = FAILURES,
) -> Response[bytes]:
    """Download varied failing requests, and up to half as many nearby successes, as labelled JSON Lines."""
    with service.store.reading_vectors() as reader:
        gap = reader.gap(gap_id)
        lines = json_lines(evaluation_cases(reader, gap, limit))
    if not lines:
        raise RefusalError(410, f"there is nothing to export, because {NONE_STORED}")
    headers = {"Content-Disposition": f'attachment; filename="gap-{gap.id}.jsonl"'}
    return Response(lines, media_type=_JSON_LINES, headers=headers)


def _context(service: Service, prefix: str) -> str | None:
    with service.store.reading() as reader:
        return context_hash(reader, prefix)


ROUTER = Router(
    "/api", route_handlers=[advise, advise_on_step, search, show_map, export_gap], tags=["advice"]
)

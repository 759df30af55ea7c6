"""Routes that work by meaning: advice for the agent, search and the map."""

from typing import Annotated

from litestar.params import JSONBody, QueryParameter

from openworld.flows.queries.topic_map import topic_map
from openworld.schemas.advice import Advice, Found, Question, StepAdvice, StepQuestion, TopicMap
from openworld.server.access import Right
from openworld.server.routing import ContextHash, Limit, Served, WantedGaps, get, post


@post("/api/advice", rights=(Right.INTAKE, Right.READ))
def advise(service: Served, data: JSONBody[Question]) -> Advice:
    """Say whether a request is known, which gap it falls in, and what the agent should do about it.

    Nothing is stored. In a context that has no outcome yet, every request is novel.
    """
    return service.adviser.advise(data)


@post("/api/advice/step", rights=(Right.INTAKE, Right.READ))
def advise_on_step(service: Served, data: JSONBody[StepQuestion]) -> StepAdvice:
    """Name the confirmed behaviour gaps that the agent's next step would enter, each with its fix.

    Nothing is stored.
    """
    return service.adviser.advise_on_step(data)


@get("/api/search")
def search(
    service: Served,
    wanted: WantedGaps,
    q: Annotated[str, QueryParameter(min_length=1, max_length=4_000, description="A request, or a topic.")],
    limit: Limit = 10,
) -> list[Found]:
    """Find the gaps, clusters and emerging topics that are near a text in meaning, nearest first.

    Any filter but `context` leaves only gaps.
    """
    return service.adviser.search(q, wanted, limit)


@get("/api/map")
def show_map(service: Served, context_hash: ContextHash) -> TopicMap:
    """Place up to 300 known, novel and failing topics in a plane. The default is the busiest context."""
    return topic_map(service.store, context_hash)

"""Routes that find and read outcomes, and those of the review."""

from typing import Annotated, Any

from litestar.params import JSONBody, QueryParameter
from msgspec import Meta

from openworld.flows.queries.outcomes import WholeRun, find_outcomes, taking_filters, whole_run
from openworld.flows.queries.review import BATCH, estimated_failure_rate, runs_to_review
from openworld.flows.store import Key, Page, StoredOutcome
from openworld.schemas.advice import FailureRate
from openworld.schemas.base import Value
from openworld.server.routing import ContextHash, OutcomeName, Part, Read, Served, Words, get, post


class Wanted(Value, frozen=True, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=1_000)] = BATCH
    besides: Annotated[tuple[str, ...], Meta(description="The keys of runs that you have skipped.")] = ()


class Queue(Value, frozen=True):
    items: list[StoredOutcome]


class Estimate(Value, frozen=True):
    estimated_failure_rate: FailureRate | None


@get("/api/outcomes")
@taking_filters(lambda kind, text: Annotated[kind, QueryParameter(description=text)])
def list_outcomes(
    service: Served,
    context_hash: ContextHash,
    part: Part,
    id: Annotated[list[str] | None, QueryParameter(max_items=500, description="May repeat.")] = None,
    emerging: Annotated[
        str, QueryParameter(description="A topic's id. If it is `estimated`, its sample.")
    ] = "",
    q: Words = "",
    probability: Annotated[bool, QueryParameter(description="False is quicker, and leaves it null.")] = True,
    **filters: Any,
) -> Page[StoredOutcome]:
    """List outcomes, latest first. `q` looks in requests and errors. `total` is null for a broad filter."""
    if emerging:
        context_hash, filters["numbers"] = service.adviser.emerging.outcomes(emerging, context_hash)
    filters |= {"context_hash": context_hash, "ids": id, "words": q}
    return find_outcomes(service.store, service.config, part, with_probability=probability, **filters)


@get("/api/outcomes/{outcome_id:str}")
def show_outcome(reader: Read, outcome_id: OutcomeName) -> WholeRun:
    """Return one run, with the reasons for its verdict, its gap, and its reviews."""
    return whole_run(reader, outcome_id)


@post("/api/review")
def next_runs(service: Served, data: JSONBody[Wanted]) -> Queue:
    """Return the next runs to judge, in order. Each stays in the queue until it has a verdict."""
    besides = {key for name in data.besides if (key := Key.parse(name))}
    runs = runs_to_review(service.store, service.config, data.limit, besides)
    with service.store.reading() as reader:
        return Queue(list(reader.probabilities.added_to(runs)))


@get("/api/review")
def estimate(service: Served, reader: Read) -> Estimate:
    """Return the failure rate of all recent runs, with its 95% interval. It is null before ten answers."""
    return Estimate(estimated_failure_rate(reader, service.config))

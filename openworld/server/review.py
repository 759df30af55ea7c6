"""Routes of the review: the runs to judge next, and the failure rate that the answers give."""

from typing import Annotated

from litestar import Router, get, post
from litestar.params import JSONBody
from msgspec import Meta

from openworld.flows.queries.review import BATCH, estimated_failure_rate, to_review
from openworld.flows.store.read.outcomes import Key, StoredOutcome
from openworld.schemas.base import Value
from openworld.schemas.review import FailureRate
from openworld.server.service import Served


class Wanted(Value, frozen=True, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=1_000)] = BATCH
    besides: Annotated[tuple[str, ...], Meta(description="The keys of runs that you have skipped.")] = ()


class Queue(Value, frozen=True):
    items: list[StoredOutcome]


class Estimate(Value, frozen=True):
    estimated_failure_rate: FailureRate | None


@post("/review", status_code=200, sync_to_thread=True)
def next_runs(service: Served, data: JSONBody[Wanted]) -> Queue:
    """Return the next runs to judge, in order. Each stays in the queue until it has a verdict."""
    besides = {key for name in data.besides if (key := Key.parse(name))}
    keys = to_review(service.store, service.config, data.limit, besides=besides)
    with service.store.reading() as reader:
        return Queue(list(reader.probabilities.added_to(reader.finder.at(keys))))


@get("/review", sync_to_thread=True)
def estimate(service: Served) -> Estimate:
    """Return the failure rate of all recent runs, with its 95% interval. It is null before ten answers."""
    with service.store.reading() as reader:
        return Estimate(estimated_failure_rate(reader, service.config))


ROUTER = Router("/api", route_handlers=[next_runs, estimate], tags=["outcomes"])

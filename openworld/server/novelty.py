"""Routes that read clusters, emerging topics and fingerprints."""

from collections.abc import Sequence
from datetime import datetime

from litestar import Router, get
from msgspec.structs import asdict

from openworld.flows.store.read.outcomes import StoredOutcome
from openworld.flows.store.read.paged import PagedReader
from openworld.flows.store.read.pages import Page, Slice
from openworld.flows.wording.gaps import MEANINGS
from openworld.schemas.base import Value
from openworld.schemas.novelty import Cluster, EmergingTopic, Fingerprint, Response
from openworld.server.paging import LIMIT, ContextPrefix, Id, Limit, Offset, Words, context_hash
from openworld.server.service import Served


class GrowingCluster(Value, frozen=True, kw_only=True):
    id: str
    context_hash: str
    context: dict[str, str]
    member_count: int
    density: float
    response: Response
    response_meaning: str
    examples: tuple[str, ...]
    first_seen: datetime
    last_seen: datetime
    gap_id: str | None  # of the gap on its topic
    gap_name: str | None
    growth: list[int]  # members that arrived in each of the 7 days up to the context's clock


@get("/clusters", sync_to_thread=True)
def list_clusters(
    service: Served, context: ContextPrefix = "", q: Words = "", limit: Limit = LIMIT, offset: Offset = 0
) -> Page[GrowingCluster]:
    """List the clusters of novel requests, largest first, with their arrivals on each of the last 7 days."""
    with service.store.reading_pages() as reader:
        page = reader.cluster_page(context_hash(reader, context), q, Slice(limit, offset))
        return page.holding(_with_growth(reader, page.items))


@get("/clusters/{cluster_id:str}", sync_to_thread=True)
def show_cluster(service: Served, cluster_id: Id) -> GrowingCluster:
    """Return one cluster."""
    with service.store.reading_pages() as reader:
        return _with_growth(reader, [reader.cluster(cluster_id)])[0]


@get("/clusters/{cluster_id:str}/members", sync_to_thread=True)
def cluster_members(
    service: Served, cluster_id: Id, limit: Limit = LIMIT, offset: Offset = 0
) -> Page[StoredOutcome]:
    """List a cluster's outcomes, latest first."""
    with service.store.reading_pages() as reader:
        return reader.member_page(reader.cluster(cluster_id), Slice(limit, offset))


@get("/emerging", sync_to_thread=True)
def list_emerging(
    service: Served, context: ContextPrefix = "", q: Words = "", limit: Limit = LIMIT, offset: Offset = 0
) -> Page[EmergingTopic]:
    """List the topics that users began to ask about, most notable first. They may be a minute old."""
    with service.store.reading() as reader:
        only = context_hash(reader, context)
    return Slice(limit, offset).of(service.adviser.emerging.listed(only, q))


@get("/fingerprints", sync_to_thread=True)
def list_fingerprints(
    service: Served, context: ContextPrefix = "", limit: Limit = LIMIT, offset: Offset = 0
) -> Page[Fingerprint]:
    """List the known kinds of request, most used first."""
    with service.store.reading_pages() as reader:
        return reader.fingerprint_page(context_hash(reader, context), Slice(limit, offset))


def _with_growth(reader: PagedReader, clusters: Sequence[Cluster]) -> list[GrowingCluster]:
    growth, shown = reader.charts.growth(clusters), GrowingCluster.__struct_fields__
    contexts = {each.context_hash: each.context for each in reader.contexts()}
    return [
        GrowingCluster(
            **{k: v for k, v in asdict(each).items() if k in shown},
            context=contexts[each.context_hash],
            response_meaning=MEANINGS[each.response],
            gap_name=each.gap_id and reader.names.gap(each.context_hash, each.gap_id),
            growth=growth[each.id],
        )
        for each in clusters
    ]


ROUTER = Router(
    "/api",
    route_handlers=[list_clusters, show_cluster, cluster_members, list_emerging, list_fingerprints],
    tags=["novelty"],
)

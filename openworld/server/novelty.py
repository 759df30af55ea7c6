"""Routes about topics: clusters, emerging topics, fingerprints, search by meaning and the map."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from litestar.params import QueryParameter
from msgspec.structs import asdict

from openworld.flows.queries.fields import MEANINGS
from openworld.flows.queries.topic_map import topic_map
from openworld.flows.store import Page, Reader, StoredOutcome
from openworld.schemas.advice import Found, TopicMap
from openworld.schemas.base import Value
from openworld.schemas.novelty import Cluster, EmergingTopic, Fingerprint, Response
from openworld.server.routing import ContextHash, Id, Limit, Part, Read, Served, WantedGaps, Words, get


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


@get("/api/clusters")
def list_clusters(reader: Read, context_hash: ContextHash, part: Part, q: Words = "") -> Page[GrowingCluster]:
    """List the clusters of novel requests, largest first, with their arrivals on each of the last 7 days."""
    page = reader.cluster_page(context_hash, q, part)
    return page.holding(_with_growth(reader, page.items))


@get("/api/clusters/{cluster_id:str}")
def show_cluster(reader: Read, cluster_id: Id) -> GrowingCluster:
    """Return one cluster."""
    return _with_growth(reader, [reader.cluster(cluster_id)])[0]


@get("/api/clusters/{cluster_id:str}/members")
def cluster_members(reader: Read, cluster_id: Id, part: Part) -> Page[StoredOutcome]:
    """List a cluster's outcomes, latest first."""
    return reader.member_page(reader.cluster(cluster_id), part)


@get("/api/emerging")
def list_emerging(
    service: Served, context_hash: ContextHash, part: Part, q: Words = ""
) -> Page[EmergingTopic]:
    """List the topics that users began to ask about, most notable first. They may be a minute old."""
    return part.of(service.adviser.emerging.listed(context_hash, q))


@get("/api/fingerprints")
def list_fingerprints(reader: Read, context_hash: ContextHash, part: Part) -> Page[Fingerprint]:
    """List the known kinds of request, most used first."""
    return reader.fingerprint_page(context_hash, part)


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


def _with_growth(reader: Reader, clusters: Sequence[Cluster]) -> list[GrowingCluster]:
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

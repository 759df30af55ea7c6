"""What the product reports about known and novel topics."""

from datetime import datetime
from enum import StrEnum

from openworld.schemas.base import Value


class Result(StrEnum):
    KNOWN = "known"
    NOVEL_CLUSTERED = "novel_clustered"
    NOVEL_OUTLIER = "novel_outlier"


class Response(StrEnum):
    """The stages of the graduated response."""

    NONE = "none"
    MONITOR = "monitor"
    LOG_CLUSTER = "log_cluster"
    ADJUSTED_EXPLORATION = "adjusted_exploration"
    SURFACED_GAP = "surfaced_gap"


class Fingerprint(Value, frozen=True, kw_only=True):
    """A kind of request that the agent is known to handle."""

    id: str
    context_hash: str
    example: str
    learning_category: str | None
    use_count: int
    manual: bool  # marked known by a person, so never evicted
    first_seen: datetime
    last_seen: datetime


class Cluster(Value, frozen=True, kw_only=True):
    """Novel requests that are close in meaning."""

    id: str
    context_hash: str
    member_count: int
    density: float  # the members' mean cosine similarity to the centroid
    response: Response
    examples: tuple[str, ...]
    first_seen: datetime
    last_seen: datetime
    centroid: bytes  # little-endian float16
    gap_id: str | None = None  # of the listed gap on its topic


class EmergingTopic(Value, frozen=True, kw_only=True):
    """A kind of request that users began to make, whether or not the agent handles it."""

    id: str  # follows from its first request, so it may change as the topic grows
    context_hash: str
    context: dict[str, str]
    title: str
    examples: tuple[str, ...]
    started_at: datetime
    last_seen: datetime
    outcome_count: int  # since it started
    scored_count: int  # of those, with a given verdict
    success_rate: float | None  # among the scored
    estimated: bool  # these figures come from a sample
    gap_id: str | None  # of a gap that holds most of its requests

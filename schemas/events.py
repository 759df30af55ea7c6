"""The events of the three output streams, and the alerts that webhooks get."""

from datetime import datetime
from enum import StrEnum
from typing import ClassVar, TypeAlias

from openworld.schemas.base import Value
from openworld.schemas.gap import Gap, Kind, Severity, Status
from openworld.schemas.novelty import Response, Result
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Solution

SCHEMA_VERSION = 1
ALERT_VERSION = 1


class Stream(StrEnum):
    NOVELTY = "novelty"
    GAPS = "gaps"
    FEEDBACK = "feedback"


class ClusterChange(StrEnum):
    CREATED = "created"
    GREW = "grew"
    MERGED = "merged"
    GRADUATED = "graduated"
    MARKED_KNOWN = "marked_known"
    RESTORED = "restored"  # a person undid the mark
    EVICTED = "evicted"
    RESET = "reset"


class BaseEvent(Value, frozen=True, kw_only=True, tag_field="type"):
    stream: ClassVar[Stream]

    event_id: str
    context_hash: str
    sequence: int  # per context, from 1, with no holes
    time: datetime
    schema_version: int = SCHEMA_VERSION


class NoveltyDetected(BaseEvent, frozen=True, kw_only=True, tag="novelty_detected"):
    """An outcome was scored for novelty."""

    stream = Stream.NOVELTY

    outcome_id: str
    result: Result
    novelty: float
    response: Response
    cluster_id: str | None = None
    distance: float | None = None
    fingerprint_id: str | None = None
    similarity: float | None = None


class ClusterUpdated(BaseEvent, frozen=True, kw_only=True, tag="cluster_updated"):
    """A cluster appeared, grew, absorbed `merged_id`, or ended."""

    stream = Stream.NOVELTY

    cluster_id: str
    member_count: int
    density: float
    change: ClusterChange
    merged_id: str | None = None


class GapStatusChanged(BaseEvent, frozen=True, kw_only=True, tag="gap_status_changed"):
    """A gap changed status. `old_status` is null for a new gap. With `merged_id`, it has only
    taken over the status of that gap, which it absorbed."""

    stream = Stream.GAPS

    gap_id: str
    old_status: Status | None
    new_status: Status
    severity: Severity
    title: str
    regressed: bool
    merged_id: str | None = None
    kind: Kind = Kind.TOPIC
    subject: str | None = None
    verdict_source: VerdictSource = VerdictSource.GIVEN
    reopened: bool = False  # by a person
    split_from: str | None = None  # a person split this new gap off that one


class SolutionsGenerated(BaseEvent, frozen=True, kw_only=True, tag="solutions_generated"):
    """A confirmed gap has new suggestions."""

    stream = Stream.GAPS

    gap_id: str
    solutions: tuple[Solution, ...]


class StrategyFeedback(BaseEvent, frozen=True, kw_only=True, tag="strategy_feedback"):
    """The agent should explore on a topic, or trust a category of learning less."""

    stream = Stream.FEEDBACK

    reason: str
    cluster_id: str | None = None
    gap_id: str | None = None
    exploration_bonus: float | None = None  # falls in a straight line to 0 at `expires_at`
    expires_at: datetime | None = None
    learning_category: str | None = None
    confidence_change: float | None = None  # relative: -0.1 is 10% lower


class SolutionApplied(BaseEvent, frozen=True, kw_only=True, tag="solution_applied"):
    """A person applied a solution."""

    stream = Stream.FEEDBACK

    gap_id: str
    solution: Solution


class SolutionWithdrawn(BaseEvent, frozen=True, kw_only=True, tag="solution_withdrawn"):
    """An applied solution no longer holds: a person withdrew it, or a later decision replaced it."""

    stream = Stream.FEEDBACK

    gap_id: str
    solution: Solution


Event: TypeAlias = (
    NoveltyDetected
    | ClusterUpdated
    | GapStatusChanged
    | SolutionsGenerated
    | StrategyFeedback
    | SolutionApplied
    | SolutionWithdrawn
)


class AlertType(StrEnum):
    CONFIRMED = "gap.confirmed"
    ESCALATED = "gap.escalated"
    REGRESSED = "gap.regressed"


class Alert(Value, frozen=True, kw_only=True):
    id: str  # a replay derives the same one
    type: AlertType
    time: datetime  # event time
    severity: Severity  # at that moment
    gap: Gap  # at the end of the batch, so it may have moved on
    traces: tuple[str, ...]  # http(s) URLs of some of its failures

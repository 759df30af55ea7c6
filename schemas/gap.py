"""What the product reports about a capability gap."""

from datetime import datetime
from enum import StrEnum

from openworld.schemas.base import Value
from openworld.schemas.behavior import Behavior
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Solution

MIN_SESSIONS = 3  # that a gap must come from, so that one person cannot make it


class Kind(StrEnum):
    TOPIC = "topic"
    ERROR = "error"
    TOOL = "tool"
    ATTRIBUTE = "attribute"  # also a release, a strategy or a learning
    BEHAVIOR = "behavior"
    OUTAGE = "outage"


class BaselineSource(StrEnum):
    MEASURED = "measured"  # the rest of the context
    CAP = "cap"  # gaps.max_baseline, which the rest exceeds
    STAND_IN = "stand_in"  # next to nothing else succeeds, so the gap is ranked by count


class Category(StrEnum):
    NOVEL_DOMAIN = "novel_domain"
    REGRESSION = "regression"
    RECURRING_FAILURE = "recurring_failure"
    NEGATIVE_IMPACT = "negative_impact"
    INJECTION_FAILURE = "injection_failure"
    EXTRACTION_FAILURE = "extraction_failure"


class Status(StrEnum):
    MONITORING = "monitoring"
    CONFIRMED = "confirmed"
    DISMISSED = "dismissed"
    RESOLVED = "resolved"


class Severity(StrEnum):
    """Order these by `rank`: as strings, "high" sorts before "low"."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return {Severity.LOW: 1, Severity.MEDIUM: 2, Severity.HIGH: 3}[self]


class CauseKind(StrEnum):
    ERROR = "error"
    TOOL = "tool"
    RELEASE = "release"
    STRATEGY = "strategy"
    LEARNING = "learning"
    ATTRIBUTE = "attribute"  # its value is such as "model=small"
    SIGNAL = "signal"  # such as "looped"


class Cause(Value, frozen=True, kw_only=True):
    """Something that is over-represented among a gap's failures."""

    kind: CauseKind
    value: str
    share: float  # of the latest failures of the gap's present episode
    baseline_share: float  # of the context's other outcomes


class Snooze(Value, frozen=True):
    """A dismissal that ends at a time or at a failure count, whichever comes first."""

    until: datetime | None
    failure_count: int | None


class Gap(Value, frozen=True, kw_only=True):
    """Failures that share a topic, an error, a tool, an attribute or a behaviour.

    Counts cover the gap's life, and rates cover the window.
    """

    id: str
    kind: Kind = Kind.TOPIC
    subject: str | None = None  # an error's template, a tool, an attribute, or what the agent does
    behavior: Behavior | None = None
    merged_behaviors: tuple[Behavior, ...] = ()  # of the other gaps that a person merged into it
    verdict_source: VerdictSource = VerdictSource.GIVEN  # of all its counts and rates
    context_hash: str
    context: dict[str, str]
    title: str
    description: str
    category: Category
    severity: Severity
    status: Status
    regressed: bool
    failure_count: int
    other_failure_count: int = 0  # of the other verdict source. It holds them too, but they are in no rate
    outcome_count: int
    session_count: int
    request_count: int | None = None  # distinct ones, in the window
    always_failing_count: int | None = None  # those of them that have failed each time
    failure_rate: float
    failure_rate_interval: tuple[float, float]  # 95% Wilson interval
    baseline_rate: float
    # These three are None in a gap that an older release stored, until its context next has an outcome.
    baseline_source: BaselineSource | None = None
    expected_rate: float | None = None  # of its next outcomes. It allows for being picked as a bad spot
    avoidable_failures: int | None = None  # in the window, had it failed no more than the rest
    negative_attribution_sum: float
    low_confidence_count: int
    examples: tuple[str, ...]
    causes: tuple[Cause, ...]
    onset: datetime | None  # when the present run of failures began. A log with no times cannot tell
    first_seen: datetime
    last_seen: datetime
    confirmed_at: datetime | None
    solutions: tuple[Solution, ...]
    snooze: Snooze | None = None
    escalated: bool = False  # it was dismissed, and came back because its failures came ten times as fast
    resolved_in: str | None = None  # the release that holds its fix
    out_of_scope_elsewhere: bool = False  # it follows another deployment's mark_out_of_scope
    reopened: bool = False  # it is open because a person reopened it
    detected_title: str | None = None  # if a person's title has taken its place
    split_from: str | None = None  # the gap that it was split off
    split_command: int | None = None  # the number of that command
    last_command: int = 0  # the number of the last triage command that changed it


def is_quiet(gap: Gap) -> bool:
    """Whether it has failed, but has no outcome in the window, and so no rate to show."""
    return gap.failure_count > 0 and gap.failure_rate_interval == (0, 1)

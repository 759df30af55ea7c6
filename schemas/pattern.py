"""Patterns: what works, how people correct the agent, and what one person keeps doing."""

from datetime import datetime
from enum import StrEnum

from msgspec import field

from openworld.schemas.base import Value


class PatternType(StrEnum):
    WORKFLOW = "agent-workflow"
    CORRECTION = "correction-arc"
    PERSON = "person-behavior"


class Stance(StrEnum):
    HYPOTHESIS = "hypothesis (unratified)"
    OBSERVED = "observed"
    RECURRING = "recurring"
    CONTRADICTED = "contradicted"


class Habit(StrEnum):
    """What recurs in a person's behaviour."""

    TRIGGER = "trigger"
    PHRASE = "phrase"
    PREFERENCE = "preference"


class Fragment(Value, frozen=True):
    """What a Markdown note adds to the outcome that its observation becomes."""

    type: PatternType | None  # None if it tells of no pattern
    implication: str | None = None
    related: tuple[str, ...] = ()


class Instance(Value, frozen=True, kw_only=True):
    """One piece of evidence, in its user's words."""

    request: str  # or a fragment's observation
    user_id: str | None = None
    claim: str | None = None  # a correction, or a fragment's implication
    response: str | None = None  # the revision that was accepted
    tools: tuple[str, ...] = ()  # as called, with repeats
    from_fragment: bool = False
    related: tuple[str, ...] = ()  # as a fragment names them


class Contradiction(Value, frozen=True):
    time: datetime
    claim: str
    user_id: str | None
    pattern_id: str  # of the rule that split off


class Detour(Value, frozen=True):
    """A tool outside a workflow, and how similar requests ended when it was called."""

    tool: str
    failures: int
    outcomes: int


class Pattern(Value, frozen=True, kw_only=True):
    id: str
    slug: str  # fixed for life, and free of users' words
    context_hash: str
    type: PatternType
    status: Stance
    title: str
    topic: str  # the words that its requests share
    occurrences: int
    session_count: int
    imported_occurrences: int = 0  # the parts of those two that other deployments saw
    imported_sessions: int = 0
    general: bool  # it holds for everyone, and not only for `users`
    users: tuple[str, ...] = ()  # some of those who gave evidence
    exceptions: tuple[str, ...] = ()  # users whose latest word is against it
    instance: Instance  # the most typical
    examples: tuple[str, ...] = ()  # other requests
    automatable: bool = False  # the evidence supports a concrete suggestion
    contradictions: tuple[Contradiction, ...] = ()  # the latest few
    siblings: tuple[str, ...] = ()  # ids. One may have been dropped since
    last_seen: datetime

    tools: tuple[str, ...] = ()  # a workflow's steps
    repeated_tools: tuple[str, ...] = ()  # those of them that are often called several times running
    failure_count: int = 0  # of the same steps on similar requests
    other_successes: int = 0  # on similar requests, by other steps
    other_failures: int = 0
    detour: Detour | None = None

    habit: Habit | None = None
    phrase: str | None = None


class Learned(Value, frozen=True):
    """A pattern, and where its requests lie."""

    pattern: Pattern
    vector: bytes  # little-endian float16: the mean of unit vectors, so shorter than 1
    near: float = 0.5  # a request is like them if its dot product with `vector` reaches this


class PatternChanges(Value, frozen=True):
    changed: tuple[Learned, ...] = ()
    removed: tuple[str, ...] = ()
    # By pattern: the ids of its sampled outcomes, by their numbers.
    evidence: dict[str, dict[int, str]] = field(default_factory=dict)

"""Answers to questions: advice for the agent, what people find by meaning, and what review has shown."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta

from openworld.schemas.base import Value
from openworld.schemas.gap import Category, Kind, Status
from openworld.schemas.outcome import Step
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Action


class Question(Value, frozen=True, kw_only=True):
    """A request that the agent is about to handle. Give its text or its embedding."""

    text: str | None = None
    embedding: Annotated[tuple[float, ...] | None, Meta(description="A ready vector of the text.")] = None
    context: dict[str, str | int | None] | None = None


class StepQuestion(Question, frozen=True, kw_only=True):
    """A request that the agent is handling, and what it plans next. The other fields are an outcome's."""

    planned: Annotated[
        dict[str, Any] | Literal["answer"],
        Meta(
            description='The next call, as a step, or "answer" if the agent is about to end the run.',
            examples=[{"tool": "issue_refund", "arguments": {"amount": 120}}],
        ),
    ]
    steps: Annotated[tuple[dict[str, Any], ...], Meta(description="The calls so far, with results.")] = ()
    response: Annotated[str | None, Meta(description="The answer that is planned.")] = None
    turns: tuple[dict[str, Any], ...] | None = None
    tokens: int | None = None
    seconds: float | None = None
    release: str | None = None
    strategy: str | None = None
    attributes: dict[str, Any] | None = None


class StepWarning(Value, frozen=True, kw_only=True):
    """A confirmed behaviour gap that the planned step would enter."""

    gap_id: str
    title: str
    fix: Annotated[str, Meta(description="What to do instead, as a sentence for the agent.")]


class StepAdvice(Value, frozen=True, kw_only=True):
    context_hash: str
    warnings: tuple[StepWarning, ...] = ()  # the worst gap first


class MatchingGap(Value, frozen=True, kw_only=True):
    id: str
    kind: Kind = Kind.TOPIC
    title: str
    status: Status
    category: Category
    verdict_source: VerdictSource = VerdictSource.GIVEN


class Advice(Value, frozen=True, kw_only=True):
    context_hash: str
    known: bool = False
    novelty: float = 1.0
    risk: Annotated[
        float | None,
        Meta(description="The chance that the request fails. Null with too few scored outcomes."),
    ] = None
    gap: MatchingGap | None = None
    cluster_id: str | None = None
    exploration_probability: float = 0.0
    disabled_learnings: tuple[str, ...] = ()
    preferred_strategy: str | None = None
    out_of_scope: bool = False
    applied: tuple[Action, ...] = ()  # every applied solution's action, oldest first


class Found(Value, frozen=True, kw_only=True):
    """A gap, a cluster or an emerging topic that is near a text in meaning."""

    kind: Literal["gap", "cluster", "emerging"]
    id: str
    context_hash: str
    title: str  # a cluster's most typical request
    similarity: float  # cosine, to the centre of its members
    size: int  # a gap's failures, or the requests of a cluster or an emerging topic
    status: Status | None  # of a gap
    gap_id: str | None  # of a gap, or of the gap on a cluster's topic


class MapPoint(Value, frozen=True, kw_only=True):
    kind: Literal["known", "novel", "failing"]
    id: str  # of the fingerprint, the cluster or the gap
    x: float  # from 0 to 1. Nearness means something, and the axes do not
    y: float
    label: str
    title: str  # what the label asks, without a greeting or a lead-in
    size: int  # uses, members or failures
    status: Status | None = None


class TopicMap(Value, frozen=True):
    context_hash: str | None  # None while there is no context
    points: list[MapPoint]
    left_out: int


class EvaluationCase(Value, frozen=True, kw_only=True):
    """One line of a gap's export."""

    schema_version: int = 1
    label: Literal["failure", "success", "unscored"]
    text: str
    outcome_id: str
    time: datetime
    context: dict[str, str]
    gap_id: str
    error: str | None
    tools: tuple[str, ...] | None
    release: str | None
    url: str | None
    similarity: float | None  # of a success, to the gap's centre
    response: str | None = None
    steps: tuple[Step, ...] | None = None
    attributes: dict[str, str] | None = None


class FailureRate(Value, frozen=True):
    """The share of all recent runs that failed, with or without a verdict, and its 95% interval."""

    rate: float
    low: float
    high: float


class Explanation(Value, frozen=True):
    """A run's `failure_probability`, and what it rests on."""

    probability: float
    verdict_count: int
    beats_overall_rate: bool  # on runs that it had not seen. If not, the probability says next to nothing
    raised_by: tuple[str, ...]  # strongest first

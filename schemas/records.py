"""What a source yields: whole outcomes, the parts that are joined into them, and rejects."""

from enum import IntEnum
from typing import TypeAlias

from msgspec.structs import replace

from openworld.schemas.base import Value
from openworld.schemas.outcome import Correction, Origin, Outcome, Reject, Score, Step, Turn
from openworld.schemas.signals import Answer
from openworld.schemas.time import Seconds


class Witness(IntEnum):
    """Where a span got its request from. A lower value is more reliable."""

    ROOT = 0  # the input of the whole trace
    AGENT = 1  # the input of an agent or a chain
    MODEL = 2  # the user's turns as a model got them, perhaps inside a prompt's template
    STEP = 3  # the input of some other step, such as a retriever's query
    GREETING = 4  # turns that carry no request


class Span(Value, frozen=True, kw_only=True, omit_defaults=True):
    """What one step of a trace tells of its outcome. `without_content` names what holds users' text."""

    trace_id: str  # becomes the outcome's id
    span_id: str
    time: Seconds  # of its start
    dated: bool = True  # False if its start is missing or impossible, so that `time` is a stand-in
    timed: bool = True  # as for an outcome
    origin: Origin
    parent_id: str | None = None
    root: bool = False
    last: bool = False  # the run's files hold no more of its trace
    guard: bool = False  # a guardrail or an evaluator. Nothing beneath it is the agent's work
    agent: str | None = None
    logged_call: str | None = None  # the span id of a model's call whose messages travel apart, as logs
    top: bool = False  # an agent or a model's call with no parent
    text: str | None = None
    said: str | None = None  # the person's latest turn, where that is not the whole request
    resumed: bool = False  # its prompt goes on after the person's latest turn, as with a tool's result
    correction: Correction | None = None  # that `said` accepts
    witness: Witness = Witness.STEP
    tool: str | None = None  # the tool that this step ran
    tool_calls: tuple[str, ...] = ()  # those that a model asked for, for traces with no step per tool
    response_id: str | None = None  # a score may name this in place of the trace
    error: str | None = None
    context: dict[str, str] | None = None
    session_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    url: str | None = None
    response: str | None = None
    steps: tuple[Step, ...] = ()  # `tool` or `tool_calls`, with their arguments
    results: tuple[Step, ...] = ()  # earlier calls whose results end this step's prompt
    turns: tuple[Turn, ...] = ()  # what is said here for the first time
    tokens: int | None = None
    seconds: float | None = None
    attributes: dict[str, str] | None = None
    answer: Answer | None = None
    stop_reason: str | None = None
    fatal: bool = False  # its error is the whole run's, and not only this step's

    def without_content(self) -> "Span":
        bare = self.without_request()
        return replace(bare, error=None, response=None, steps=(), results=(), turns=(), attributes=None)

    def without_request(self) -> "Span":
        return replace(self, text=None, said=None, correction=None)


class LateScore(Value, frozen=True, kw_only=True, omit_defaults=True):
    """A verdict that travels apart from its outcome."""

    id: str  # of the score itself, derived from its content: a repeat changes nothing
    outcome_id: str
    origin: Origin
    response_id: str | None = None  # tried if its own trace turns out to be only an evaluator's
    name: str = ""  # a later score of the same name replaces it
    success: bool | None = None
    outcome: Score | None = None
    context: dict[str, str] | None = None  # only where the record gave one
    context_hash: str | None = None
    lists_successes: bool = False  # its file names no failures, so the runs that it leaves out have failed


class Rescore(Value, frozen=True):
    """Replaces `success` and `outcome` of an outcome that its context has already taken."""

    context_hash: str
    outcome_id: str
    success: bool | None
    outcome: Score | None
    origin: Origin


class NextTurn(Value, frozen=True):
    """What the person's next turn, in a later run of the session, says of an outcome."""

    context_hash: str
    outcome_id: str
    frustrated: bool = False
    correction: Correction | None = None  # with no text, it says whether the one before was accepted


class Preview(Value, frozen=True):
    """A copy of one of a sample's outcomes, sent ahead so that boilerplate is known from its first line."""

    outcome: Outcome

    @property
    def context_hash(self) -> str:
        return self.outcome.context_hash


class FilesEnd(Value, frozen=True):
    """A run has read all that its files hold, at least for now."""


class SampleEnd(Value, frozen=True):
    """Follows the last untimed outcome that a run's files hold for this context."""

    context_hash: str


class JoinCounts(Value, frozen=True):
    """For a run's summary."""

    scores: int  # newly taken
    repeats: int  # scores and traces that had been taken before
    waiting_scores: int  # in all, of this run and of earlier ones
    waiting_traces: int = 0
    warnings: tuple[str, ...] = ()  # about input that hides gaps


Record: TypeAlias = Outcome | Reject | Span | LateScore
FromFiles: TypeAlias = Record | Preview | FilesEnd

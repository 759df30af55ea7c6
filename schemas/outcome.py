"""The outcome record as an agent writes it, and the outcome that the flow makes of it."""

from array import array
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, TypeVar

from msgspec import Meta, json
from msgspec.structs import replace

from openworld.schemas.base import Value, derive_id
from openworld.schemas.pattern import Fragment
from openworld.schemas.signals import RunSignal
from openworld.schemas.time import Seconds

Signed = Annotated[float, Meta(ge=-1, le=1)]
Share = Annotated[float, Meta(ge=0, le=1)]

MAX_STEPS = 100
MAX_TURNS = 60
TURN_LENGTH = 1_000
MAX_ATTRIBUTES = 16
USUAL_ATTRIBUTES = ("model", "provider", "prompt")

_Item = TypeVar("_Item")


class Score(Value, frozen=True):
    """How well the request went, and how sure the scorer is."""

    value: Signed | None = None
    confidence: Share | None = None


class Learning(Value, frozen=True):
    """A remembered lesson that was injected."""

    id: str | None = None
    category: str | None = None


class Attribution(Value, frozen=True):
    """What the learning did."""

    value: Signed | None = None
    activated: bool | None = None
    withheld: bool | None = None


class Extraction(Value, frozen=True):
    """The attempt to learn from this outcome."""

    confidence: Share | None = None
    failed: bool | None = None


class Correction(Value, frozen=True):
    """The person's redirection, the revised answer, and whether it was accepted."""

    text: str | None = None
    response: str | None = None
    accepted: bool | None = None


class Step(Value, frozen=True):
    """One call of a tool. `tool` is None for a step that failed and is no tool, such as a model's call."""

    tool: str | None = None
    arguments: str | None = None  # as JSON, unless they were given as text
    error: str | None = None
    result: str | None = None  # what the tool returned
    agent: str | None = None  # which agent made the call, where the log names one


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"


class Turn(Value, frozen=True):
    """What the person or the agent said. It came after `steps[:steps_before]`, and before the other steps."""

    role: Role
    text: str
    steps_before: int = 0


def bounded_steps(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Return the start and the end of a long run."""
    return _both_ends(steps, MAX_STEPS)


def bounded_turns(turns: tuple[Turn, ...], step_count: int) -> tuple[Turn, ...]:
    """Return the start and the end of a long conversation, placed among the steps that are kept."""
    dropped = max(0, step_count - MAX_STEPS)
    return tuple(
        replace(turn, steps_before=max(min(turn.steps_before, MAX_STEPS // 2), turn.steps_before - dropped))
        for turn in _both_ends(turns, MAX_TURNS)
    )


def _both_ends(items: tuple[_Item, ...], most: int) -> tuple[_Item, ...]:
    return items if len(items) <= most else items[: most // 2] + items[-(most // 2) :]


def ordered_attributes(attributes: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the usual attributes first, so that a bound never drops them."""
    return sorted(attributes.items(), key=lambda item: (item[0] not in USUAL_ATTRIBUTES, item[0]))


class _Reported(Value, frozen=True, kw_only=True):
    """The fields that pass from a record to its outcome unchanged."""

    text: Annotated[str, Meta(description="What was asked.")]
    release: str | None = None
    url: str | None = None
    success: Annotated[bool | None, Meta(description="Absent for an unscored outcome.")] = None
    outcome: Score | None = None
    error: Annotated[str | None, Meta(description="Error type or message.")] = None
    tools: Annotated[tuple[str, ...] | None, Meta(description="Tool names in call order.")] = None
    learning: Learning | None = None
    strategy: Annotated[str | None, Meta(description="How the learning was injected.")] = None
    attribution: Attribution | None = None
    extraction: Extraction | None = None
    correction: Correction | None = None


class OutcomeRecord(_Reported, frozen=True, kw_only=True):
    """One request to an agent and how it ended. Null means absent; unknown fields are ignored."""

    embedding: Annotated[
        tuple[float, ...] | None, Meta(description="A ready vector, which skips the embedder.")
    ] = None
    id: Annotated[
        str | int | None, Meta(description="A repeat, with the same request and release, is dropped.")
    ] = None
    time: Annotated[
        str | int | float | None,
        Meta(description="ISO 8601, or epoch seconds, milliseconds or nanoseconds. No zone means UTC."),
    ] = None
    context: Annotated[
        dict[str, str | int | None] | None, Meta(description="Contexts are analysed apart.")
    ] = None
    session_id: str | int | None = None
    user_id: str | int | None = None
    # Logs use these names for other things too, and a record is not rejected for that.
    response: Annotated[Any, Meta(description="What the agent answered last, as a string.")] = None
    turns: Annotated[
        Any,
        Meta(
            description="What the person and the agent said, in order: `role`, `text` and `steps_before`.",
            examples=[[{"role": "user", "text": "What is 40 euros in yen?", "steps_before": 0}]],
        ),
    ] = None
    tokens: Annotated[Any, Meta(description="How many tokens the run's models read and wrote.")] = None
    seconds: Annotated[Any, Meta(description="How long the run took.")] = None
    steps: Annotated[
        Any,
        Meta(
            description="Calls in order: `tool`, `arguments`, `result`, `error`, `agent`.",
            examples=[[{"tool": "get_rate", "arguments": {"currency": "EUR"}, "error": "HTTP 503"}]],
        ),
    ] = None
    attributes: Annotated[
        Any,
        Meta(
            description="A string map of what may explain a failure. It does not set contexts apart.",
            examples=[{"model": "small", "prompt": "v7"}],
        ),
    ] = None
    signals: Annotated[
        Any,
        Meta(
            description="Signs of failure that the writer has seen for itself. Other names are ignored.",
            examples=[list(map(str, RunSignal))],
        ),
    ] = None


class Origin(Value, frozen=True):
    """Where a record was read: a file and its line, or a partition and its offset."""

    source: str
    position: int


class Outcome(_Reported, frozen=True, kw_only=True):
    """A valid record with its defaults filled in. An empty string has become None."""

    id: str
    time: Seconds
    timed: bool = True  # False in a sample, which is a file with no times. `time` is then a stand-in
    replaces: str | None = None  # the id under which this run was read before it had finished
    context: dict[str, str]
    context_hash: str
    origin: Origin
    embedding: bytes | tuple[float, ...] | None = None  # as packed doubles, except from an older inbox
    session_id: str | None = None
    user_id: str | None = None
    fragment: Fragment | None = None  # if it was read from one
    response: str | None = None  # unlike the others, it stays empty if the agent said nothing
    steps: tuple[Step, ...] | None = None
    turns: tuple[Turn, ...] | None = None
    tokens: int | None = None  # read and written, over all calls of a model
    seconds: float | None = None
    attributes: dict[str, str] | None = None
    signals: tuple[RunSignal, ...] | None = None  # None if the log records nothing of the run
    assumed_scale: str | None = None  # the score that judged it, as one from 0 to 1
    unknown_scale: str | None = None  # the score that would be its verdict, if its scale were known
    dialogue: bool | None = None  # it holds the person's later turns too
    error_is_of_step: bool | None = None  # so `failure.error_status` says whether it is a verdict

    @property
    def ready_vector(self) -> "array[float]":
        return array("d", self.embedding or ())


class Reject(Value, frozen=True):
    """A record that could not be used. Its id is derived, so a replay stores it once."""

    id: str
    source: str
    position: int
    cause: str
    record: str  # as read, cut short if it was over the size limit


def refusal(origin: Origin, outcome_id: str, cause: str, fields: Mapping[str, object]) -> Reject:
    """Reject a valid record that its context cannot take. It is written back as JSON, so it can be resent."""
    derived = ("context_hash", "origin")
    record = json.encode(
        {name: each for name, each in fields.items() if each is not None and name not in derived}
    )
    return Reject(derive_id(origin, outcome_id), origin.source, origin.position, cause, record.decode())

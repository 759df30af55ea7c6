"""Finding runs, one run with all that is known of it, and the command that judges it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from inspect import Parameter, signature
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from openworld.flows.privacy.forget import spellings_of
from openworld.flows.privacy.stored_text import salts_of
from openworld.flows.queries.example_runs import blamed_step
from openworld.flows.store import Page, Reader, Slice, Store, StoredOutcome
from openworld.flows.store.read.finding import OutcomeFilter, Standing
from openworld.operators.facts.verdict import Signal, judge
from openworld.operators.text.shares import percent
from openworld.schemas.advice import Explanation
from openworld.schemas.commands import LoggedCommand, ScoreOutcome
from openworld.schemas.config import Config
from openworld.schemas.errors import UsageError
from openworld.schemas.gap import Gap
from openworld.schemas.outcome import Correction, Learning, Outcome, Role, Step, Turn
from openworld.schemas.signals import RunSignal, VerdictSource

_Function = TypeVar("_Function")

SIGNALS = [*map(str, RunSignal), *(str(each) for each in Signal if each is not Signal.TASK_FAILED)]

# What the command line, the API and the MCP tools all filter by: each one's type, and the runs that it keeps.
FILTERS: dict[str, tuple[Any, str]] = {
    "gap": (str, "In the gap with this id, whatever their verdict."),
    "cluster": (str, "In the cluster with this id."),
    "unexplained": (bool, "Failures that no gap holds."),
    "session": (str, "Of this session."),
    "user": (str, "Of this user."),
    "release": (str, "Of this release."),
    "tool": (str, "That called this tool."),
    "failed_tool": (str, "In which this tool gave an error."),
    "attribute": (str, "With this attribute, such as model=small, strategy=deferred or learning=ID."),
    "error": (str, "That met this error, whatever its ids and numbers."),
    "verdict": (Standing, "With this verdict."),
    "source": (VerdictSource, "With a verdict from this source."),
    "signal": (str, f"That show one of {', '.join(SIGNALS)}."),
    "since": (datetime, "From this time. No zone means UTC."),
    "until": (datetime, "Before this time."),
}

_SHOWN = {
    RunSignal.LOOPED: "The agent made the same call again and again, to no effect.",
    RunSignal.UNRECOVERED_ERROR: "A step failed, and the agent did not get past it.",
    RunSignal.GAVE_UP: "The answer is empty or cut off, or a step limit ended the run.",
    RunSignal.REFUSED: "The agent declined, or said that it cannot.",
    RunSignal.USER_FRUSTRATED: "The person complained, asked for a human, or had to ask again.",
}


class WholeRun(StoredOutcome, frozen=True, kw_only=True):
    context: dict[str, str]
    read_from: str  # its source and position
    learning: Learning | None
    strategy: str | None
    correction: Correction | None
    reasons: tuple[str, ...]  # why it has its verdict, in sentences
    gap: Gap | None
    blamed_step: int | None  # the place in `steps`, from 0, of the one that its gap is about
    reviews: tuple[LoggedCommand, ...]  # the verdicts given by command, and their undoing, oldest first
    reviewed: bool  # its verdict is one of those

    def transcript(self) -> Iterator[Turn | tuple[int, Step]]:
        """Yield turns, and steps with their places. The request and the answer stand in for missing turns."""
        said, steps, done = list(self.turns or ()), self.calls, 0
        if not any(turn.role is Role.USER for turn in said):
            said.insert(0, Turn(Role.USER, self.text))
        if self.response is not None and not any(turn.role is Role.ASSISTANT for turn in said):
            said.append(Turn(Role.ASSISTANT, self.response, len(steps)))
        for turn in said:
            yield from enumerate(steps[done : turn.steps_before], done)
            done = max(done, turn.steps_before)
            yield turn
        yield from enumerate(steps[done:], done)


def find_outcomes(
    store: Store, config: Config, part: Slice, *, with_probability: bool = False, **given: Any
) -> Page[StoredOutcome]:
    """`given` has any of `FILTERS`, and of the other fields of an `OutcomeFilter`."""
    given = {name: value for name, value in given.items() if value}
    if given.get("signal", SIGNALS[0]) not in SIGNALS:
        raise UsageError(f"signal must be one of {', '.join(SIGNALS)}")
    for name in given.keys() & {"session", "user"}:  # either may be stored under a pseudonym
        salts = salts_of(store, config.privacy)
        given[f"{name}s"] = sorted(spellings_of(given.pop(name), config.privacy, salts))
    for name in given.keys() & {"since", "until"}:
        given[name] = given[name].replace(tzinfo=given[name].tzinfo or UTC)
    with store.reading() as reader:
        page = reader.finder.page(OutcomeFilter(**given), part)
        return page.holding(list(reader.probabilities.added_to(page.items))) if with_probability else page


def whole_run(reader: Reader, name: str) -> WholeRun:
    """`name` is an outcome's key, its id, or the start of its id."""
    run = reader.finder.one(name)
    record, log = reader.finder.record(run.key).outcome, reader.reviews(run.key)
    gap = reader.gap(run.gap_id) if run.gap_id else None
    applied = [each.command for each in log if each.receipt and not each.receipt.error]
    last = applied[-1] if applied else None
    review = last if isinstance(last, ScoreOutcome) and last.success is not None else None
    learned = reader.probabilities.explain(run)
    return WholeRun(
        **asdict(replace(run, failure_probability=learned.probability if learned else None)),
        context=next((each.context for each in reader.contexts(run.context_hash)), {}),
        read_from=f"{record.origin.source}:{record.origin.position}",
        learning=record.learning,
        strategy=record.strategy,
        correction=record.correction,
        reasons=(*_reasons(run, record, review), *(_learned(learned) if learned else ())),
        gap=gap,
        blamed_step=blamed_step(gap, run) if gap and run.failed else None,
        reviews=tuple(log),
        reviewed=review is not None,
    )


def scoring(reader: Reader, run: StoredOutcome, success: bool | None) -> ScoreOutcome:
    """Return the command that gives a run a verdict or, with None, takes the last such verdict back."""
    record = reader.finder.record(run.key)
    return ScoreOutcome(
        context_hash=run.context_hash,
        outcome_number=run.number,
        success=success,
        time=record.outcome.time,
        failed=record.failed,
        inferred=record.inferred,
        run_signals=record.outcome.signals,
        held_by=run.gap_id,
    )


def _reasons(run: StoredOutcome, record: Outcome, review: ScoreOutcome | None) -> Iterator[str]:
    own = judge(record, frozenset())
    if review:
        yield f"{review.actor or 'Someone'} reviewed it, and marked it as {_said(review.success)}."
    elif run.verdict_source is VerdictSource.INFERRED:
        yield "Nobody has judged it. The failure is inferred from the run."
    elif run.failed is None:
        yield "Nobody has judged it."
    elif run.failed != own.failed:
        yield f"A score that came apart from its record marked it as {_said(not run.failed)}."
    elif run.failed:
        yield from (_reason(signal, record) for signal in own.signals)
        if record.success:
            yield "That counts as a failure, although its record says that the task succeeded."
    else:
        yield _task_reason(record)
    yield from (_SHOWN[signal] for signal in run.signals)


def _learned(learned: Explanation) -> Iterator[str]:
    basis = f"{learned.verdict_count:,} verdicts on other runs"
    if not learned.beats_overall_rate:
        yield f"The {basis} predict no better than their overall rate, so they say little of this one."
        return
    yield f"Going by {basis}, the probability that it failed is {percent(learned.probability)}."
    if learned.raised_by:
        yield f"What raised that most: {'; '.join(learned.raised_by)}."


def _reason(signal: Signal, record: Outcome) -> str:
    match signal:
        case Signal.NEGATIVE_OUTCOME if record.attribution:
            return (
                f"The learning that was injected did harm: its attribution is {record.attribution.value:g}."
            )
        case Signal.INJECTION_IGNORED:
            return "The agent ignored the learning that was injected."
        case Signal.EXTRACTION_FAILED:
            return "The attempt to learn from it failed."
        case Signal.LOW_CONFIDENCE if record.extraction:
            return f"What was learned from it has a confidence of only {record.extraction.confidence:g}."
    return _task_reason(record)


def _task_reason(record: Outcome) -> str:
    value = record.outcome.value if record.outcome else None
    if record.success is not None:
        return f"It was reported as {_said(record.success)}."
    if value is not None and (value < 0 or not record.error):
        return f"Its score is {value:g}, on a scale from -1 to 1."
    return "It ended with an error."


def _said(success: bool | None) -> str:
    return "a success" if success else "a failure"


def taking_filters(
    describe: Callable[[Any, str], object], **renamed: str
) -> Callable[[_Function], _Function]:
    """Declare `FILTERS` in the place of a function's `**filters`, for a library that reads signatures.

    `describe` makes an annotation from a filter's type and description.
    """

    def declare(function: Any) -> Any:
        *own, _ = signature(function).parameters.values()
        added = {renamed.get(n, n): describe(kind | None, text) for n, (kind, text) in FILTERS.items()}
        more = (Parameter(n, Parameter.KEYWORD_ONLY, default=None, annotation=a) for n, a in added.items())
        function.__signature__ = signature(function).replace(parameters=[*own, *more])
        function.__annotations__ |= added
        return function

    return declare

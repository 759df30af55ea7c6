"""Whether an outcome failed, and by which signals."""

from enum import StrEnum

from openworld.schemas.base import Value
from openworld.schemas.outcome import Outcome, Score
from openworld.schemas.signals import RunSignal

HARMFUL_ATTRIBUTION = -0.1
LOW_CONFIDENCE = 0.3
GOOD_VALUE = 0.5
SURE_CONFIDENCE = 0.7
EVERY_SIGNAL = frozenset(RunSignal)


class Signal(StrEnum):
    TASK_FAILED = "task_failed"
    NEGATIVE_OUTCOME = "negative_outcome"
    INJECTION_IGNORED = "injection_ignored"
    EXTRACTION_FAILED = "extraction_failed"
    LOW_CONFIDENCE = "low_confidence"


class Verdict(Value, frozen=True):
    failed: bool | None  # None is unscored: evidence of neither
    signals: tuple[Signal, ...] = ()
    inferred: bool = False  # nobody has judged it, and its run was read for signals


def judge(outcome: Outcome, failing: frozenset[RunSignal] = EVERY_SIGNAL) -> Verdict:
    """Return every signal that applies. A value that is absent is never evidence."""
    signals: list[Signal] = []
    if attribution := outcome.attribution:
        if _below(attribution.value, HARMFUL_ATTRIBUTION):
            signals.append(Signal.NEGATIVE_OUTCOME)
        if attribution.activated is False and not attribution.withheld:
            signals.append(Signal.INJECTION_IGNORED)
    if extraction := outcome.extraction:
        if extraction.failed:
            signals.append(Signal.EXTRACTION_FAILED)
        if _below(extraction.confidence, LOW_CONFIDENCE):
            signals.append(Signal.LOW_CONFIDENCE)
    has_error = outcome.error is not None and not outcome.error_is_of_step
    given = judge_task(outcome.success, outcome.outcome, tuple(signals), has_error=has_error)
    return infer(given, outcome.signals, failing)


def infer(given: Verdict, shown: tuple[RunSignal, ...] | None, failing: frozenset[RunSignal]) -> Verdict:
    """A given verdict wins. A run that shows none of the `failing` signals stays unscored."""
    if given.failed is not None or shown is None:
        return given
    if failing.isdisjoint(shown):
        return Verdict(None, inferred=True)
    return Verdict(True, (Signal.TASK_FAILED,), inferred=True)


def judge_task(
    success: bool | None, score: Score | None, others: tuple[Signal, ...], *, has_error: bool
) -> Verdict:
    """Complete a verdict with the part that a later score can replace."""
    score = score or Score()
    task_failed = _below(score.value, 0) or has_error if success is None else not success
    if signals := ((Signal.TASK_FAILED, *others) if task_failed else others):
        return Verdict(True, signals)
    if success or (_above(score.value, GOOD_VALUE) and _above(score.confidence, SURE_CONFIDENCE)):
        return Verdict(False)
    return Verdict(None)


def _below(value: float | None, limit: float) -> bool:
    return value is not None and value < limit


def _above(value: float | None, limit: float) -> bool:
    return value is not None and value > limit

"""A run's signals, from its answer, its steps and what its reader saw, and what the settings make of them."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from openworld.operators.signals.answers import hit_step_limit
from openworld.operators.signals.steps import is_breakdown, is_hand_off, looped, unrecovered_error
from openworld.schemas.config import FailureConfig
from openworld.schemas.outcome import Outcome, Step
from openworld.schemas.signals import Answer, RunSignal


def read_run(
    answer: Answer | None, steps: Sequence[Step], seen: Iterable[RunSignal] | None, error: str | None
) -> tuple[RunSignal, ...] | None:
    """Return None if nothing of the run is recorded. `seen` is what only a log's own reader can tell."""
    if answer is None and not steps and seen is None:
        return None
    signals = set(seen or ())
    if answer and answer.signal and not is_decision(answer, steps):
        signals.add(answer.signal)
    if error and hit_step_limit(error):
        signals.add(RunSignal.GAVE_UP)
    if looped(steps, ended_well=bool(answer and not answer.troubled)):
        signals.add(RunSignal.LOOPED)
    if standing_error(answer, steps):
        signals.add(RunSignal.UNRECOVERED_ERROR)
    return in_order(signals)


def is_decision(answer: Answer, steps: Sequence[Step]) -> bool:
    """An agent that looks the case up, and says no on a stated ground or hands it on, has done its work."""
    if answer.signal is not RunSignal.REFUSED or not steps or steps[-1].error:
        return False
    return len(steps) > 1 if is_hand_off(steps[-1].tool) else answer.reasoned


def standing_error(answer: Answer | None, steps: Sequence[Step]) -> str | None:
    """Return the error that the run did not get past."""
    troubled = bool(answer and answer.troubled and not is_decision(answer, steps))
    error = unrecovered_error(steps, answered=bool(answer), troubled=troubled)
    # "No seats left" is a tool's answer, and the conversation took it up.
    return None if error and answer and answer.discussed and not is_breakdown(error) else error


def as_configured(outcome: Outcome, failure: FailureConfig) -> Outcome:
    """Readers note all that they see. The settings apply here."""
    if outcome.error_is_of_step:
        if failure.error_status != "any" and RunSignal.UNRECOVERED_ERROR not in (outcome.signals or ()):
            assumed = failure.assume_success and outcome.success is None and outcome.outcome is None
            outcome = replace(outcome, error=None, error_is_of_step=None, success=assumed or outcome.success)
        elif failure.error_status == "any" or failure.assume_success or not failure.infer:
            outcome = replace(outcome, error_is_of_step=None)
    return outcome if failure.infer or outcome.signals is None else replace(outcome, signals=None)


def failing_signals(failure: FailureConfig) -> frozenset[RunSignal]:
    steps_count = failure.error_status not in ("root", "none")
    return frozenset(s for s in failure.signals if steps_count or s is not RunSignal.UNRECOVERED_ERROR)


def in_order(signals: Iterable[object]) -> tuple[RunSignal, ...]:
    """Anything that is no signal's name is left out."""
    given = list(signals)
    return tuple(signal for signal in RunSignal if signal in given) if given else ()

"""A run's signals, from its answer, its steps and what its reader saw, and what the settings make of them."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from openworld.operators.signals.answers import hit_step_limit
from openworld.schemas.config import FailureConfig
from openworld.schemas.outcome import Outcome, Step
from openworld.schemas.signals import Answer, RunSignal

# Times that one call must come. Two failures are a retry, and three successes may be a check.
_FAILED_REPEATS, _REPEATS = 3, 4

# Frameworks raise these to wait for a person or to pass the work on.
_PAUSE = re.compile(
    r"(?:\w+\.)*(?:GraphInterrupt|NodeInterrupt|GraphBubbleUp|ParentCommand|Interrupt\(|CallDeferred"
    r"|ApprovalRequired|WaitingForEvent|HumanFeedbackPending|\w*Hand[oO]ff(?:Exception|Signal)?(?:[:(]|$))"
)
_BREAKDOWN = re.compile(
    r"\b[45]\d\d\b|time[d ]*out|connect|unavailable|internal|denied|limit|exception|traceback|\Berror", re.I
)
_HAND_OFF = re.compile(  # but a bank's `transfer_to_savings` moves money
    r"transfer[_-]?to(?!ken|\w*(?:account|savings|checking|wallet|bank|card)$)"
    r"|human(?![_-]?re[as]|i[stz])|hand[_-]?o(?:ff|ver)|escalat|live[_-]?agent",
    re.I,
)
_WAITS = re.compile(r"poll|wait|sleep|status|progress|next|scroll", re.I)  # such a call is meant to repeat


def read_run(
    answer: Answer | None, steps: Sequence[Step], seen: Iterable[RunSignal] | None, error: str | None
) -> tuple[RunSignal, ...] | None:
    """Return None if nothing of the run is recorded. `seen` holds the signals that its reader found."""
    if answer is None and not steps and seen is None:
        return None
    signals = set(seen or ())
    if answer and answer.signal and not _is_justified_refusal(answer, steps):
        signals.add(answer.signal)
    if error and hit_step_limit(error):
        signals.add(RunSignal.GAVE_UP)
    if _looped(steps, ended_well=bool(answer and not answer.troubled)):
        signals.add(RunSignal.LOOPED)
    if unrecovered_error(answer, steps):
        signals.add(RunSignal.UNRECOVERED_ERROR)
    return in_order(signals)


def unrecovered_error(answer: Answer | None, steps: Sequence[Step]) -> str | None:
    """Return the last error that the run did not get past.

    A later success of the same tool gets past an error. So does one of another tool, if the answer agrees.
    """
    troubled = answer and answer.troubled and not _is_justified_refusal(answer, steps)
    worked: set[str | None] = set()
    for step in reversed(steps):
        if not step.error or is_pause(step.error):
            worked.add(step.tool)
        elif step.tool not in worked and (troubled or not (worked or (answer and step.tool is None))):
            # "No seats left" is an answer and no fault, if the conversation went on from it.
            return None if answer and answer.discussed and not _BREAKDOWN.search(step.error) else step.error
    return None


def _is_justified_refusal(answer: Answer, steps: Sequence[Step]) -> bool:
    """A refusal is no failure if the agent used its tools, and then gave a reason or handed the case on."""
    if answer.signal is not RunSignal.REFUSED or not steps or steps[-1].error:
        return False
    return len(steps) > 1 if is_hand_off(steps[-1].tool) else answer.reasoned


def _looped(steps: Sequence[Step], *, ended_well: bool) -> bool:
    """Whether one call kept coming, with nothing new achieved in between and no success after failures."""
    seen: set[tuple[str | None, str]] = set()
    tries: dict[tuple[str | None, str], list[bool]] = {}  # whether each failed, since the last progress
    stuck: set[tuple[str | None, str]] = set()
    for step in steps:
        if step.arguments is None:  # the log does not say whether it is the same call
            continue
        call, failed = (step.tool, "".join(step.arguments.split())), bool(step.error)
        if not failed and (call not in seen or any(tries.get(call, ()))):
            tries.clear()
            stuck -= {call} if call in seen else {each for each in stuck if each[0] == step.tool}
        seen.add(call)
        tries.setdefault(call, []).append(failed)
        waits = ended_well and _WAITS.search(step.tool or "")
        if sum(tries[call]) >= _FAILED_REPEATS or (len(tries[call]) >= _REPEATS and not waits):
            stuck.add(call)
    return bool(stuck)


def is_pause(error: str) -> bool:
    return bool(_PAUSE.match(error))


def is_hand_off(tool: str | None) -> bool:
    """Whether the tool passes the request on, to a person or to another agent."""
    return bool(_HAND_OFF.search(tool or ""))


def as_configured(outcome: Outcome, failure: FailureConfig) -> Outcome:
    """Apply the `[failure]` settings to the errors and signals that a reader found."""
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


def frustrated(outcome: Outcome) -> Outcome:
    return replace(outcome, signals=in_order((*(outcome.signals or ()), RunSignal.USER_FRUSTRATED)))


def in_order(signals: Iterable[object]) -> tuple[RunSignal, ...]:
    """Anything that is no signal's name is left out."""
    given = list(signals)
    return tuple(signal for signal in RunSignal if signal in given) if given else ()

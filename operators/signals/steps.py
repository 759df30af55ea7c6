"""What a run's steps show: an error that it did not get past, or a loop."""

import re
from collections.abc import Sequence

from openworld.schemas.outcome import Step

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
_HAND_OFF = re.compile(r"transfer_?to|hand_?(?:off|over)|escalate", re.I)
_WAITS = re.compile(r"poll|wait|sleep|status|progress|next|scroll", re.I)  # such a call is meant to repeat


def is_pause(error: str) -> bool:
    return bool(_PAUSE.match(error))


def is_breakdown(error: str) -> bool:
    return bool(_BREAKDOWN.search(error))


def is_hand_off(tool: str | None) -> bool:
    return bool(_HAND_OFF.search(tool or ""))


def unrecovered_error(steps: Sequence[Step], *, answered: bool, troubled: bool) -> str | None:
    """Return the last error that the run did not get past. `troubled`: its answer admits to a problem.

    A later success of the same tool gets past an error. So does one of another tool, if the answer agrees.
    """
    worked: set[str | None] = set()
    for step in reversed(steps):
        if not step.error or is_pause(step.error):
            worked.add(step.tool)
        elif step.tool not in worked and (troubled or not (worked or (answered and step.tool is None))):
            return step.error
    return None


def looped(steps: Sequence[Step], *, ended_well: bool) -> bool:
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

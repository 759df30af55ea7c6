"""An applied solution: the learning that a person wrote, the topic that it rules out, and what came of it."""

from openworld.operators.text.shares import percent
from openworld.schemas.gap import Gap, Kind, Status
from openworld.schemas.solution import CreateManualLearning, MarkOutOfScope, Solution

CLEAR_DROP = 2 / 3  # of the rate before: the rate after must be surely below this, or surely above
BLANK = "<the steps that the agent should take>."  # ends a draft
_UNWRITTEN = "take extra care, and tell the user plainly if the request cannot be completed."


def written(learning: CreateManualLearning, instructions: str | None) -> CreateManualLearning:
    """Fill in a draft's blank, or replace what was filled in before. The agent never gets a blank."""
    if when := learning.when:
        return CreateManualLearning(when + instructions, instructions, when) if instructions else learning
    opening = learning.draft.removesuffix(BLANK)
    if opening == learning.draft:
        opening = opening.removesuffix(learning.instructions or _UNWRITTEN)
    return CreateManualLearning(opening + (instructions or _UNWRITTEN), instructions)


def is_out_of_scope(gap: Gap) -> bool:
    """Marking dismisses the gap for good, so any other status brings the topic back into scope."""
    if gap.kind is not Kind.TOPIC:  # it has no requests of its own to turn away
        return False
    marked = any(each.applied_at and isinstance(each.action, MarkOutOfScope) for each in gap.solutions)
    return gap.out_of_scope_elsewhere or (marked and gap.status is Status.DISMISSED and gap.snooze is None)


def helped(solution: Solution, *, recovered: bool) -> bool | None:
    """None while it is too early to tell. Ruling a topic out of scope is not meant to move its rate."""
    from openworld.operators.search.evidence import wilson  # here: reading the store needs no NumPy

    effect = solution.effect
    if effect is None or isinstance(solution.action, MarkOutOfScope):
        return None
    low, high = wilson(effect.failures_after, effect.outcomes_after)
    if recovered or high < CLEAR_DROP * effect.rate_before:
        return True
    return False if low > CLEAR_DROP * effect.rate_before else None


def effect_in_words(solution: Solution) -> str:
    effect = solution.effect
    if effect is None or effect.rate_after is None:
        return "was resolved"
    return f"went from {percent(effect.rate_before)} to {percent(effect.rate_after)} failures"

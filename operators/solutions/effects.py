"""What came of an applied solution."""

from openworld.operators.search.evidence import wilson
from openworld.operators.text.shares import percent
from openworld.schemas.solution import MarkOutOfScope, Solution

CLEAR_DROP = 2 / 3  # of the rate before: the rate after must be surely below this, or surely above


def helped(solution: Solution, *, recovered: bool) -> bool | None:
    """None while it is too early to tell. Ruling a topic out of scope is not meant to move its rate."""
    effect = solution.effect
    if effect is None or isinstance(solution.action, MarkOutOfScope):
        return None
    low, high = wilson(effect.failures_after, effect.outcomes_after)
    if recovered or high < CLEAR_DROP * effect.rate_before:
        return True
    return False if low > CLEAR_DROP * effect.rate_before else None


def summary(solution: Solution) -> str:
    effect = solution.effect
    if effect is None or effect.rate_after is None:
        return "was resolved"
    return f"went from {percent(effect.rate_before)} to {percent(effect.rate_after)} failures"

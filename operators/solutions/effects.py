"""What came of an applied solution."""

from msgspec.structs import replace

from openworld.operators.common.member import Member
from openworld.operators.common.rates import wilson
from openworld.operators.common.shares import percent, rounded
from openworld.schemas.solution import MarkOutOfScope, Solution

CLEAR_DROP = 2 / 3  # of the rate before: the rate after must be surely below this, or surely above


def count(solution: Solution, member: Member) -> Solution:
    """Count a scored outcome on the gap's topic, if it is later than the solution."""
    effect = solution.effect
    if effect is None or solution.applied_at is None or member.time <= solution.applied_at.timestamp():
        return solution
    failures, outcomes = effect.failures_after + bool(member.failed), effect.outcomes_after + 1
    rate = rounded(failures / outcomes)
    return replace(
        solution, effect=replace(effect, failures_after=failures, outcomes_after=outcomes, rate_after=rate)
    )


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

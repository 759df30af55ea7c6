"""Put a gap's solutions in force and take them out again, and tell the agent of both."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.common.shares import rounded
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.window import Counts
from openworld.operators.solutions.ranking import identify
from openworld.schemas.events import SolutionApplied, SolutionWithdrawn
from openworld.schemas.solution import Effect, Solution
from openworld.schemas.time import utc

KEPT_RESULTS = 10  # of withdrawn solutions, per gap. The events have them all


def apply(gap: TrackedGap, solution: Solution, before: Counts, journal: Journal) -> None:
    solution = replace(
        solution, applied_at=utc(journal.moment), effect=_effect(before, Counts()), withdrawn_at=None
    )
    gap.applied = (*gap.applied, solution)
    journal.emit(SolutionApplied(**journal.header(), gap_id=gap.id, solution=solution))


def withdraw(gap: TrackedGap, chosen: Callable[[Solution], bool], journal: Journal) -> None:
    """Take these out of the advice, and out of the credit for what follows. They can be applied again."""
    for applied in filter(chosen, gap.applied):
        solution = replace(applied, applied_at=None, withdrawn_at=utc(journal.moment))
        others = [each for each in gap.withdrawn if each.id != solution.id]
        gap.withdrawn = (*others, solution)[-KEPT_RESULTS:]
        journal.emit(SolutionWithdrawn(**journal.header(), gap_id=gap.id, solution=solution))
    gap.applied = tuple(each for each in gap.applied if not chosen(each))


def share_out(gap: TrackedGap, part: TrackedGap, moved: Iterable[tuple[Member, int]]) -> None:
    """What is applied holds for a split's new part too. `moved` are its outcomes, with their weights."""
    outcomes, rest, parts = list(moved), [], []
    for solution in gap.applied:
        assert solution.applied_at is not None
        assert solution.effect is not None
        time, whole = solution.applied_at.timestamp(), solution.effect
        before = _counts((member, weight) for member, weight in outcomes if member.time <= time)
        after = _counts((member, weight) for member, weight in outcomes if member.time > time)
        parts.append(replace(solution, id=identify(part.id, solution.action), effect=_effect(before, after)))
        left_before = Counts(whole.failures_before, whole.outcomes_before).plus(before, -1)
        left_after = Counts(whole.failures_after, whole.outcomes_after).plus(after, -1)
        rest.append(replace(solution, effect=_effect(left_before, left_after)))
    gap.applied, part.applied = tuple(rest), tuple(parts)


def _counts(outcomes: Iterable[tuple[Member, int]]) -> Counts:
    counts = Counts()
    for member, weight in outcomes:
        counts = counts.plus(Counts(int(bool(member.failed)), 1), weight)
    return counts


def _effect(before: Counts, after: Counts) -> Effect:
    return Effect(
        failures_before=before.failures,
        outcomes_before=before.total,
        rate_before=rounded(before.rate),
        failures_after=after.failures,
        outcomes_after=after.total,
        rate_after=rounded(after.rate) if after.total else None,
    )

"""Put a gap's solutions in force and take them out again, and tell the agent of both."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from openworld.operators.common.journal import Journal
from openworld.operators.common.member import Member
from openworld.operators.common.shares import rounded
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.gaps.window import Counts
from openworld.operators.solutions.ranking import identify
from openworld.schemas.events import SolutionApplied, SolutionWithdrawn
from openworld.schemas.solution import Effect, Solution
from openworld.schemas.time import Seconds, utc

KEPT_RESULTS = 10  # of withdrawn solutions, per gap. The events have them all

Weighed = Sequence[tuple[Member, int]]  # outcomes, and how many each stands for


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


def share_out(gap: TrackedGap, part: TrackedGap, stayed: Weighed, moved: Weighed) -> None:
    """What is applied holds for a split's new part too."""
    rest, parts = [], []
    for solution in gap.applied:
        assert solution.applied_at is not None
        assert solution.effect is not None
        time, whole = solution.applied_at.timestamp(), solution.effect
        measured = (
            Counts(whole.failures_before, whole.outcomes_before),
            Counts(whole.failures_after, whole.outcomes_after),
        )
        gone = _around(time, moved)
        parts.append(replace(solution, id=identify(part.id, solution.action), effect=_effect(*gone)))
        # Outcomes that a later merge brought were never measured, so taking them away leaves too few.
        left = (
            max(counts.plus(its, -1), seen, key=lambda each: each.total)
            for counts, its, seen in zip(measured, gone, _around(time, stayed), strict=True)
        )
        rest.append(replace(solution, effect=_effect(*left)))
    gap.applied, part.applied = tuple(rest), tuple(parts)


def _around(time: Seconds, outcomes: Weighed) -> list[Counts]:
    """Count those up to a time, and those after it."""
    counts = [Counts(), Counts()]
    for member, weight in outcomes:
        side = member.time > time
        counts[side] = counts[side].plus(Counts(int(bool(member.failed)), 1), weight)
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

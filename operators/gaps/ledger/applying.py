"""Put a gap's solutions in force and take them out again, and count what came of them."""

from collections.abc import Callable
from math import inf

import numpy as np
from msgspec.structs import replace

from openworld.operators.gaps.ledger.counts import Counts
from openworld.operators.gaps.ledger.figures import Figures
from openworld.operators.gaps.ledger.tracked import Application
from openworld.operators.journal import Journal
from openworld.operators.solutions.applied import helped
from openworld.operators.text.shares import rounded
from openworld.operators.window.window import Mask
from openworld.schemas.events import SolutionApplied, SolutionWithdrawn
from openworld.schemas.gap import Status
from openworld.schemas.solution import Action, Effect, Solution
from openworld.schemas.time import utc

KEPT_RESULTS = 10  # of withdrawn solutions, per gap. The events have them all


def apply(figures: Figures, solution: Solution, journal: Journal) -> None:
    gap, (rows, hit) = figures.gap, figures.trials
    whole = figures.weighed(rows, hit)
    thinned = Counts(whole.failures - int(hit.sum()), whole.total - len(rows))
    solution = replace(
        solution, applied_at=utc(journal.moment), effect=effect(thinned, Counts()), withdrawn_at=None
    )
    gap.applications.append(Application(solution, gap.keys, figures.window.state.start, journal.moment))
    applied = measured(figures, gap.applications[-1])
    journal.emit(SolutionApplied(**journal.header(), gap_id=gap.id, solution=applied))


def withdraw(figures: Figures, chosen: Callable[[Action], bool], journal: Journal) -> None:
    """Take these out of the advice, and out of the credit for what follows. They can be applied again."""
    gap = figures.gap
    for each in gap.applied:
        if chosen(each.solution.action):
            each.solution = replace(each.solution, applied_at=None, withdrawn_at=utc(journal.moment))
            withdrawn = measured(figures, each)
            journal.emit(SolutionWithdrawn(**journal.header(), gap_id=gap.id, solution=withdrawn))
    for each in [each for each in gap.applications if each.solution.withdrawn_at][:-KEPT_RESULTS]:
        gap.applications.remove(each)


def measured(figures: Figures, application: Application, among: Mask | None = None) -> Solution:
    """Return a solution with its effect. `among` says which of the window's rows to add to the stored one."""
    solution, window = application.solution, figures.window
    assert solution.effect
    rows, hit = figures.of([part for part in figures.parts if part.key in application.parts]).trials
    times = np.array([member.time for member in window.members(rows)])
    end = solution.withdrawn_at.timestamp() if solution.withdrawn_at else inf
    counted = np.ones(len(rows), bool) if among is None else among[rows]
    was_recent = (times >= application.start) | ~np.isfinite(window.time[rows])
    earlier = counted & was_recent & (times <= application.at)
    later = counted & (times > application.at) & (times <= end)
    left = solution.effect
    before = Counts(left.failures_before + int(hit[earlier].sum()), left.outcomes_before + int(earlier.sum()))
    after = Counts(left.failures_after + int(hit[later].sum()), left.outcomes_after + int(later.sum()))
    return replace(solution, effect=effect(before, after))


def results(figures: Figures) -> list[tuple[Solution, bool]]:
    """Return the solutions in force whose runs since can tell whether they helped, and whether they did."""
    recovered = figures.gap.status is Status.RESOLVED
    solutions = (measured(figures, each) for each in figures.gap.applied)
    judged = ((each, helped(each, recovered=recovered)) for each in solutions)
    return [(solution, verdict) for solution, verdict in judged if verdict is not None]


def effect(before: Counts, after: Counts) -> Effect:
    return Effect(
        failures_before=before.failures,
        outcomes_before=before.total,
        rate_before=rounded(before.rate),
        failures_after=after.failures,
        outcomes_after=after.total,
        rate_after=rounded(after.rate) if after.total else None,
    )

"""Gather what a context knows that bears on a gap, and have solutions suggested from it."""

from collections.abc import Collection, Iterable, Sequence

from openworld.operators.common.member import Member
from openworld.operators.common.scrubbing import quotes_another_gap, scrubbed
from openworld.operators.gaps.past import successes_like
from openworld.operators.gaps.precedents import Precedents
from openworld.operators.gaps.reporter import Reporter
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.history.outcomes import History
from openworld.operators.solutions import effects, hints
from openworld.operators.solutions.case import Case, Remedy
from openworld.operators.solutions.ranking import suggest
from openworld.schemas.config import Config
from openworld.schemas.gap import Gap, Status
from openworld.schemas.solution import Solution

SIMILAR_SUCCESSES = 200
SIMILAR_GAP = 0.5  # cosine similarity of centroids, for gaps of one category with no cause in common


class Solver:
    def __init__(
        self,
        reporter: Reporter,
        history: History,
        precedents: Precedents,
        citable: hints.Hints,
        config: Config,
    ) -> None:
        self._reporter = reporter
        self._history = history
        self._precedents = precedents
        self._citable = citable
        self._config = config

    def solve(self, gap: TrackedGap, others: Iterable[TrackedGap]) -> tuple[Solution, ...]:
        view = self._reporter.view(gap)
        failures = [member for member in gap.evidence.members if member.failed]
        remedies = [
            remedy for other in others if other is not gap for remedy in self._remedies(gap, view, other)
        ] + self._precedents.remedies(gap, SIMILAR_GAP)
        patterns = hints.nearest(self._citable.values(), gap.evidence.vectors.matrix)
        for pattern in patterns:  # so that forgetting a user whom a solution may quote reaches this gap
            gap.evidence.users.count(pattern.instance.user_id, 0)
        case = Case(view, failures, self._similar_successes(gap), remedies, patterns)
        return suggest(case, self._config.solutions)

    def reword(self, changed: Sequence[TrackedGap], gaps: Collection[TrackedGap]) -> None:
        """Quote only the members that the `changed` gaps have now: in them, and in gaps that cite them."""
        for gap in changed:
            if gap.status is not None:
                self._reporter.retitle(gap)
                self._reporter.retell(gap)
        keys = {gap.key for gap in changed}
        for gap in gaps:
            if gap.key in keys or any(map(quotes_another_gap, (*gap.solutions, *gap.applied))):
                gap.solutions = gap.solutions and self.solve(gap, gaps)
                gap.applied = tuple(scrubbed(solution, gap.solutions) for solution in gap.applied)

    def _similar_successes(self, gap: TrackedGap) -> list[Member]:
        history = self._history
        if not gap.evidence.members or not len(history):
            return []
        points = history.likeness.project(gap.evidence.vectors.matrix)
        return history.members(successes_like(history, points)[:SIMILAR_SUCCESSES])

    def _remedies(self, gap: TrackedGap, view: Gap, other: TrackedGap) -> list[Remedy]:
        if not other.applied or not other.evidence.members or other.category is not gap.category:
            return []
        likeness = max(0.0, float(gap.evidence.centroid @ other.evidence.centroid))
        causes = {(cause.kind, cause.value) for cause in view.causes}
        same_cause = any((cause.kind, cause.value) in causes for cause in self._reporter.view(other).causes)
        if likeness < SIMILAR_GAP and not same_cause:
            return []
        recovered = other.status is Status.RESOLVED
        judged = ((solution, effects.helped(solution, recovered=recovered)) for solution in other.applied)
        return [
            Remedy(solution.action, other.title, min(likeness, 1.0), helped, effects.summary(solution))
            for solution, helped in judged
            if helped is not None
        ]

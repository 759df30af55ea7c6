"""Gather what a context knows that bears on a gap, and have solutions suggested from it."""

from collections.abc import Collection, Iterable, Sequence

from openworld.operators.common.member import shares
from openworld.operators.common.scrubbing import quotes_another_gap, scrubbed
from openworld.operators.gaps.contrasts import Runs, name_of
from openworld.operators.gaps.precedents import Precedents
from openworld.operators.gaps.reporter import Reporter
from openworld.operators.gaps.tracked import TrackedGap
from openworld.operators.solutions import effects, hints
from openworld.operators.solutions.case import Case, Contrast, Remedy
from openworld.operators.solutions.faults import Fault
from openworld.operators.solutions.ranking import suggest
from openworld.schemas.config import Config
from openworld.schemas.gap import Category, CauseKind, Gap, Kind, Status
from openworld.schemas.solution import Solution
from openworld.schemas.time import Seconds, utc

USUAL = 0.3  # the share of the failures from which a model or a strategy is worth replacing
CHOICES = ("model", "provider", "prompt")  # in the names of attributes that a team picks, unlike a region
SIMILAR_GAP = 0.5  # cosine similarity of centroids, for gaps of one category with no cause in common


class Solver:
    def __init__(
        self,
        reporter: Reporter,
        precedents: Precedents,
        citable: hints.Hints,
        config: Config,
    ) -> None:
        self._reporter = reporter
        self._precedents = precedents
        self._citable = citable
        self._config = config

    def solve(self, gap: TrackedGap, others: Iterable[TrackedGap]) -> tuple[Solution, ...]:
        if not gap.size:
            return ()
        view = self._reporter.view(gap)
        failures = gap.latest_failures
        remedies = [
            remedy for other in others if other is not gap for remedy in self._remedies(gap, view, other)
        ] + self._precedents.remedies(gap, SIMILAR_GAP)
        patterns = hints.nearest(self._citable.values(), gap.evidence.vectors.matrix)
        for pattern in patterns:  # so that forgetting a user whom a solution may quote reaches this gap
            gap.evidence.users.count(pattern.instance.user_id, 0)
        runs, fault = self._reporter.runs(gap), self._fault(gap)
        since = fault.error and _first_seen(gap, runs, fault.error)
        case = Case(
            view,
            failures,
            self._reporter.similar_successes(gap),
            remedies,
            patterns,
            fault,
            utc(since) if since and gap.story.kind is not Kind.ERROR else None,
            self._contrasts(gap, runs),
        )
        return suggest(case, self._config.solutions)

    def _fault(self, gap: TrackedGap) -> Fault:
        """With no step to show it, a topic's error is not laid on a tool whose runs mostly succeed."""
        fault = self._reporter.fault(gap)
        if gap.story.kind is not Kind.TOPIC or not (fault.error and fault.tool) or fault.raised:
            return fault
        calls = self._reporter.runs(gap, everything=True).exposed((CauseKind.TOOL, fault.tool))
        return fault if 2 * calls.rate >= 1 else fault._replace(tool=None)

    def reword(self, changed: Sequence[TrackedGap], gaps: Collection[TrackedGap]) -> None:
        """Quote only the members that the `changed` gaps have now: in them, and in gaps that cite them."""
        for gap in changed:
            if gap.status is not None:
                self._reporter.retitle(gap)
                self._reporter.retell(gap)
        keys = {gap.key for gap in changed}
        for gap in gaps:
            if gap.key in keys or any(
                map(quotes_another_gap, (*gap.solutions, *gap.applied, *gap.withdrawn))
            ):
                gap.solutions = gap.solutions and self.solve(gap, gaps)
                gap.applied = tuple(scrubbed(solution, gap.solutions) for solution in gap.applied)
                gap.withdrawn = tuple(scrubbed(solution, gap.solutions) for solution in gap.withdrawn)

    def _contrasts(self, gap: TrackedGap, runs: Runs) -> list[Contrast]:
        """Compare what a person can change, and much of the failures have, with its alternatives."""
        usual = [trait for trait, share in shares(gap.latest_failures).items() if share >= USUAL]
        found: list[Contrast | None] = []
        if any(kind is CauseKind.RELEASE for member in gap.latest_failures for kind, _ in member.traits):
            found += runs.bad_releases()[:1]
        for trait in usual:
            kind, value = trait
            is_subject = gap.story.subject in (value, f"{kind}={value}")
            among = self._reporter.runs(gap, everything=True) if is_subject else runs
            if kind is CauseKind.STRATEGY or any(word in name_of(trait) for word in CHOICES):
                found.append(among.alternative(trait))
            elif kind is CauseKind.LEARNING and is_subject and gap.category is not Category.NEGATIVE_IMPACT:
                found.append(among.without(trait))
        return [contrast for contrast in found if contrast]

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


def _first_seen(gap: TrackedGap, runs: Runs, error: str) -> Seconds | None:
    """The runs that are compared lie near the topic's centre, and may lack the gap's own first failure."""
    trait = CauseKind.ERROR, error
    own = (
        each.time for each in gap.latest_failures if trait in each.traits and each.time >= (gap.began or 0)
    )
    return min(filter(None, (runs.first_failure(trait), *own)), default=None)

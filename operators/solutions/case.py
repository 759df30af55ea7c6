"""What the sources of solutions are given, and what they return."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from openworld.operators.facts.fact import Fact
from openworld.operators.facts.member import Member
from openworld.operators.solutions.faults import Fault
from openworld.schemas.base import Value
from openworld.schemas.gap import CauseKind, Gap
from openworld.schemas.pattern import Pattern
from openworld.schemas.solution import Action, Source


class Remedy(Value, frozen=True):
    """An action that was applied to another gap, and whether it worked there."""

    action: Action
    title: str | None  # of that gap. None if it is another deployment's
    likeness: float  # of that gap to this one, 0 to 1
    helped: bool
    result: str  # in words


class Contrast(Value, frozen=True):
    """Runs with `worse` clearly fail more than those with `better` or, if that is None, all the others."""

    worse: Fact
    worse_counts: tuple[int, int]  # failures, runs
    better: Fact | None
    better_counts: tuple[int, int]


class Case(Value, frozen=True):
    gap: Gap
    failures: Sequence[Member]  # its latest
    like_failures: Sequence[Member]  # on requests like them, whichever gap they count in
    successes: Sequence[Member]  # on those requests too
    remedies: Sequence[Remedy] = ()
    patterns: Sequence[Pattern] = ()  # the workflows and corrections on requests like them
    fault: Fault = Fault(None, None)
    fault_since: datetime | None = None
    contrasts: Sequence[Contrast] = ()  # of what can be changed: a release, a model, a strategy or a learning

    def cause(self, kind: CauseKind) -> str | None:
        """Return the value of this kind that stands out most."""
        return next((cause.value for cause in self.gap.causes if cause.kind is kind), None)

    def usual(self, kind: CauseKind) -> str | None:
        """Return the most frequent value of this kind among the failures, whether or not it stands out."""
        counts = Counter(value for member in self.failures for k, value in member.facts if k is kind)
        return max(counts, key=counts.__getitem__, default=None)


class Suggestion(Value, frozen=True):
    action: Action
    description: str
    confidence: float
    source: Source

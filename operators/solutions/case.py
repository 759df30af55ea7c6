"""What the sources of solutions are given, and what they return."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from openworld.operators.facts.fact import Fact
from openworld.operators.facts.member import Member
from openworld.schemas.base import Value
from openworld.schemas.gap import Cause, CauseKind, Gap
from openworld.schemas.pattern import Pattern
from openworld.schemas.solution import Action, Source

CONFINED = 0.75  # the share of an error's failures that must have a tool, for the error to be that tool's
_SERVICE = re.compile(r"\b(40[138]|429|5\d\d)\b|time[d ]*out|unavailable|connection|rate.?limit", re.I)


class Fault(NamedTuple):
    """The error on a gap's failures, and the tool that it comes from."""

    error: str | None
    tool: str | None
    failures: int = 0  # that have the error
    raised: bool = False  # steps show that the tool gave the error. Otherwise they only come together

    @property
    def is_breakage(self) -> bool:
        """A tool or a service is at fault, and not the kind of request."""
        return self.error is not None and bool(self.tool or _SERVICE.search(self.error))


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
    source: Source = Source.PATTERN_ANALYSIS


def find_fault(causes: Sequence[Cause], failures: Sequence[Member], tool: str | None = None) -> Fault:
    """`tool` is the gap's subject, if that is a tool."""
    for error in (cause.value for cause in causes if cause.kind is CauseKind.ERROR):
        met = [member for member in failures if (CauseKind.ERROR, error) in member.facts]
        by_tool = Counter(by for member in met for text, by in member.error_tools if text == error)
        if tool is None:
            called = [cause.value for cause in causes if cause.kind is CauseKind.TOOL]
            calls = [(each, sum((CauseKind.TOOL, each) in member.facts for member in met)) for each in called]
            suspects = by_tool.most_common(1) or calls
            blamed = next((each for each, count in suspects if count >= CONFINED * len(met)), None)
            return Fault(error, blamed, len(met), raised=bool(by_tool))
        if tool in by_tool or not by_tool:
            return Fault(error, tool, len(met), raised=bool(by_tool))
    return Fault(None, tool)

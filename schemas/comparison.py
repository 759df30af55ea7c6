"""What differs between two sets of outcomes, such as the runs before and after a change."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from openworld.schemas.base import Value
from openworld.schemas.outcome import Outcome
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.signals import VerdictSource


class Recorded(Value, frozen=True):
    """An accepted outcome with its last verdict: what a comparison is made from."""

    outcome: Outcome
    failed: bool | None
    inferred: bool
    direction: bytes | None  # its vector as `coarse` gives it
    pipeline: Pipeline | None = None  # that made the vector, unless it came ready


class Outcomes(NamedTuple):
    """One side of a comparison."""

    name: str
    outcomes: Sequence[Recorded]
    rejected_count: int = 0
    repeat_count: int = 0  # dropped, as when a second run was appended to the first one's file


class Verdict(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    MIXED = "mixed"  # something got clearly worse, and something better
    SAME = "same"
    UNKNOWN = "unknown"  # nothing was found to be worse, but it could have gone unseen


class ChangeKind(StrEnum):
    OVERALL = "overall"
    CONTEXT = "context"
    TOPIC = "topic"
    TOOL = "tool"
    ATTRIBUTE = "attribute"  # also a strategy or a learning
    ERROR = "error"
    SIGNAL = "signal"  # such as "refused"
    BEHAVIOR = "behavior"


class Rate(Value, frozen=True, kw_only=True):
    failure_count: int
    outcome_count: int
    failure_rate: float | None  # None with no outcome
    failure_ids: tuple[str, ...] = ()  # of a topic, a context or a behaviour. At most 100


class Example(Value, frozen=True, kw_only=True):
    id: str
    text: str
    error: str | None
    response: str | None


class BehaviorShift(Value, frozen=True, kw_only=True):
    """How often the runs that could show a behaviour did so, and how they ended on both sides together."""

    subject: str  # such as "calls issue_refund without check_policy"
    share_before: float
    share_after: float
    with_it: Rate
    without_it: Rate


class Change(Value, frozen=True, kw_only=True):
    """For an error or a signal, the rates are the share of all outcomes that failed with it.

    For a behaviour, they are the failure rates of the runs that could have shown it.
    """

    kind: ChangeKind
    title: str
    verdict: Verdict  # never mixed or unknown
    verdict_source: VerdictSource
    before: Rate
    after: Rate
    difference: float | None  # after minus before, between like requests. None if there are none
    interval: tuple[float, float]  # of the difference. It allows for the number of things that were tested
    examples: tuple[Example, ...]  # failures of the side that is worse
    behavior: BehaviorShift | None = None
    same_as: str | None = None  # the title of a clearer change that holds most of those failures


class Flip(Value, frozen=True, kw_only=True):
    """A request that is on both sides, and that failed on one of them."""

    text: str
    verdict_source: VerdictSource
    before: Example
    after: Example


class Side(Value, frozen=True, kw_only=True):
    name: str
    outcome_count: int
    unscored_count: int  # with no verdict, given or inferred
    paired_count: int
    rejected_count: int = 0


class Comparison(Value, frozen=True, kw_only=True):
    verdict: Verdict
    enough_data: bool  # false if the verdict is `unknown`
    summary: str
    before: Side
    after: Side
    overall: tuple[Change, ...]  # one for given verdicts and one for inferred ones, where there are any
    worse: tuple[Change, ...]  # clearest first
    better: tuple[Change, ...]
    changed: tuple[Change, ...]  # behaviours that are clearly more or less common, with no clear effect
    newly_failing: tuple[Flip, ...]
    newly_passing: tuple[Flip, ...]
    vanished: tuple[Example, ...]  # test cases that only the before side has
    lost_verdict: tuple[Example, ...]  # test cases that were judged before, as they are now
    notes: tuple[str, ...]

    @property
    def regressed(self) -> bool:
        """Whether `--check` fails: something got clearly worse, or that could not be ruled out."""
        return self.verdict not in (Verdict.SAME, Verdict.BETTER)

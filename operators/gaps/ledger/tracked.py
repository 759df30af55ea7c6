"""What is stored of a gap: its rules, status and decisions, and the totals of outcomes that have left."""

from math import inf

from msgspec import Struct, field

from openworld.operators.gaps.ledger.decision import Decision, Marks
from openworld.operators.gaps.ledger.expired import Expired
from openworld.operators.search.rule import Rule
from openworld.operators.state.users import Users
from openworld.schemas.gap import Kind, Status
from openworld.schemas.signals import VerdictSource
from openworld.schemas.solution import Solution
from openworld.schemas.time import Seconds


class Absorbed(Struct, forbid_unknown_fields=True):
    """A gap that detection found to be part of another. If it is found apart again, it gets its id back."""

    id: str
    confirmed_at: Seconds | None = None
    failures: list[int] = field(default_factory=list)  # the numbers of its latest


class Part(Struct, eq=False, forbid_unknown_fields=True):
    """A gap as detection found it. A gap has several only while a person has merged them."""

    key: int  # in the window's columns. Lower is older
    id: str
    rule: Rule
    expired: Expired = field(default_factory=Expired)
    confirmed_at: Seconds | None = None
    failing_rate: float = 0.0  # when it was last seen failing, to tell a recovery or a relapse by
    absorbed: list[Absorbed] = field(default_factory=list)

    @property
    def ids(self) -> list[str]:
        return [self.id, *(each.id for each in self.absorbed)]


class Application(Struct, forbid_unknown_fields=True):
    """A solution that a person applied. Its effect is counted from the outcomes of these parts."""

    solution: Solution  # with the effect that the outcomes which have left the window add up to
    parts: list[int]
    start: Seconds  # of the window then
    at: Seconds


class TrackedGap(Struct, eq=False, forbid_unknown_fields=True):
    parts: list[Part]  # the first gives the gap its id
    source: VerdictSource

    status: Status | None = None  # None until it is listed
    regressed: bool = False
    resolved_at: Seconds | None = None
    relapsed_at: Seconds | None = None  # the onset of its failures since it was last resolved

    decision: Decision | None = None  # if a person set the status
    name: str | None = None  # a person's title
    marks: Marks = field(default_factory=Marks)
    applications: list[Application] = field(default_factory=list)
    last_command: int = 0  # the number of the last one that changed it
    split_from: str | None = None
    split_command: int | None = None
    reopened: bool = False  # it is open because a person reopened it
    escalated: bool = False
    settled: bool = False  # detection may add to it, but no longer redraws it

    # What people and agents have been told, which must not change or repeat as outcomes come and go.
    detected_title: str = ""
    began: Seconds | None = None  # kept for when its first failures have left the window
    was_handled: bool = False
    announced: list[str] = field(default_factory=list)  # ids of solutions
    quoted: Users = field(default_factory=Users)  # whose words any of that may hold
    explored_until: Seconds = 0.0  # 0 until the agent has been asked to explore here
    penalised: bool = False  # confidence in its learning's category has been lowered

    @property
    def id(self) -> str:
        return self.parts[0].id

    @property
    def keys(self) -> list[int]:
        return [part.key for part in self.parts]

    @property
    def rule(self) -> Rule:
        """The one that names it. A tool names more than its error does, and either more than a topic."""
        if len(self.parts) == 1:
            return self.parts[0].rule
        return min((part.rule for part in self.parts), key=lambda r: (bool(r.topic), r.kind is Kind.ERROR))

    @property
    def confirmed_at(self) -> Seconds | None:
        return earliest(*(part.confirmed_at for part in self.parts))

    @property
    def is_proven(self) -> bool:
        return any(part.rule.proven for part in self.parts)

    @property
    def is_open(self) -> bool:
        return self.status in (Status.MONITORING, Status.CONFIRMED)

    @property
    def is_kept(self) -> bool:
        """Confirmed gaps and those that people have triaged are never evicted."""
        return self.status is Status.CONFIRMED or self.decision is not None or bool(self.last_command)

    @property
    def is_frozen(self) -> bool:
        """No other gap may take its runs. A tool or a model has so many that new faults arise among them."""
        is_broad = len(self.parts) == 1 and self.rule.kind in (Kind.TOOL, Kind.ATTRIBUTE)
        return self.settled and (not is_broad or self.status is Status.RESOLVED)

    def holds_until(self, part: Part) -> Seconds | None:
        """Return the time up to which it keeps a part's runs from other gaps.

        A new fault may arise among the runs since a fault was resolved, and among those of an ongoing outage.
        """
        if not self.is_frozen:
            return inf
        if self.status is Status.RESOLVED and not part.rule.topic:
            return self.resolved_at
        return part.rule.since if part.rule.is_ongoing_outage else inf

    @property
    def applied(self) -> list[Application]:
        return [each for each in self.applications if each.solution.applied_at]


def earliest(*times: Seconds | None) -> Seconds | None:
    return min((time for time in times if time is not None), default=None)

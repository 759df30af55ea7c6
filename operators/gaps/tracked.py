"""One gap as its context keeps it."""

from collections.abc import Sequence

from msgspec import Struct, field

from openworld.operators.common.member import Member, Trait
from openworld.operators.common.sequential_tests import Recovery, Relapse
from openworld.operators.common.users import User
from openworld.operators.gaps.decision import Decision
from openworld.operators.gaps.evidence import Evidence
from openworld.operators.gaps.exposure import Exposure
from openworld.operators.gaps.window import Counts, Span, Window
from openworld.operators.history.outcomes import NO_GROUP
from openworld.operators.knowledge.marks import Marks
from openworld.schemas.gap import Category, Kind, Status
from openworld.schemas.solution import Solution
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix


class Story(Struct):
    """What takes work to say about a gap. It is retold as the gap grows, not for each outcome."""

    title: str = ""
    examples: tuple[str, ...] = ()
    elsewhere: dict[Trait, float] = field(default_factory=dict)  # the gap's traits in other traffic
    bystanders: list[Trait] = field(default_factory=list)  # those of them that explain nothing
    exposure: Exposure | None = None  # of an error's gap
    is_mixed: bool = False  # a person merged it with a gap of another subject
    overlaps: bool = False  # other gaps hold some of the runs that have its subject
    handled_before: bool = False
    onset: Seconds | None = None  # of its first run of failures, leaving out earlier strays
    before: Counts | None = None  # until that onset, if it was measured to fail less
    kind: Kind = Kind.TOPIC
    subject: str | None = None
    luck: float = 0.0  # the part of its failure rate that is not expected to last
    due: int = 0  # the size at which it is retold


class TrackedGap(Struct):
    key: int  # lower is older
    id: str
    group: int = NO_GROUP  # of its scopes. A gap made from a cluster has none
    evidence: Evidence = field(default_factory=Evidence)
    window: Window = field(default_factory=Window)
    story: Story = field(default_factory=Story)
    unscored: int = 0  # members from its cluster

    status: Status | None = None  # None until it is worth listing
    decision: Decision | None = None  # if a person set the status
    marked: bool = False  # a person has named, merged, split or reopened it, or applied a solution
    name: str | None = None  # a person's title
    marks: Marks = field(default_factory=Marks)
    last_command: int = 0  # the number of the last one that changed it
    split_from: str | None = None
    split_command: int | None = None
    reopened: bool = False  # it is open because a person reopened it
    escalated: bool = False
    regressed: bool = False
    was_known: bool = False  # its topic was handled well, by evidence older than the recent outcomes
    confirmed_at: Seconds | None = None
    resolved_at: Seconds | None = None
    onset: Seconds | None = None  # of a relapse. Otherwise the story has the onset
    recovery: Recovery = field(default_factory=Recovery)
    relapse: Relapse = field(default_factory=Relapse)
    peak_rate: float = 0.0  # its failure rate when last confirmed

    solutions: tuple[Solution, ...] = ()
    applied: tuple[Solution, ...] = ()
    withdrawn: tuple[Solution, ...] = ()  # with what was measured while they were applied
    explored_until: Seconds = 0.0  # 0 until the agent has been asked to explore here
    penalised: bool = False  # confidence in its learning's category has been lowered
    merged_ids: list[str] = field(default_factory=list)
    reported_as: str | None = None  # the gap of given verdicts that has this inferred one's fault

    @property
    def title(self) -> str:
        return self.marks.name_elsewhere or self.name or self.story.title

    @property
    def size(self) -> int:
        return self.evidence.failures + self.unscored

    @property
    def latest_failures(self) -> list[Member]:
        """Those of its present episode: what it failed with before it was resolved is no longer true."""
        failures = [member for member in self.evidence.members if member.failed]
        return [member for member in failures if member.time >= (self.onset or 0)] or failures

    @property
    def began(self) -> Seconds | None:
        """When its present episode began."""
        first = self.evidence.first_seen
        return self.onset or (first and max(first, self.story.onset or first))

    @property
    def category(self) -> Category:
        if self.story.kind is Kind.OUTAGE:
            return Category.REGRESSION
        if category := self.evidence.category():
            return category
        if self.story.handled_before or self.was_known:
            return Category.REGRESSION
        return Category.NOVEL_DOMAIN if self.story.kind is Kind.TOPIC else Category.RECURRING_FAILURE

    @property
    def is_open(self) -> bool:
        return self.status in (Status.MONITORING, Status.CONFIRMED)

    @property
    def is_kept(self) -> bool:
        """Confirmed gaps and people's marks are never evicted."""
        return self.status is Status.CONFIRMED or self.decision is not None or self.marked

    def solution(self, solution_id: str) -> Solution | None:
        listed = (*self.applied, *self.solutions, *self.withdrawn)
        return next((each for each in listed if each.id == solution_id), None)

    def forget(self, user: User, recent: Sequence[Member], vectors: Matrix, keep: int) -> None:
        """Take out a user who is no longer among the recent outcomes. `recent` are its failures there."""
        evidence = self.evidence
        for member in [member for member in evidence.members if user.is_(member.user_id)]:
            evidence.remove(member)
            self.unscored = max(0, self.unscored - (member.failed is None))
        evidence.restock(recent, vectors, keep)
        if (older := evidence.users.pop(user)) or evidence.users.overflowed:
            unscored = min(older, self.unscored)
            self.unscored -= unscored
            evidence.write_off(older - unscored, recent)

    def absorb(self, other: "TrackedGap", span: Span, keep: int) -> None:
        """Take in another gap's outcomes and history. The status is the lifecycle's to settle."""
        self.evidence.absorb(other.evidence, keep)
        self.window.absorb(span, other.window)
        self.unscored += other.unscored
        self.regressed = self.regressed or other.regressed
        self.confirmed_at = min(
            (t for t in (self.confirmed_at, other.confirmed_at) if t is not None), default=None
        )
        self.peak_rate = max(self.peak_rate, other.peak_rate)
        self.applied += other.applied
        self.withdrawn += other.withdrawn
        self.last_command = max(self.last_command, other.last_command)
        if self.split_from in (other.id, *other.merged_ids):
            self.split_from = self.split_command = None
        self.name, self.marked = self.name or other.name, self.marked or other.marked
        self.marks = self.marks.absorb(other.marks)
        self.escalated = self.escalated or other.escalated
        self.explored_until = max(self.explored_until, other.explored_until)
        self.penalised = self.penalised or other.penalised
        if other.status is not None:
            self.merged_ids = [*self.merged_ids, *other.merged_ids, other.id][-keep:]

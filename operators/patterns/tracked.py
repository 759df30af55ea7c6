"""One pattern in state, and the stance that its evidence has earned."""

from math import sqrt

from msgspec import Struct, field

from openworld.operators.patterns.samples import Sample
from openworld.operators.patterns.support import Support
from openworld.operators.state.users import User
from openworld.schemas.config import PatternsConfig
from openworld.schemas.pattern import Contradiction, Detour, Habit, Instance, PatternType, Stance
from openworld.schemas.time import utc
from openworld.schemas.vector import Vector

MAX_CONTRADICTIONS = 3
MAX_EXCEPTIONS = 32
MAX_SIBLINGS = 4
MAX_DETOURS = 24
STABLE = 0.15  # of the successes on similar requests. Steps with a smaller share recur by chance
UNRIVALLED = 0.2  # successes by other steps, per occurrence
LUCK = 1  # occurrences asked for beyond that share, which matters only while there are few
CLEARLY = 2.0  # standard deviations above the other steps' success rate. Lower lists lucky runs
MIN_CLEAR = 3  # successes on its own kind of request
MIN_DETOUR_FAILURES = 3
BAD_DETOUR = 0.6  # its failure rate, from which it is a pitfall


class Rivals(Struct):
    """How requests like a workflow's went, other than well by its steps."""

    failures: int = 0  # by the same steps
    successes: int = 0  # by other steps
    detours: dict[str, tuple[int, int]] = field(default_factory=dict)  # by tool: failures, outcomes
    other_failures: int = 0

    def weigh(self, sample: Sample, steps: tuple[str, ...], sign: int = 1) -> None:
        if sample.steps == steps:
            self.failures = max(0, self.failures + sign * bool(sample.failed))
            return
        self.successes = max(0, self.successes + sign * (not sample.failed))
        self.other_failures = max(0, self.other_failures + sign * bool(sample.failed))
        for tool in dict.fromkeys(sample.tools):
            if tool not in steps and (tool in self.detours or len(self.detours) < MAX_DETOURS):
                failures, outcomes = self.detours.get(tool, (0, 0))
                self.detours[tool] = max(0, failures + sign * bool(sample.failed)), max(0, outcomes + sign)

    def are_outdone(self, successes: int, failures: int) -> bool:
        """Whether steps with this record succeed clearly more often than the others do."""
        rate = (self.successes + 1) / (self.successes + self.other_failures + 2)
        runs = successes + failures
        return successes - runs * rate >= CLEARLY * sqrt(runs * rate * (1 - rate))

    def worst_detour(self) -> Detour | None:
        bad = [
            Detour(tool, failures, outcomes)
            for tool, (failures, outcomes) in self.detours.items()
            if failures >= max(MIN_DETOUR_FAILURES, BAD_DETOUR * outcomes)
        ]
        return max(bad, key=lambda detour: 2 * detour.failures - detour.outcomes, default=None)


class Story(Struct):
    """What people read of a pattern. It is told anew each time that the evidence has doubled."""

    instance: Instance
    topic: str = ""
    examples: tuple[str, ...] = ()
    repeated_tools: tuple[str, ...] = ()
    varied: bool = False  # its requests are not all alike
    near: float = 0.0
    due: int = 0


class TrackedPattern(Struct, kw_only=True):
    key: int
    id: str
    slug: str
    type: PatternType
    story: Story
    steps: tuple[str, ...] = ()
    habit: Habit | None = None
    owner: str | None = None  # whose habit it is
    phrase: str | None = None
    support: Support = field(default_factory=Support)
    rivals: Rivals = field(default_factory=Rivals)
    record: tuple[int, int] = (0, 0)  # successes and failures of its steps, on every kind of request
    imported_occurrences: int = 0
    imported_sessions: int = 0
    contradictions: list[Contradiction] = field(default_factory=list)
    exceptions: list[str] = field(default_factory=list)
    vindications: list[int] | None = None  # while contradicted: the sessions that have agreed since
    siblings: list[str] = field(default_factory=list)
    hinted: str | None = None  # how it stood when detection last heard of it

    @property
    def occurrences(self) -> int:
        return self.support.occurrences + self.imported_occurrences

    @property
    def session_count(self) -> int:
        return self.support.session_count + self.imported_sessions

    @property
    def users(self) -> list[str]:
        return [user_id for user_id in self.support.users if user_id not in self.exceptions]

    @property
    def is_refinement(self) -> bool:
        """Whether it rests only on changes of detail. Its rivals are similar requests that needed none."""
        return self.type is PatternType.CORRECTION and all(each.refines for each in self.support.samples)

    @property
    def is_listed(self) -> bool:
        """Steps that fail as often as they work, or are rare and no better, are counted but not shown.

        So is a refinement, until most similar requests have needed it.
        """
        rivals, occurrences = self.rivals, self.occurrences
        if self.type is PatternType.CORRECTION:
            usual = self.session_count >= MIN_CLEAR and occurrences > rivals.successes + MIN_CLEAR
            return usual or self.imported_occurrences > 0 or not self.is_refinement
        stable = occurrences >= STABLE * (occurrences + rivals.successes) + LUCK * bool(rivals.successes)
        records = (occurrences, rivals.failures), self.record
        better = occurrences >= MIN_CLEAR and any(each[0] and rivals.are_outdone(*each) for each in records)
        listed_elsewhere = self.imported_occurrences > 0
        return occurrences > rivals.failures and (stable or better or listed_elsewhere)

    @property
    def is_unrivalled(self) -> bool:
        """Whether it is a workflow whose steps go with one kind of request, and so help to tell that kind."""
        return bool(self.steps) and self.rivals.successes <= UNRIVALLED * self.occurrences

    def stance(self, config: PatternsConfig) -> Stance:
        if self.vindications is not None:
            return Stance.CONTRADICTED
        if self.session_count >= config.recurring_sessions:
            return Stance.RECURRING
        return Stance.OBSERVED if self.type is PatternType.CORRECTION else Stance.HYPOTHESIS

    def is_general(self, config: PatternsConfig) -> bool:
        if self.type is PatternType.CORRECTION:
            return len(self.users) >= config.general_users
        return self.type is PatternType.WORKFLOW

    def agree(self, sample: Sample, vector: Vector, config: PatternsConfig) -> None:
        self.support.add(sample, vector)
        if sample.claim and sample.user_id in self.exceptions:
            self.exceptions.remove(sample.user_id)
        elif sample.user_id in self.exceptions:
            return
        if self.vindications is not None and sample.session not in self.vindications:
            self.vindications.append(sample.session)
            if len(self.vindications) >= config.recurring_sessions:
                self.vindications = None

    def contradict(self, sample: Sample, rival: "TrackedPattern") -> None:
        assert sample.claim
        self.vindications = []
        others = [each for each in self.contradictions if each.pattern_id != rival.id]
        mark = Contradiction(utc(sample.time), sample.claim, sample.user_id, rival.id)
        self.contradictions = [*others, mark][-MAX_CONTRADICTIONS:]
        if sample.user_id is not None and sample.user_id not in self.exceptions:
            self.exceptions = [*self.exceptions, sample.user_id][-MAX_EXCEPTIONS:]

    def link(self, sibling: "TrackedPattern") -> None:
        if sibling.id not in self.siblings:
            self.siblings = [*self.siblings, sibling.id][-MAX_SIBLINGS:]

    def forget(self, user: User) -> None:
        self.support.forget(user)
        self.contradictions = [each for each in self.contradictions if not user.is_(each.user_id)]
        self.exceptions = [each for each in self.exceptions if not user.is_(each)]
        if not self.contradictions:
            self.vindications = None

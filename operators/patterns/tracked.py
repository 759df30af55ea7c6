"""One pattern in state, and the stance that its evidence has earned."""

from msgspec import Struct, field

from openworld.operators.patterns.samples import Sample
from openworld.operators.patterns.support import Support
from openworld.operators.search import evidence
from openworld.operators.signals.run import is_hand_off
from openworld.operators.state.users import User
from openworld.schemas.config import PatternsConfig
from openworld.schemas.pattern import Contradiction, Detour, Habit, Instance, PatternType, Stance
from openworld.schemas.time import utc
from openworld.schemas.vector import Vector

MAX_CONTRADICTIONS = 3
MAX_EXCEPTIONS = 32
MAX_SIBLINGS = 4
MAX_DETOURS = 24
UNRIVALLED = 0.2  # successes by other steps, per occurrence
FEWEST = 3  # sessions or runs that are more than a coincidence


class Rivals(Struct, forbid_unknown_fields=True):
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


class Summary(Struct, forbid_unknown_fields=True):
    """What people read of a pattern. It is refreshed each time that the evidence has doubled."""

    instance: Instance
    topic: str = ""
    examples: tuple[str, ...] = ()
    repeated_tools: tuple[str, ...] = ()
    varied: bool = False  # its requests are not all alike
    near: float = 0.0
    due: int = 0


class TrackedPattern(Struct, kw_only=True, forbid_unknown_fields=True):
    key: int
    id: str
    slug: str
    type: PatternType
    summary: Summary
    steps: tuple[str, ...] = ()
    habit: Habit | None = None
    owner: str | None = None  # whose habit it is
    phrase: str | None = None
    support: Support = field(default_factory=Support)
    rivals: Rivals = field(default_factory=Rivals)
    imported_occurrences: int = 0
    imported_sessions: int = 0
    contradictions: list[Contradiction] = field(default_factory=list)
    exceptions: list[str] = field(default_factory=list)
    vindications: list[int] | None = None  # while contradicted: the sessions that have agreed since
    siblings: list[str] = field(default_factory=list)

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
        """Whether it is a rule that an agent could follow. The others are counted but not shown."""
        rivals, occurrences, is_imported = self.rivals, self.occurrences, self.imported_occurrences > 0
        if self.type is PatternType.CORRECTION:
            is_usual = occurrences > rivals.successes + FEWEST and self.session_count >= FEWEST
            return is_usual or is_imported or not self.is_refinement
        if occurrences <= rivals.failures or self._hands_off:
            return False
        if is_imported:
            return True
        if occurrences < FEWEST:
            return occurrences > rivals.successes + rivals.other_failures
        return occurrences >= rivals.successes

    @property
    def _hands_off(self) -> bool:
        """Steps that end with a person do not handle the request, and cannot say when a person is needed."""
        return any(map(is_hand_off, self.steps[-1:])) and not self.summary.instance.from_fragment

    @property
    def detour(self) -> Detour | None:
        """The tool outside its steps with which similar requests fail most, if clearly more than without."""
        rivals = self.rivals
        failures = rivals.failures + rivals.other_failures
        runs = failures + self.occurrences + rivals.successes
        bad = [
            Detour(tool, failed, called)
            for tool, (failed, called) in rivals.detours.items()
            if failed >= max(FEWEST, called / 2)
            and evidence.difference(failed, called, failures - failed, runs - called) >= evidence.PROOF
        ]
        return max(bad, key=lambda detour: 2 * detour.failures - detour.outcomes, default=None)

    @property
    def is_unrivalled(self) -> bool:
        """Whether it is a workflow that nearly all the successes on its requests followed."""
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

"""A context's patterns: found by meaning or by owner, kept bounded, and reported as they change."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

from msgspec import Struct, field

from openworld.operators.journal import Journal
from openworld.operators.patterns import reporter
from openworld.operators.patterns.samples import Note, Pool, Sample
from openworld.operators.patterns.support import MAX_SAMPLES
from openworld.operators.patterns.tracked import Summary, TrackedPattern
from openworld.operators.solutions.hints import Hints
from openworld.operators.state.salience import least_salient, salience
from openworld.operators.state.users import User
from openworld.operators.vectors.block import Block
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.space import Space
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.config import Config
from openworld.schemas.pattern import Habit, Learned, PatternChanges, PatternType, Stance
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.time import DAY, Seconds
from openworld.schemas.vector import Vector

# The likeness from which two requests are of one kind. Lower lumps requests, higher parts paraphrases.
ALIKE = 0.5
ALIKE_BY_WORDS = 0.35  # for the projection, to which a paraphrase is far less similar
SAME = 0.4  # of the way from alike to equal: one request, asked again
AKIN = 0.6  # of the way from unrelated to alike: enough for two requests that took the same steps
REWORDED = 0.1  # the cosine distance within which a request only differs in its wording
OTHER_REQUESTS = 32  # that a title is set against. More tells common words better, and costs time
RATIFIED = 1_000.0  # added to the salience of all but hypotheses, so that those go first


class CollectionState(Struct, forbid_unknown_fields=True):
    patterns: dict[int, TrackedPattern] = field(default_factory=dict)
    centres: VectorTable = field(default_factory=VectorTable)
    founded: int = 0


class PatternCollection:
    """Its thresholds are plain cosines, which is what a person sets and what knowledge files hold."""

    def __init__(
        self, state: CollectionState, recent: Pool, config: Config, journal: Journal, cited: Hints
    ) -> None:
        """It keeps `cited` up to date. Call `set_model` before use."""
        self._journal, self._cited = journal, cited
        self._state, self.recent = state, recent
        self._cap = config.limits.patterns
        self.config = config.patterns
        self.lifetime: Seconds = config.patterns.unratified_days * DAY  # of an unseen hypothesis
        self._habits: dict[str | None, list[TrackedPattern]] | None = None  # until a pattern comes or goes
        self._next_expiry = -inf  # no hypothesis is due before this
        self._touched: dict[str, TrackedPattern | None] = {}  # by the item in hand. None if it was dropped
        self._changed: dict[str, TrackedPattern | None] = {}  # since the last report

    def __iter__(self) -> Iterator[TrackedPattern]:
        return iter(list(self._state.patterns.values()))

    def set_model(self, likeness: Likeness, pipeline: Pipeline | None) -> None:
        """Scale the thresholds to the range of the model's similarities."""
        by_words = pipeline is not None and pipeline.backend == "projection"
        given, unrelated = self.config.similarity, likeness.cosine(0)
        usual = round(likeness.cosine(ALIKE_BY_WORDS if by_words else ALIKE), 3)
        self.alike = usual if given == "auto" else given
        self.akin = min(self.alike, unrelated + (self.alike - unrelated) * AKIN)
        self.same = SAME + (1 - SAME) * self.alike

    def expect(self, block: Block) -> None:
        self._state.centres.expect(block)

    def near(
        self, vector: Vector, type_: PatternType, similarity: float | None = None
    ) -> list[TrackedPattern]:
        """Return the patterns on requests like this one, nearest first."""
        if not (patterns := self._state.patterns):
            return []
        keys = self._state.centres.within(vector, 1 - (similarity or self.alike))
        return [patterns[key] for key in keys if patterns[key].type is type_]

    def fit(self, pattern: TrackedPattern, vector: Vector) -> float:
        return float(self._state.centres[pattern.key] @ vector)

    def habits_of(self, user_id: str | None) -> Sequence[TrackedPattern]:
        if self._habits is None:
            self._habits = {}
            for pattern in (each for each in self if each.habit):
                self._habits.setdefault(pattern.owner, []).append(pattern)
        return self._habits.get(user_id, ())

    def existing(self, keys: Iterable[int]) -> list[TrackedPattern]:
        return [self._state.patterns[key] for key in keys if key in self._state.patterns]

    def found(
        self,
        type_: PatternType,
        evidence: Sequence[tuple[Sample, Vector]],
        habit: Habit | None = None,
        phrase: str | None = None,
    ) -> TrackedPattern:
        founder, key = evidence[0][0], self.next_key()
        id_ = self._journal.derive_id("pattern", key, founder.outcome_id, founder.time)
        pattern = TrackedPattern(
            key=key,
            id=id_,
            slug=reporter.make_slug(id_, type_, habit, founder),
            type=type_,
            summary=Summary(founder.instance()),
            steps=founder.steps if type_ is PatternType.WORKFLOW else (),
            habit=habit,
            owner=founder.user_id if habit else None,
            phrase=phrase,
        )
        self.add(pattern)
        for sample, vector in evidence:
            self.agree(pattern, sample, vector)
        pattern.summary.near = self._reach(pattern)
        return pattern

    def propose(
        self, earlier: list[Note], note: Note, vector: Vector, habit: Habit | None, phrase: str | None = None
    ) -> TrackedPattern | None:
        """Found a workflow or a habit on these outcomes, if enough of them do not yet support such a one."""
        free = [each for each in earlier if all(p.habit is not habit for p in self.existing(each.supports))]
        if len(free) + 1 < self.config.min_occurrences:
            return None
        evidence = [*((each.sample, self.recent.vector(each)) for each in free), (note.sample, vector)]
        pattern = self.found(PatternType.PERSON if habit else PatternType.WORKFLOW, evidence, habit, phrase)
        for each in (*free, note):
            each.supports.append(pattern.key)
        return pattern

    def next_key(self) -> int:
        self._state.founded += 1
        return self._state.founded

    def add(self, pattern: TrackedPattern) -> None:
        self._state.patterns[pattern.key] = pattern
        self._habits = None if pattern.habit else self._habits

    def agree(self, pattern: TrackedPattern, sample: Sample, vector: Vector) -> None:
        pattern.agree(sample, vector, self.config)
        self.recentre(pattern)

    def retract(self, note: Note, *, keep_habits: bool = False) -> None:
        """Take an outcome out of the patterns that it supports, and the workflows that counted it."""
        for pattern in self.existing(note.weighed_by):
            pattern.rivals.weigh(note.sample, pattern.steps, -1)
            self.touch(pattern)
        note.weighed_by = []
        for pattern in self.existing(note.supports):
            if pattern.steps or not keep_habits:
                note.supports.remove(pattern.key)
                pattern.support.remove(note.sample)
                self._drop_if_unsupported(pattern)

    def contradict(self, pattern: TrackedPattern, sample: Sample, rival: TrackedPattern) -> None:
        pattern.contradict(sample, rival)
        pattern.summary.due = 0
        self._link(pattern, rival)

    def touch(self, pattern: TrackedPattern) -> None:
        self._touched[pattern.id] = pattern

    def drop(self, pattern: TrackedPattern) -> None:
        del self._state.patterns[pattern.key]
        self._state.centres.remove(pattern.key)
        self._touched[pattern.id] = None
        self._cited.pop(pattern.id, None)
        self._habits = None if pattern.habit else self._habits

    def recentre(self, pattern: TrackedPattern) -> None:
        self._state.centres.put(pattern.key, pattern.support.centre)
        self.touch(pattern)

    def move(self, space: Space) -> None:
        """Make each vector again from its request, by another pipeline."""
        self.recent.vectors = space.table({n: note.sample.request for n, note in self.recent.notes.items()})
        self._state.centres = VectorTable()
        for pattern in self:
            support = pattern.support
            support.vectors = space.table({each.number: each.request for each in support.samples})
            pattern.summary.near = self._reach(pattern)
            self.recentre(pattern)
            if pattern.id in self._cited:
                self._cited[pattern.id] = self._view(pattern)

    def expire(self) -> None:
        if (now := self._journal.now) >= self._next_expiry:
            ends = {key: self._expiry(pattern) for key, pattern in self._state.patterns.items()}
            for pattern in self.existing(key for key, end in ends.items() if end <= now):
                self.drop(pattern)
            self._next_expiry = min((end for end in ends.values() if end > now), default=inf)

    def forget(self, user: User) -> None:
        """Every summary is refreshed, because it may quote a sample that has since made room."""
        for pattern in self:
            pattern.forget(user)
            self._drop_if_unsupported(pattern)

    def settle(self) -> bool:
        """Call this after each item. Return whether the patterns that solutions cite may have changed."""
        if not self._touched:
            return False
        for pattern in list(filter(None, self._touched.values())):
            self._split_if_overgrown(pattern)
        self._evict()
        touched, self._touched = self._touched, {}
        self._changed |= touched
        return sum(each is None or self._review(each) for each in touched.values()) > 0

    def changes(self, *, everything: bool) -> PatternChanges:
        changed, self._changed = self._changed, {}
        listed = [each for each in (self if everything else changed.values()) if each and each.is_listed]
        removed = [id_ for id_, each in changed.items() if not (everything or (each and each.is_listed))]
        evidence = {each.id: {s.number: s.outcome_id for s in each.support.samples} for each in listed}
        return PatternChanges(tuple(map(self._view, listed)), tuple(removed), evidence)

    def _view(self, pattern: TrackedPattern) -> Learned:
        return reporter.view(pattern, self._journal.context_hash, self.config)

    def _review(self, pattern: TrackedPattern) -> bool:
        """Return whether solutions need refreshing: when its summary or its standing has changed."""
        is_listed, summary = pattern.is_listed, pattern.summary
        if is_due := pattern.support.occurrences >= summary.due or (is_listed and not summary.topic):
            reporter.refresh(pattern, self._reach(pattern), self.recent.latest_requests(OTHER_REQUESTS))
        self._next_expiry = min(self._next_expiry, self._expiry(pattern))
        if pattern.habit or not is_listed or (stance := pattern.stance(self.config)) is Stance.CONTRADICTED:
            return self._cited.pop(pattern.id, None) is not None
        detour = pattern.detour
        old = self._cited[pattern.id].pattern if pattern.id in self._cited else None
        before = old and (old.status, old.general, old.detour and old.detour.tool)
        if is_news := is_due or before != (stance, pattern.is_general(self.config), detour and detour.tool):
            self._cited[pattern.id] = self._view(pattern)
        return is_news

    def _reach(self, pattern: TrackedPattern) -> float:
        """Return the fit from which a request is the pattern's own kind.

        A workflow reaches twice as far as its own requests lie apart. Steps that have served only
        "delete the largest file" say nothing of "show the files", however alike the two are.
        """
        apart = 1 - pattern.support.least_similarity() if pattern.steps else 1.0
        return max(self.alike, round(1 - max(2 * apart, REWORDED), 3))

    def _expiry(self, pattern: TrackedPattern) -> Seconds:
        unratified = not pattern.is_listed or pattern.stance(self.config) is Stance.HYPOTHESIS
        return pattern.support.last_seen + self.lifetime if unratified else inf

    def _drop_if_unsupported(self, pattern: TrackedPattern) -> None:
        """Drop a pattern that has lost evidence, unless enough is left."""
        samples = pattern.support.samples
        alone = pattern.type is PatternType.CORRECTION or any(sample.fragment for sample in samples)
        if samples and pattern.occurrences >= (1 if alone else self.config.min_occurrences):
            pattern.summary.due = 0
            self.recentre(pattern)
        else:
            self.drop(pattern)

    def _split_if_overgrown(self, pattern: TrackedPattern) -> None:
        """Split a pattern whose samples form two unlike groups. A phrase or a preference has no topic."""
        support = pattern.support
        if pattern.habit in (Habit.PHRASE, Habit.PREFERENCE) or support.occurrences % MAX_SAMPLES:
            return
        similarity = self.akin if pattern.is_unrivalled else self.alike
        if stray := support.stray_half(similarity, self.config.min_occurrences):
            evidence = [(sample, support.vectors[sample.number]) for sample in stray]
            for sample in stray:
                support.remove(sample)
            pattern.summary.due = 0
            self.recentre(pattern)
            sibling = self.found(pattern.type, evidence, pattern.habit)
            sibling.exceptions = list(pattern.exceptions)
            self._link(pattern, sibling)

    def _link(self, one: TrackedPattern, other: TrackedPattern) -> None:
        for pattern, sibling in ((one, other), (other, one)):
            pattern.link(sibling)
            self.touch(pattern)

    def _evict(self) -> None:
        patterns = self._state.patterns
        if len(patterns) > self._cap:
            saliences = {
                key: salience(each.session_count, each.support.last_seen)
                + RATIFIED * (self._expiry(each) == inf)
                for key, each in patterns.items()
            }
            for pattern in self.existing(least_salient(saliences, len(patterns), self._cap)):
                self.drop(pattern)

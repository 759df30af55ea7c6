"""A context's patterns: found by meaning or by owner, kept bounded, and reported as they change."""

from collections.abc import Iterable, Sequence
from math import inf

import numpy as np
from msgspec import Struct, field

from openworld.operators.patterns import reporter
from openworld.operators.patterns.adoption import adopted
from openworld.operators.patterns.samples import Note, Pool, Sample
from openworld.operators.patterns.support import MAX_SAMPLES
from openworld.operators.patterns.tracked import Summary, TrackedPattern
from openworld.operators.state.salience import least_salient, salience
from openworld.operators.state.users import User
from openworld.operators.vectors.likeness import Likeness
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.base import derive_id
from openworld.schemas.config import Config
from openworld.schemas.pattern import Habit, Hint, Learned, PatternChanges, PatternType, Stance
from openworld.schemas.time import DAY, Seconds
from openworld.schemas.vector import Vector

# The likeness from which two requests are of one kind. Lower lumps requests, higher parts paraphrases.
ALIKE = 0.5
ALIKE_BY_WORDS = 0.35  # for the projection, to which a paraphrase is far less similar
SPARSE = 0.1  # the share of zeros that only the projection's vectors have
SAME = 0.4  # of the way from alike to equal: one request, asked again
AKIN = 0.6  # of the way from unrelated to alike: enough where the same steps say that they are one kind
REWORDED = 0.1  # the cosine distance within which a request only differs in its wording
OTHER_REQUESTS = 32  # that a title is set against. More tells common words better, and costs time
RATIFIED = 1_000.0  # added to the salience of all but hypotheses, so that those go first


class CollectionState(Struct):
    patterns: dict[int, TrackedPattern] = field(default_factory=dict)
    centres: VectorTable = field(default_factory=VectorTable)
    likeness: Likeness = field(default_factory=Likeness)
    by_words: bool = False  # the model matches spelling, and not meaning
    founded: int = 0


class PatternCollection:
    def __init__(self, state: CollectionState, context_hash: str, config: Config) -> None:
        self._state = state
        self._context_hash = context_hash
        self._cap = config.limits.patterns
        self.config = config.patterns
        self.patience: Seconds = config.patterns.unratified_days * DAY
        self.alike, self.akin, self.same = self._thresholds()
        self._habits: dict[str | None, list[TrackedPattern]] = {}
        for pattern in state.patterns.values():
            self._index(pattern)
        self._next_expiry = -inf  # no hypothesis is due before this
        self._touched: dict[int, TrackedPattern] = {}  # by the item in hand
        self._hints: list[Hint] = []
        self._changed: dict[str, TrackedPattern | None] = {}  # since the last report, by id

    def measure_by(self, background: Vector | None, vector: Vector) -> None:
        """Learn the model's scale from an outcome. Only a context's first text brings a `background`."""
        state, by_words = self._state, self._state.by_words
        if background is not None:
            state.likeness.background = background
        if state.likeness.background is not None and not by_words:
            state.by_words = bool(np.count_nonzero(vector) < (1 - SPARSE) * len(vector))
        if background is not None or state.by_words != by_words:
            self.alike, self.akin, self.same = self._thresholds()

    def near(
        self, vector: Vector, type_: PatternType, similarity: float | None = None
    ) -> list[TrackedPattern]:
        """Return the patterns on requests like this one, nearest first."""
        centres, patterns = self._state.centres, self._state.patterns
        if not patterns:
            return []
        fit = centres.matrix @ vector
        rows = np.flatnonzero(fit >= (self.alike if similarity is None else similarity))
        found = sorted((-fit[row], centres.keys[row]) for row in rows.tolist())
        return [patterns[key] for _, key in found if patterns[key].type is type_]

    def fit(self, pattern: TrackedPattern, vector: Vector) -> float:
        return float(self._state.centres[pattern.key] @ vector)

    def reach(self, pattern: TrackedPattern) -> float:
        """Return the fit from which a request is the pattern's own kind.

        A workflow reaches twice as far as its own requests lie apart. Steps that have served only
        "delete the largest file" say nothing of "show the files", however alike the two are.
        """
        apart = 1 - pattern.support.least_similarity() if pattern.steps else 1.0
        return max(self.alike, round(1 - max(2 * apart, REWORDED), 3))

    def habits_of(self, user_id: str | None) -> Sequence[TrackedPattern]:
        return tuple(self._habits.get(user_id, ()))

    def living(self, keys: Iterable[int]) -> list[TrackedPattern]:
        return [self._state.patterns[key] for key in keys if key in self._state.patterns]

    def found(
        self,
        type_: PatternType,
        evidence: Sequence[tuple[Sample, Vector]],
        habit: Habit | None = None,
        phrase: str | None = None,
    ) -> TrackedPattern:
        founder, key = evidence[0][0], self._next_key()
        id_ = derive_id(self._context_hash, "pattern", key, founder.outcome_id, founder.time)
        pattern = self._state.patterns[key] = TrackedPattern(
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
        self._index(pattern)
        for sample, vector in evidence:
            self.agree(pattern, sample, vector)
        return pattern

    def agree(self, pattern: TrackedPattern, sample: Sample, vector: Vector) -> None:
        pattern.agree(sample, vector, self.config)
        self._recentre(pattern)

    def retract(self, pattern: TrackedPattern, sample: Sample) -> None:
        pattern.support.remove(sample)
        self._reconsider(pattern)

    def unweigh(self, note: Note) -> None:
        """Take an outcome out of the counts of the workflows on its topic."""
        for pattern in self.living(note.weighed_by):
            pattern.rivals.weigh(note.sample, pattern.steps, -1)
            self.touch(pattern)
        note.weighed_by = []

    def contradict(self, pattern: TrackedPattern, sample: Sample, rival: TrackedPattern) -> None:
        pattern.contradict(sample, rival)
        pattern.summary.due = 0
        self._link(pattern, rival)

    def touch(self, pattern: TrackedPattern) -> None:
        self._touched[pattern.key] = pattern

    def drop(self, pattern: TrackedPattern) -> None:
        del self._state.patterns[pattern.key]
        self._state.centres.remove(pattern.key)
        self._touched.pop(pattern.key, None)
        self._changed[pattern.id] = None
        if pattern.habit:
            self._habits[pattern.owner].remove(pattern)
            if not self._habits[pattern.owner]:
                del self._habits[pattern.owner]
        if pattern.hinted:
            self._hints.append(Hint(pattern.id))

    def adopt(self, learned: Learned, occurrences: int, sessions: int) -> None:
        """Take in a pattern that others have seen this often in all. With no evidence left, it goes."""
        pattern = self._find(learned.pattern.id)
        if pattern is None:
            pattern = adopted(self._next_key(), learned)
            self._state.patterns[pattern.key] = pattern
            self._index(pattern)
        pattern.imported_occurrences, pattern.imported_sessions = occurrences, sessions
        pattern.support.last_seen = max(pattern.support.last_seen, learned.pattern.last_seen.timestamp())
        self._recentre(pattern)
        if not pattern.occurrences:
            self.drop(pattern)

    def expire(self, now: Seconds) -> None:
        if now >= self._next_expiry:
            ends = {key: self._end(pattern) for key, pattern in self._state.patterns.items()}
            for pattern in self.living(key for key, end in ends.items() if end <= now):
                self.drop(pattern)
            self._next_expiry = min((end for end in ends.values() if end > now), default=inf)

    def forget(self, user: User) -> None:
        """Every summary is refreshed, because it may quote a sample that has since made room."""
        for pattern in list(self._state.patterns.values()):
            pattern.forget(user)
            self._reconsider(pattern)

    def settle(self, recent: Pool) -> tuple[Hint, ...]:
        """End an item, and return what detection must hear of it. Nothing here depends on batches."""
        if not (self._touched or self._hints):
            return ()
        for pattern in list(self._touched.values()):
            self._split_if_overgrown(pattern)
        self._evict()
        touched, self._touched = self._touched, {}
        for pattern in touched.values():
            refreshed = pattern.support.occurrences >= pattern.summary.due
            if refreshed:
                reporter.refresh(pattern, self.reach(pattern), recent.latest_requests(OTHER_REQUESTS))
            self._changed[pattern.id] = pattern
            self._next_expiry = min(self._next_expiry, self._end(pattern))
            self._hint(pattern, refreshed=refreshed)
        hints, self._hints = self._hints, []
        return tuple(hints)

    def changes(self, *, everything: bool) -> PatternChanges | None:
        changed, self._changed = self._changed, {}
        if not (changed or everything):
            return None
        candidates = self._state.patterns.values() if everything else changed.values()
        listed = [each for each in candidates if each and each.is_listed]
        removed = [id_ for id_, each in changed.items() if not (everything or (each and each.is_listed))]
        evidence = {each.id: {s.number: s.outcome_id for s in each.support.samples} for each in listed}
        return PatternChanges(list(map(self._view, listed)), removed, everything, evidence)

    def _thresholds(self) -> tuple[float, float, float]:
        """Return them as plain cosines, which is what a person sets and what knowledge files hold."""
        likeness, alike = self._state.likeness, self.config.similarity
        if alike == "auto":
            alike = round(likeness.cosine(ALIKE_BY_WORDS if self._state.by_words else ALIKE), 3)
        unrelated = likeness.cosine(0)
        return alike, min(alike, unrelated + (alike - unrelated) * AKIN), alike + (1 - alike) * SAME

    def _view(self, pattern: TrackedPattern) -> Learned:
        return reporter.view(pattern, self._context_hash, self.config)

    def _hint(self, pattern: TrackedPattern, *, refreshed: bool) -> None:
        if pattern.habit:
            return
        stance = pattern.stance(self.config)
        citable = pattern.is_listed and stance is not Stance.CONTRADICTED
        standing = f"{stance} {pattern.is_general(self.config)}" if citable else None
        if standing and (detour := pattern.detour):
            standing += f" {detour.tool}"
        if standing != pattern.hinted or (citable and refreshed):
            self._hints.append(Hint(pattern.id, self._view(pattern) if citable else None))
        pattern.hinted = standing

    def _end(self, pattern: TrackedPattern) -> Seconds:
        unratified = pattern.stance(self.config) is Stance.HYPOTHESIS or not pattern.is_listed
        return pattern.support.last_seen + self.patience if unratified else inf

    def _reconsider(self, pattern: TrackedPattern) -> None:
        """After evidence has gone."""
        samples = pattern.support.samples
        alone = pattern.type is PatternType.CORRECTION or any(sample.fragment for sample in samples)
        if samples and pattern.occurrences >= (1 if alone else self.config.min_occurrences):
            pattern.summary.due = 0
            self._recentre(pattern)
        else:
            self.drop(pattern)

    def _split_if_overgrown(self, pattern: TrackedPattern) -> None:
        """A habit of speech or a preference goes with any request, so it cannot outgrow them."""
        support = pattern.support
        if pattern.habit in (Habit.PHRASE, Habit.PREFERENCE) or support.occurrences % MAX_SAMPLES:
            return
        similarity = self.akin if pattern.is_unrivalled else self.alike
        if stray := support.stray_half(similarity, self.config.min_occurrences):
            evidence = [(sample, support.vectors[sample.number]) for sample in stray]
            for sample in stray:
                support.remove(sample)
            pattern.summary.due = 0
            self._recentre(pattern)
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
                + RATIFIED * (self._end(each) == inf)
                for key, each in patterns.items()
            }
            for pattern in self.living(least_salient(saliences, len(patterns), self._cap)):
                self.drop(pattern)

    def _recentre(self, pattern: TrackedPattern) -> None:
        self._state.centres.put(pattern.key, pattern.support.centre)
        self.touch(pattern)

    def _index(self, pattern: TrackedPattern) -> None:
        if pattern.habit:
            self._habits.setdefault(pattern.owner, []).append(pattern)

    def _find(self, id_: str) -> TrackedPattern | None:
        return next((pattern for pattern in self._state.patterns.values() if pattern.id == id_), None)

    def _next_key(self) -> int:
        self._state.founded += 1
        return self._state.founded

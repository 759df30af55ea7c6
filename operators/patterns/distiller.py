"""Find one context's patterns as its outcomes arrive, and as they are scored or corrected later."""

import re
from itertools import islice

from msgspec import Struct, field
from msgspec.structs import replace

from openworld.operators.behaviors.measures import calls_of
from openworld.operators.facts.member import Member
from openworld.operators.journal import Journal
from openworld.operators.patterns import corrections, habits, workflows
from openworld.operators.patterns.claims import Relation
from openworld.operators.patterns.collection import CollectionState, PatternCollection
from openworld.operators.patterns.samples import Note, Pool, Sample, cut
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.operators.solutions.hints import Hints
from openworld.operators.state.users import User
from openworld.schemas.config import Config
from openworld.schemas.outcome import Correction, Outcome
from openworld.schemas.pattern import Habit, PatternType
from openworld.schemas.vector import Vector

_PROBE = re.compile(r"(?i)\W*(?:\w+\W+){0,2}(?:heartbeat|health\W?check|keep\W?alive)\b.{0,40}|\W*ping\W*")


class DistillerState(Struct, forbid_unknown_fields=True):
    book: CollectionState = field(default_factory=CollectionState)
    recent: Pool = field(default_factory=Pool)
    unscored: dict[int, Note] = field(default_factory=dict)  # older ones with tools, for a late score


class Distiller:
    def __init__(self, state: DistillerState, config: Config, journal: Journal, cited: Hints) -> None:
        self.collection = PatternCollection(state.book, state.recent, config, journal, cited)
        self._recent, self._unscored = state.recent, state.unscored
        self._config = config

    def observe(self, outcome: Outcome, member: Member, vector: Vector) -> None:
        collection, config, correction = self.collection, self._config.patterns, outcome.correction
        if not config.enabled:
            return
        collection.expire()
        corrections.weigh(correction.text if correction else None, vector, collection)
        is_evidence = outcome.tools or outcome.user_id or correction or outcome.fragment
        is_internal = outcome.context.get("type") in config.internal_types
        if not is_evidence or is_internal or _PROBE.fullmatch(member.text):
            return
        tools = tuple(tool for tool in calls_of(outcome) if tool.casefold() not in config.internal_tools)
        sample = Sample.of(member, tools)
        if fragment := outcome.fragment:
            sample = replace(sample, fragment=replace(fragment, implication=None))
            self._observe_fragment(sample.corrected(Correction(fragment.implication)), vector, fragment.type)
        else:
            note = Note(sample.corrected(correction) if correction and correction.accepted else sample)
            workflows.observe(note, vector, collection)
            self._observe_person(note, vector)

    def withdraw(self, member: Member) -> None:
        if note := self._take(member):
            self.collection.retract(note)

    def rescore(self, member: Member, vector: Vector) -> None:
        """An accepted correction counts whatever the verdict, since that may be on the first answer."""
        if (note := self._take(member)) is None:
            return
        collection, old = self.collection, note.sample
        if member.given != old.failed:
            collection.retract(note, keep_habits=bool(old.claim or not member.given))
            note.sample = replace(old, failed=member.given)
            workflows.observe(note, vector, collection)
            if old.failed and not old.claim:
                habits.observe(note, vector, collection)
        self._remember(note, vector)

    def add_correction(self, correction: Correction, member: Member, vector: Vector) -> None:
        """Attach a correction, or its acceptance, from a later run to the run that made the request."""
        if not self._config.patterns.enabled or _PROBE.fullmatch(member.text):
            return
        note = self._take(member) or Note(Sample.of(member))
        if not correction.text and (arc := note.correction):  # which is now accepted
            note.sample, note.correction = note.sample.corrected(arc), None
            self._observe_person(note, vector)
        else:
            note.correction = cut(correction) if correction.text else None
            self._remember(note, vector)

    def forget(self, user: User) -> None:
        self.collection.forget(user)
        self._recent.forget(user)
        for number in [n for n, note in self._unscored.items() if user.is_(note.sample.user_id)]:
            del self._unscored[number]

    def _observe_fragment(self, sample: Sample, vector: Vector, type_: PatternType | None) -> None:
        """Someone wrote it down, so one is enough to propose a pattern."""
        collection = self.collection
        if type_ is PatternType.CORRECTION:
            corrections.observe(sample, vector, collection)
        elif type_ and (known := [p for p in collection.near(vector, type_) if _is_about(sample, p)]):
            collection.agree(known[0], sample, vector)
        elif type_:
            habit = Habit.PREFERENCE if type_ is PatternType.PERSON else None
            collection.found(type_, [(sample, vector)], habit)

    def _observe_person(self, note: Note, vector: Vector) -> None:
        if note.sample.claim:
            corrections.observe(note.sample, vector, self.collection)
        habits.observe(note, vector, self.collection)
        self._remember(note, vector)

    def _take(self, member: Member) -> Note | None:
        """The releases numbered outcomes apart while patterns were off, hence the check of the id."""
        note = self._recent.take(member.number) or self._unscored.pop(member.number, None)
        return note if note and note.sample.outcome_id == member.outcome_id else None

    def _remember(self, note: Note, vector: Vector) -> None:
        limits = self._config.limits
        for older in self._recent.put(note, vector, limits.pattern_outcomes):
            if older.sample.tools and older.sample.failed is None:
                self._unscored[older.sample.number] = older
        if (excess := len(self._unscored) - limits.unscored_outcomes) > 0:
            # Several at once, because a dict is slow to find its oldest key after many deletions.
            for number in list(islice(self._unscored, excess + limits.unscored_outcomes // 200)):
                del self._unscored[number]


def _is_about(sample: Sample, pattern: TrackedPattern) -> bool:
    if pattern.type is PatternType.WORKFLOW:
        return pattern.steps == sample.steps
    return pattern.owner == sample.user_id and corrections.relation(pattern, sample) is not Relation.DISAGREES

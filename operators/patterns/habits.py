"""One user's recurring trigger, phrase or preference."""

import re
from functools import lru_cache

from openworld.operators.patterns import claims, corrections
from openworld.operators.patterns.claims import Relation
from openworld.operators.patterns.collection import PatternCollection
from openworld.operators.patterns.samples import Note
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.operators.text.words import COMMON_WORDS, has_digit, words_of
from openworld.schemas.pattern import Habit
from openworld.schemas.vector import Vector

CROWD = 3  # other users who do the same, from which it is no one's own
PHRASE_WORDS = range(2, 9)
EDGE_WORDS = (5, 4, 3)  # a phrase may also open or end a request with no punctuation to set it off

_PUNCTUATION = re.compile(r"[,.:!?()\n，。！？—–]|;\s|\s-\s")


def observe(note: Note, vector: Vector, collection: PatternCollection) -> None:
    sample, pool = note.sample, collection.recent
    if sample.user_id is None or sample.refines or (sample.failed and not sample.claim):
        return
    own = (pool.notes[number] for number in pool.by_user.get(sample.user_id, ()))
    earlier = [each for each in own if abs(each.sample.time - sample.time) < collection.patience]
    if not (earlier or collection.habits_of(sample.user_id) or collection.config.min_occurrences == 1):
        return
    person = _Person(note, vector, collection)
    if sample.claim:
        person.prefers([each for each in earlier if each.sample.claim and not each.sample.refines])
    else:
        earlier = [each for each in earlier if not (each.sample.failed or each.sample.claim)]
        same = collection.same
        again = [each for each in earlier if pool.vector(each) @ vector >= same]
        if not (person.asks(again) or again):
            person.says(earlier)


class _Person:
    """A user's new outcome, beside their known habits."""

    def __init__(self, note: Note, vector: Vector, collection: PatternCollection) -> None:
        self._note, self._sample, self._vector = note, note.sample, vector
        self._collection, self._pool = collection, collection.recent

    def prefers(self, arcs: list[Note]) -> None:
        """`arcs` are their earlier corrections."""
        sample = self._sample
        for pattern in self._known(Habit.PREFERENCE):
            if corrections.relation(pattern, sample) is Relation.AGREES:
                self._collection.agree(pattern, sample, self._vector)
                return
        agreeing: list[Note] = []
        for arc in arcs:
            match claims.relate(sample.claim or "", arc.sample.claim or ""):
                case Relation.AGREES:
                    agreeing.append(arc)
                case Relation.DISAGREES:  # they changed their mind in between
                    agreeing.clear()
        self._collection.propose(agreeing, self._note, self._vector, Habit.PREFERENCE)

    def asks(self, again: list[Note]) -> bool:
        """Return whether the request is one of their known triggers."""
        collection = self._collection
        for pattern in self._known(Habit.TRIGGER):
            if collection.fit(pattern, self._vector) >= collection.same:
                self._agree(pattern)
                return True
        if len(again) + 1 >= collection.config.min_occurrences and not self._is_common(None):
            collection.propose(again, self._note, self._vector, Habit.TRIGGER)
        return False

    def says(self, others: list[Note]) -> None:
        said = _spaced(self._sample.request)
        for pattern in self._known(Habit.PHRASE):
            if f" {pattern.phrase} " in said:
                self._agree(pattern)
                return
        heard = "".join(_spaced(each.sample.request) for each in others)
        phrase = _shared_phrase(self._sample.request, heard) if heard else None
        if phrase and not self._is_common(phrase):
            having = [each for each in others if f" {phrase} " in _spaced(each.sample.request)]
            self._collection.propose(having, self._note, self._vector, Habit.PHRASE, phrase)

    def _known(self, habit: Habit) -> list[TrackedPattern]:
        return [each for each in self._collection.habits_of(self._sample.user_id) if each.habit is habit]

    def _agree(self, pattern: TrackedPattern) -> None:
        """What looked like their own may turn out to be everyone's, once more people have been heard."""
        count = pattern.occurrences + 1
        is_due = count >= pattern.summary.due or count <= self._collection.config.recurring_sessions
        if is_due and self._is_common(pattern.phrase):
            self._collection.drop(pattern)
        else:
            self._collection.agree(pattern, self._sample, self._vector)
            self._note.supports.append(pattern.key)

    def _is_common(self, phrase: str | None) -> bool:
        """Whether others say this phrase too or, with none, make this request."""
        if phrase is None:
            notes = iter(self._pool.near(self._vector, self._collection.same))
        else:
            spaced = f" {phrase} "
            notes = (each for each in self._pool.notes.values() if spaced in _spaced(each.sample.request))
        others: set[str | None] = set()
        for each in notes:
            if each.sample.user_id not in (None, self._sample.user_id):
                others.add(each.sample.user_id)
                if len(others) >= CROWD:
                    return True
        return False


@lru_cache(maxsize=4_096)
def _spaced(text: str) -> str:
    return f" {' '.join(words_of(text))} "


def _shared_phrase(request: str, heard: str) -> str | None:
    """Return a part of a request that could be a turn of phrase and is in `heard`. A whole clause is best."""
    words = _spaced(request).split()
    rare = {w for w in words if w not in COMMON_WORDS and f" {w} " in heard and not has_digit(w)}
    if not rare:
        return None
    clauses = [(clause, 1) for clause in map(words_of, _PUNCTUATION.split(request))]
    edges = [(edge, 2) for size in EDGE_WORDS for edge in (words[:size], words[-size:])]
    for part, min_rare in (*clauses, *edges):
        is_shared = len(part) in PHRASE_WORDS and len(part) < len(words) and f" {' '.join(part)} " in heard
        if is_shared and sum(word in rare for word in part) >= min_rare:
            return " ".join(part)
    return None

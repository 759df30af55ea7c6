"""One user's recurring trigger, phrase or preference."""

import re
from functools import lru_cache

from openworld.operators.patterns import claims, corrections
from openworld.operators.patterns.claims import Relation
from openworld.operators.patterns.collection import PatternCollection
from openworld.operators.patterns.samples import Note, Sample
from openworld.operators.patterns.tracked import TrackedPattern
from openworld.operators.text.words import COMMON_WORDS, has_digit, words_of
from openworld.schemas.pattern import Habit
from openworld.schemas.vector import Vector

CROWD = 3  # other users who must do the same for it to be common, and no habit
PHRASE_WORDS = range(2, 9)
EDGE_WORDS = (5, 4, 3)  # a phrase may also open or end a request with no punctuation to set it off

_PUNCTUATION = re.compile(r"[,.:!?()\n，。！？—–]|;\s|\s-\s")


def observe(note: Note, vector: Vector, collection: PatternCollection) -> None:
    """Count an outcome for a habit of its user's, or propose one that their earlier outcomes share."""
    sample, pool = note.sample, collection.recent
    if sample.user_id is None or sample.refines or (sample.failed and not sample.claim):
        return
    own = (pool.notes[number] for number in pool.by_user.get(sample.user_id, ()))
    earlier = [each for each in own if abs(each.sample.time - sample.time) < collection.lifetime]
    known = collection.habits_of(sample.user_id)
    if sample.claim:
        if pattern := next((each for each in known if _is_preferred(each, sample)), None):
            collection.agree(pattern, sample, vector)
        else:
            collection.propose(_agreeing(sample.claim, earlier), note, vector, Habit.PREFERENCE)
        return

    earlier = [each for each in earlier if not (each.sample.failed or each.sample.claim)]
    again = [each for each in earlier if pool.vector(each) @ vector >= collection.same]
    shown = [p for p in known if p.habit is Habit.TRIGGER and collection.fit(p, vector) >= collection.same]
    if shown := shown or [p for p in known if p.phrase and _says(sample, p.phrase) and not again]:
        _agree(shown[0], note, vector, collection)
        return
    is_repeated = len(again) + 1 >= collection.config.min_occurrences
    if is_repeated and not _is_common(None, sample, vector, collection):
        collection.propose(again, note, vector, Habit.TRIGGER)
    phrase = _shared_phrase(sample, earlier) if earlier and not again else None
    if phrase and not _is_common(phrase, sample, vector, collection):
        having = [each for each in earlier if _says(each.sample, phrase)]
        collection.propose(having, note, vector, Habit.PHRASE, phrase)


def _is_preferred(pattern: TrackedPattern, sample: Sample) -> bool:
    return pattern.habit is Habit.PREFERENCE and corrections.relation(pattern, sample) is Relation.AGREES


def _agreeing(claim: str, earlier: list[Note]) -> list[Note]:
    """Return the corrections that agree with a claim, since the user last changed their mind."""
    agreeing: list[Note] = []
    for arc in (each for each in earlier if not each.sample.refines):
        match arc.sample.claim and claims.relate(claim, arc.sample.claim):
            case Relation.AGREES:
                agreeing.append(arc)
            case Relation.DISAGREES:
                agreeing.clear()
    return agreeing


def _agree(pattern: TrackedPattern, note: Note, vector: Vector, collection: PatternCollection) -> None:
    """What looked like one user's habit may turn out to be everyone's, as more requests come."""
    count = pattern.occurrences + 1
    is_due = count >= pattern.summary.due or count <= collection.config.recurring_sessions
    if is_due and _is_common(pattern.phrase, note.sample, vector, collection):
        collection.drop(pattern)
    else:
        collection.agree(pattern, note.sample, vector)
        note.supports.append(pattern.key)


def _is_common(phrase: str | None, sample: Sample, vector: Vector, collection: PatternCollection) -> bool:
    """Whether other users say this phrase too or, with no phrase, make this request."""
    pool, others = collection.recent, set()
    for note in pool.notes.values() if phrase else pool.near(vector, collection.same):
        if note.sample.user_id not in (None, sample.user_id) and (not phrase or _says(note.sample, phrase)):
            others.add(note.sample.user_id)
            if len(others) == CROWD:
                return True
    return False


def _says(sample: Sample, phrase: str) -> bool:
    return f" {phrase} " in _spaced(sample.request)


@lru_cache(maxsize=4_096)
def _spaced(text: str) -> str:
    return f" {' '.join(words_of(text))} "


def _shared_phrase(sample: Sample, earlier: list[Note]) -> str | None:
    """Return a part of a request that an earlier one has too. A whole clause is best."""
    words, heard = _spaced(sample.request).split(), "".join(_spaced(n.sample.request) for n in earlier)
    rare = {w for w in words if w not in COMMON_WORDS and f" {w} " in heard and not has_digit(w)}
    if not rare:
        return None
    clauses = [(clause, 1) for clause in map(words_of, _PUNCTUATION.split(sample.request))]
    edges = [(edge, 2) for size in EDGE_WORDS for edge in (words[:size], words[-size:])]
    for part, min_rare in (*clauses, *edges):
        is_shared = len(part) in PHRASE_WORDS and len(part) < len(words) and f" {' '.join(part)} " in heard
        if is_shared and sum(word in rare for word in part) >= min_rare:
            return " ".join(part)
    return None

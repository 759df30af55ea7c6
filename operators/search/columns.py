"""The terms that a behaviour rule may be made of, and which runs have each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import IntEnum
from math import log
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from openworld.operators.behaviors.measures import STEPS
from openworld.operators.behaviors.words import is_a_symptom, is_plain_call
from openworld.operators.facts.fact import Fact
from openworld.operators.search import evidence
from openworld.operators.search.rule import Topic
from openworld.operators.search.runs import Runs
from openworld.operators.signals.run import is_hand_off
from openworld.operators.text.words import COMMON_WORDS
from openworld.operators.window.window import Mask, Rows
from openworld.schemas.behavior import ARGUMENTS, Condition, Measure, Trait
from openworld.schemas.gap import CauseKind

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Term: TypeAlias = Condition | Fact | Topic

SETTINGS = (CauseKind.ATTRIBUTE, CauseKind.RELEASE, CauseKind.STRATEGY)
MAX_MEASURES = 4000  # the commonest
CUTS = (0.1, 0.25, 0.5, 0.67, 0.8, 0.9, 0.96)  # quantiles of a number. A rule's own cut is then refined
NUMBERS = (Trait.CALLS, Trait.SIZE, Trait.LENGTH)
_ORDER = {trait: place for place, trait in enumerate(Trait)}


class Sort(IntEnum):
    """Of a term. A rule is of the highest sort among its terms, and each sort is searched apart."""

    ACTION = 0
    ARGUMENT = 1
    SYMPTOM = 2

    @classmethod
    def of(cls, *terms: Term) -> "Sort":
        conditions = [term for term in terms if isinstance(term, Condition)]
        if any(map(is_a_symptom, conditions)):
            return cls.SYMPTOM
        return cls.ARGUMENT if any(each.trait in ARGUMENTS for each in conditions) else cls.ACTION


class Columns(NamedTuple):
    terms: list[Term]
    members: list[Rows]  # for each term, the places among the searched rows that have it
    matrix: "csr_array"  # a row for each run, and a column for each term
    penalties: np.ndarray  # for choosing each term among those of its kind
    sorts: np.ndarray

    def mask(self, terms: Sequence[int]) -> Mask:
        places = np.concatenate([self.members[term] for term in terms])
        return np.asarray(np.bincount(places, minlength=self.matrix.shape[0]) == len(terms))


def columns_of(runs: Runs, rows: Rows, topics: Sequence[Topic]) -> Columns | None:
    """All kinds of term are equally likely, so one phrase of thousands costs more than one tool of ten."""
    window, failed, enough = runs.window, runs.failed[rows], runs.config.response.surface_threshold
    found: list[tuple[Term, Rows]] = [*sorted(_conditions(runs, rows), key=lambda each: _precedence(each[0]))]
    if not found:
        return None
    facts = sorted(fact for fact, count in window.facts() if fact[0] in SETTINGS and count >= enough)
    found += [(fact, np.flatnonzero(window.has(fact)[rows])) for fact in facts]
    found += [(topic, np.flatnonzero(topic.holds(window.point)[rows])) for topic in topics]

    # A term of too few runs could not be proven if they all failed, so it costs the others nothing (Tarone).
    fewest = 2 * evidence.PROOF / -log(min(max(failed.mean(), 1e-9), 0.99))
    distinct: dict[bytes, tuple[Term, Rows]] = {}
    for term, places in found:
        if fewest <= len(places) < len(rows):
            distinct.setdefault(places.tobytes(), (term, places))
    kinds = Counter(_kind(term) for term, _ in distinct.values())
    usable = [(term, places) for term, places in distinct.values() if failed[places].sum() >= enough]
    if not usable:
        return None

    from scipy.sparse import csc_array  # only a log that records what its agent did pays for the import

    terms, members = [term for term, _ in usable], [places for _, places in usable]
    ends = np.cumsum([0, *map(len, members)])
    matrix = csc_array(
        (np.ones(ends[-1], np.float32), np.concatenate(members), ends), (len(rows), len(terms))
    )
    penalties = np.log([len(kinds) * (len(rows) if isinstance(t, Topic) else kinds[_kind(t)]) for t in terms])
    return Columns(terms, members, matrix.tocsr(), penalties, np.array(list(map(Sort.of, terms))))


def _kind(term: Term) -> object:
    if isinstance(term, Condition):
        return term.trait
    return Topic if isinstance(term, Topic) else CauseKind


def _conditions(runs: Runs, rows: Rows) -> Iterator[tuple[Condition, Rows]]:
    table, enough = runs.window.behaviors, runs.config.response.surface_threshold
    cells, names = table.cells(rows), table.state.names
    order = np.argsort(cells.key, kind="stable")
    keys, starts, counts = np.unique(cells.key[order], return_index=True, return_counts=True)
    common = np.argsort(-counts, kind="stable")[: min(MAX_MEASURES, np.count_nonzero(counts >= enough))]
    spans = {
        names[key]: order[start : start + count]
        for key, start, count in zip(*(each[common].tolist() for each in (keys, starts, counts)), strict=True)
        if key in names
    }
    recorded = cells.row[spans[STEPS]] if STEPS in spans else rows[:0]
    for measure in sorted(spans):
        places, values = cells.row[spans[measure]], cells.value[spans[measure]]
        for cut in _cuts(measure, values):
            over = places[values > cut]
            yield Condition(*measure, above=cut), over
            # To hand every request to a person is no fix, so leaving that out is no mistake.
            may_be_skipped = measure.trait is Trait.CALLS and not cut and not is_hand_off(measure.tool)
            if measure == STEPS or may_be_skipped:
                yield Condition(*measure, above=cut, negated=True), np.setdiff1d(recorded, over, True)


def _cuts(measure: Measure, values: np.ndarray) -> list[float]:
    if measure.trait not in NUMBERS:
        return [0.0]
    cuts = set(np.sort(values)[(np.array(CUTS) * len(values)).astype(int)].tolist())
    if measure.trait is Trait.CALLS or measure == STEPS:
        cuts |= {0.0, 1.0}
    return sorted(cut for cut in cuts if cut < values.max())


def _precedence(each: Condition) -> tuple[bool, bool, bool, int, int]:
    """Of terms that mark the same runs, the first is reported. A phrase of fewer common words says more."""
    common = sum(word in COMMON_WORDS for word in each.detail.split())
    return (
        not is_plain_call(each),
        each.trait not in ARGUMENTS,
        is_a_symptom(each),
        _ORDER[each.trait],
        common,
    )

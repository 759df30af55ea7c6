"""The outcomes of both sides, as columns."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from openworld.operators.admission.boilerplate import Boilerplate
from openworld.operators.facts.error_templates import ErrorTemplates
from openworld.operators.facts.fact import Fact, facts_of
from openworld.operators.facts.member import TEXT_LENGTH
from openworld.operators.text.languages import is_foreign
from openworld.operators.text.words import shorten
from openworld.operators.vectors.likeness import Likeness
from openworld.schemas.comparison import Example, Recorded
from openworld.schemas.gap import CauseKind
from openworld.schemas.outcome import Outcome
from openworld.schemas.vector import Matrix, from_coarse, unit

Rows: TypeAlias = NDArray[np.intp]

SAME_CASE = 0.5  # the likeness below which one id names two requests, as row numbers do
_BLOCK = 64  # vectors worked on at once, which saves copies of them all
_SAMPLED = 200  # requests, from which their shared wording and their languages are learned
_FOREIGN = 0.02  # of those. With fewer that are not in English, languages are not compared


@dataclass(frozen=True)
class Sample:
    """Each array has one row for each outcome, with those of the before side first."""

    outcomes: Sequence[Outcome]
    after: np.ndarray
    failed: np.ndarray
    points: Matrix  # the product of two is their requests' likeness
    context: Rows
    text: Rows  # the same number for the same text in one context
    session: Rows  # an outcome with no session is one by itself
    pair: Rows  # the same number for the same request on both sides, and otherwise -1

    @classmethod
    def of(cls, before: Sequence[Recorded], after: Sequence[Recorded]) -> "Sample":
        """All must have directions of one length."""
        both = [*before, *after]
        outcomes = [each.outcome for each in both]
        is_after = np.arange(len(both)) >= len(before)
        points = _points([each.direction or b"" for each in both])
        # Contexts that only one side has are taken as one: they may name the version or the environment.
        shared = {e.outcome.context_hash for e in before} & {e.outcome.context_hash for e in after}
        contexts = [each.context_hash in shared and each.context_hash for each in outcomes]
        text = codes(zip(contexts, (each.text for each in outcomes), strict=True))
        ids = codes(zip(contexts, (each.id for each in outcomes), strict=True))
        return cls(
            outcomes=outcomes,
            after=is_after,
            failed=np.array([each.failed is True for each in both]),
            points=points,
            context=codes(contexts),
            text=text,
            session=_sessions(outcomes, is_after),
            pair=_pairs(ids, text, points, is_after),
        )

    def only(self, rows: Rows) -> "Sample":
        if len(rows) == len(self):
            return self
        return Sample(
            outcomes=[self.outcomes[row] for row in rows.tolist()],
            after=self.after[rows],
            failed=self.failed[rows],
            points=self.points[rows],
            context=self.context[rows],
            text=self.text[rows],
            session=self.session[rows],
            pair=on_both_sides(self.pair[rows], self.after[rows]),
        )

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def facts(self) -> dict[Fact, Rows]:
        return _facts(self.outcomes)

    def has_both_sides(self, rows: Rows) -> bool:
        return 0 < int(self.after[rows].sum()) < len(rows)

    def gist(self, row: int) -> str:
        """Return the start of a request, without the wording that all of them share."""
        text = self.outcomes[row].text
        gist = self._boilerplate.strip(text, learn=False)
        return shorten(gist if text.lstrip().startswith(gist[:20]) else f"…{gist}", TEXT_LENGTH)

    def example(self, row: int) -> Example:
        outcome = self.outcomes[row]
        error = outcome.error or next((s.error for s in reversed(outcome.steps or ()) if s.error), None)
        return Example(
            id=outcome.id,
            text=self.gist(row),
            error=error and shorten(error, TEXT_LENGTH),
            response=outcome.response and shorten(outcome.response, TEXT_LENGTH),
        )

    @cached_property
    def _boilerplate(self) -> Boilerplate:
        boilerplate = Boilerplate()
        for outcome in self.outcomes[:: 1 + len(self) // _SAMPLED]:
            boilerplate.strip(outcome.text)
        return boilerplate


def codes(keys: Iterable[Hashable]) -> Rows:
    """Number the distinct keys in the order in which they come."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def combined(*columns: np.ndarray) -> Rows:
    """Number the distinct combinations of these columns' values."""
    return codes(zip(*(column.tolist() for column in columns), strict=True))


def split(labels: Rows) -> list[Rows]:
    """Return the rows of each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def totals(labels: Rows, values: np.ndarray | None = None) -> np.ndarray:
    """Return, for each row, the sum of `values` over the rows with its label. By default, their number."""
    return np.asarray(np.bincount(labels + 1, values)[labels + 1])  # -1 is a label too


def on_both_sides(labels: Rows, after: np.ndarray) -> Rows:
    """Replace each label that only one side has by -1."""
    return np.where((totals(labels, after) > 0) & (totals(labels, ~after) > 0), labels, -1)


def nearest(likeness: Matrix, count: int) -> Rows:
    """Return the places of the `count` highest values in each row, highest first."""
    places = np.argpartition(likeness, -count, axis=1)[:, -count:]
    return np.take_along_axis(places, np.argsort(-np.take_along_axis(likeness, places, 1), kind="stable"), 1)


def _pairs(ids: Rows, text: Rows, points: Matrix, after: np.ndarray) -> Rows:
    """Pair by id, unless the two requests are unrelated, and pair the rest by text."""
    by_id = np.flatnonzero((on_both_sides(ids, after) >= 0) & (totals(ids) == 2))
    one, other = by_id[np.argsort(ids[by_id], kind="stable")].reshape(-1, 2).T
    related = (text[one] == text[other]) | (np.vecdot(points[one], points[other]) >= SAME_CASE)
    pair = text.copy()
    pair[one[related]] = pair[other[related]] = len(text) + one[related]
    return on_both_sides(pair, after)


def _sessions(outcomes: Sequence[Outcome], after: np.ndarray) -> Rows:
    """An id that a whole side shares names the test run or the logger, and no conversation."""
    named = combined(after, codes(each.session_id or row for row, each in enumerate(outcomes)))
    is_whole_side = totals(named) == totals(after.astype(np.intp))
    return np.where(is_whole_side, len(outcomes) + np.arange(len(outcomes)), named)


def _points(directions: Sequence[bytes]) -> Matrix:
    points, likeness = from_coarse(directions), Likeness()
    blocks = np.array_split(points, 1 + len(points) // _BLOCK)
    for block in blocks:
        block[:] = unit(block)
    likeness.fit(points)
    for block in blocks:
        block[:] = likeness.project(block)
    return points


def _facts(outcomes: Sequence[Outcome]) -> dict[Fact, Rows]:
    """Return the rows of each tool, error, signal and attribute. Nothing else here derives those."""
    sampled = outcomes[:: 1 + len(outcomes) // _SAMPLED]
    if sum(is_foreign(each.text) for each in sampled) < _FOREIGN * len(sampled):
        outcomes = [replace(each, text="") for each in outcomes]  # to tell each one's language is slow
    facts, templates = list(map(facts_of, outcomes)), ErrorTemplates()
    errors = [value for its in facts for kind, value in its if kind is CauseKind.ERROR]
    for error in errors:  # learned first, so that the early errors are masked like the later ones
        templates.learn(error)
    masked = {(CauseKind.ERROR, e): (CauseKind.ERROR, templates.learn(e)) for e in dict.fromkeys(errors)}
    rows = defaultdict(list)
    for row, its in enumerate(facts):
        for fact in dict.fromkeys(masked.get(each, each) for each in its):
            rows[fact].append(row)
    return {fact: np.array(found) for fact, found in rows.items()}

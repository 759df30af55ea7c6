"""The outcomes of both sides as columns, and sums over the rows that share a label."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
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
from openworld.schemas.comparison import Example, Rate, Recorded
from openworld.schemas.gap import CauseKind
from openworld.schemas.vector import from_coarse

Rows: TypeAlias = NDArray[np.intp]

SAME_CASE = 0.5  # the likeness below which one id names two requests, as row numbers do
# The sides are two runs of one test suite if this share of the smaller side is on the other side too.
SAME_ID_AND_TEXT = 0.5
SAME_TEXT = 0.9  # higher, because ordinary traffic repeats its texts by chance
EXAMPLES = 3
NAMED_FAILURES = 100
_BLOCK = 64  # vectors projected at once, which saves copies of them all
_SAMPLED = 200  # requests, from which their shared wording and their languages are learned
_FOREIGN = 0.02  # of those. With fewer that are not in English, languages are not compared


class Sample:
    """Each array has a row for each outcome, with the before side first. All directions have one length."""

    def __init__(self, before: Sequence[Recorded], after: Sequence[Recorded]) -> None:
        self.recorded = [*before, *after]
        self.outcomes = outcomes = [each.outcome for each in self.recorded]
        self.rows = np.arange(len(outcomes))
        self.after = self.rows >= len(before)
        self.failed = np.array([each.failed is True for each in self.recorded])

        self.points = from_coarse([each.direction or b"" for each in self.recorded])
        likeness = Likeness()
        likeness.fit(self.points)
        for block in np.array_split(self.points, 1 + len(outcomes) // _BLOCK):
            block[:] = likeness.project(block)  # the product of two is now their requests' likeness
        self.centre = self.points.mean(axis=0)

        # Contexts that only one side has are taken as one: they may name the version or the environment.
        self.context = on_both_sides(codes(each.context_hash for each in outcomes), self.after)
        self.text = combined(self.context, codes(each.text for each in outcomes))
        self.id = codes(each.id for each in outcomes)
        self.session = self._sessions()
        self.pair = self._pairs()  # the same label for the same request on both sides, and otherwise -1

    def __len__(self) -> int:
        return len(self.outcomes)

    def _sessions(self) -> Rows:
        """An id that a whole side shares names the test run or the logger, and no conversation."""
        named = combined(self.after, codes(each.session_id or row for row, each in enumerate(self.outcomes)))
        return np.where(totals(named) == totals(self.after), len(self) + self.rows, named)

    def _pairs(self) -> Rows:
        """Pair by id, unless the two requests are unrelated, and pair the rest by text."""
        ids, points, pair = combined(self.context, self.id), self.points, self.text.copy()
        by_id = np.flatnonzero((on_both_sides(ids, self.after) >= 0) & (totals(ids) == 2))
        one, other = by_id[np.argsort(ids[by_id], kind="stable")].reshape(-1, 2).T
        related = (pair[one] == pair[other]) | (np.vecdot(points[one], points[other]) >= SAME_CASE)
        pair[one[related]] = pair[other[related]] = len(self) + one[related]
        return on_both_sides(pair, self.after)

    @cached_property
    def is_suite(self) -> bool:
        after, smaller = self.after, np.bincount(self.after, minlength=2).min()
        same_id = on_both_sides(combined(self.id, self.text), after) >= 0
        equally_often = (self.pair >= 0) & (totals(self.pair, after) == totals(self.pair, ~after))
        return bool(
            same_id[after].sum() >= SAME_ID_AND_TEXT * smaller
            or equally_often[after].sum() >= SAME_TEXT * smaller
        )

    @cached_property
    def facts(self) -> dict[Fact, Rows]:
        """The rows of each tool, error, signal and attribute."""
        outcomes, sampled = self.outcomes, self._sampled_texts()
        if sum(map(is_foreign, sampled)) < _FOREIGN * len(sampled):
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

    def mask(self, rows: Rows) -> np.ndarray:
        return np.bincount(rows, minlength=len(self)) > 0

    def has_both_sides(self, rows: Rows) -> bool:
        return 0 < int(self.after[rows].sum()) < len(rows)

    def rate(self, rows: Rows, counted: np.ndarray | None = None, *, with_ids: bool = False) -> Rate:
        """`counted` marks the failures that count. By default, all do."""
        failures = rows[(self.failed if counted is None else counted)[rows]]
        named = failures[-NAMED_FAILURES:] if with_ids else ()
        return Rate(
            failure_count=len(failures),
            outcome_count=len(rows),
            failure_rate=round(len(failures) / len(rows), 4) if len(rows) else None,
            failure_ids=tuple(sorted(self.outcomes[row].id for row in named)),
        )

    def examples(self, rows: Rows) -> tuple[Example, ...]:
        """Return the first few whose requests differ."""
        distinct = np.sort(np.unique(self.text[rows], return_index=True)[1])
        return tuple(map(self.example, rows[distinct[:EXAMPLES]]))

    def example(self, row: int) -> Example:
        outcome = self.outcomes[row]
        error = outcome.error or next((s.error for s in reversed(outcome.steps or ()) if s.error), None)
        return Example(
            id=outcome.id,
            text=self.gist(row),
            error=error and shorten(error, TEXT_LENGTH),
            response=outcome.response and shorten(outcome.response, TEXT_LENGTH),
        )

    def gist(self, row: int) -> str:
        """Return the start of a request, without the wording that all of them share."""
        text = self.outcomes[row].text
        gist = self._boilerplate.strip(text, learn=False)
        return shorten(gist if text.lstrip().startswith(gist[:20]) else f"…{gist}", TEXT_LENGTH)

    @cached_property
    def _boilerplate(self) -> Boilerplate:
        boilerplate = Boilerplate()
        for text in self._sampled_texts():
            boilerplate.strip(text)
        return boilerplate

    def _sampled_texts(self) -> list[str]:
        return [each.text for each in self.outcomes[:: 1 + len(self) // _SAMPLED]]


def codes(keys: Iterable[Hashable]) -> Rows:
    """Label the distinct keys in the order in which they come."""
    labels: dict[Hashable, int] = {}
    return np.array([labels.setdefault(key, len(labels)) for key in keys], np.intp)


def combined(labels: np.ndarray, *others: np.ndarray) -> Rows:
    """Label the distinct combinations of these columns' values."""
    for other in others:
        labels = np.unique(labels * (other.max() + 2) + other, return_inverse=True)[1]
    return labels


def split(labels: Rows, rows: Rows) -> list[Rows]:
    """Divide rows by their labels."""
    rows = rows[np.argsort(labels[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1) if len(rows) else []


def totals(labels: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """Return, for each row, the sum of `values` over the rows with its label. By default, their number."""
    return np.asarray(np.bincount(labels + 1, values)[labels + 1])  # -1 is a label too


def means(labels: np.ndarray, values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return, for each row, the mean of `values` over the rows with its label that `among` marks."""
    return np.asarray(totals(labels, values * among) / np.maximum(totals(labels, among), 1))


def on_both_sides(labels: Rows, after: np.ndarray) -> Rows:
    """Replace each label that only one side has by -1."""
    return np.where((totals(labels, after) > 0) & (totals(labels, ~after) > 0), labels, -1)

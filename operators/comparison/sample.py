"""The scored outcomes of both sides, as columns."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from openworld.operators.admission.boilerplate import Boilerplate
from openworld.operators.common.errors.learning import ErrorTemplates
from openworld.operators.common.likeness import Likeness
from openworld.operators.common.member import TEXT_LENGTH, Member, Trait, shorten
from openworld.schemas.outcome import Outcome
from openworld.schemas.vector import Matrix, Vector

Rows: TypeAlias = NDArray[np.intp]


class Judged(NamedTuple):
    """An outcome with its last verdict."""

    outcome: Outcome
    failed: bool | None
    inferred: bool
    vector: Vector

    @property
    def is_scored(self) -> bool:
        return self.failed is not None or self.inferred


class Sample:
    """The outcomes whose verdicts have one source. All vectors must have one length."""

    def __init__(self, before: Sequence[Judged], after: Sequence[Judged]) -> None:
        both = [*before, *after]
        self.outcomes = [each.outcome for each in both]
        self.after = np.arange(len(both)) >= len(before)
        self.failed = np.array([each.failed is True for each in both])
        self.points = _points(np.stack([each.vector for each in both]))
        self.traits = _traits(self.outcomes)
        # Contexts that only one side has are taken as one: they may name the version or the environment.
        shared = {e.outcome.context_hash for e in before} & {e.outcome.context_hash for e in after}
        self.context = codes(each.context_hash in shared and each.context_hash for each in self.outcomes)
        self._boilerplate = Boilerplate()
        for outcome in self.outcomes[:: 1 + len(both) // 200]:
            self._boilerplate.strip(outcome.text)

    def gist(self, row: int) -> str:
        """Return the start of a request, without the wording that all of them share."""
        text = self.outcomes[row].text
        gist = self._boilerplate.strip(text, learn=False)
        return shorten(gist if text.lstrip().startswith(gist[:20]) else f"…{gist}", TEXT_LENGTH)

    def __len__(self) -> int:
        return len(self.outcomes)

    def has_both_sides(self, rows: Rows) -> bool:
        return 0 < int(self.after[rows].sum()) < len(rows)


def codes(keys: Iterable[Hashable]) -> Rows:
    """Number the distinct keys in the order in which they come."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def split(labels: Rows) -> list[Rows]:
    """Return the rows of each label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _points(vectors: Matrix) -> Matrix:
    likeness = Likeness()
    likeness.fit(vectors)
    return likeness.project(vectors)


def _traits(outcomes: Sequence[Outcome]) -> dict[Trait, Rows]:
    members = [Member.of(outcome, row, "") for row, outcome in enumerate(outcomes)]
    templates = ErrorTemplates()
    for member in members:  # learned first, so that the early errors are masked like the later ones
        templates.grouped(member)
    rows = defaultdict(list)
    for member in map(templates.grouped, members):
        for trait in member.traits:
            rows[trait].append(member.number)
    return {trait: np.array(found) for trait, found in rows.items()}

"""Failures among some runs, and the runs of a window by their verdicts."""

from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct, field

from openworld.operators.facts.fact import Fact
from openworld.operators.search.evidence import wilson
from openworld.operators.window.verdicts import FAILURE, Judged
from openworld.operators.window.window import Rows, Window
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import Seconds

ByVerdict: TypeAlias = np.ndarray  # a count for each of `Judged`


class Counts(NamedTuple):
    failures: int = 0
    total: int = 0

    @classmethod
    def of(cls, counts: ByVerdict, window: Window, source: VerdictSource) -> "Counts":
        return cls(int(counts[FAILURE[source]]), int(counts @ window.rated(source)))

    @property
    def rate(self) -> float:
        return self.failures / self.total if self.total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(*self)


class Thinned(Struct, forbid_unknown_fields=True):
    """The window's outcomes that a busy context has let go. They still count in the rates."""

    counts: dict[int, dict[Seconds, list[int]]] = field(default_factory=dict)  # by part, step and verdict

    def add(self, part: int, start: Seconds, verdict: int, count: int) -> None:
        self.counts.setdefault(part, {}).setdefault(start, [0] * len(Judged))[verdict] += count

    def move(self, part: int, to: int) -> None:
        for start, counts in self.counts.pop(part, {}).items():
            for verdict, count in enumerate(counts):
                self.add(to, start, verdict, count)

    def expire(self, start: Seconds) -> None:
        kept = {part: {t: n for t, n in steps.items() if t >= start} for part, steps in self.counts.items()}
        self.counts = {part: steps for part, steps in kept.items() if steps}


class Census:
    """The window counted as it stands. Make a new one after any change but a new row."""

    def __init__(self, window: Window, thinned: Thinned, last_key: int) -> None:
        self.window, self.thinned = window, thinned
        self._with: dict[Fact, ByVerdict] = {}
        cells = (window.part * len(Judged) + window.verdict).compress(window.recent)
        self._by_part = np.bincount(cells, minlength=(last_key + 1) * len(Judged)).reshape(last_key + 1, -1)
        for part, steps in thinned.counts.items():
            self._by_part[part] += np.sum(list(steps.values()), axis=0)
        self.whole: ByVerdict = self._by_part.sum(axis=0)

    def add(self, row: int) -> None:
        window, self._with = self.window, {}
        if window.recent.item(row):
            verdict = window.verdict.item(row)
            self._by_part[window.part.item(row), verdict] += 1
            self.whole[verdict] += 1

    def of(self, parts: list[int]) -> ByVerdict:
        return np.asarray(self._by_part[parts].sum(axis=0))

    def outside(self, parts: list[int], source: VerdictSource) -> Counts:
        return Counts.of(self.whole - self.of(parts), self.window, source)

    def having(self, fact: Fact) -> ByVerdict:
        if fact not in self._with:
            self._with[fact] = self.estimate(self.window.rows_with(fact))
        return self._with[fact]

    def estimate(self, rows: Rows) -> ByVerdict:
        """Count some rows, each for as many outcomes as it stands for."""
        window = self.window
        rows = rows[window.recent[rows]]
        return np.bincount(window.verdict[rows], window.weights(rows), len(Judged))

"""What a gap's outcomes add up to over its life. Whatever is added can be taken back."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct, field

from openworld.operators.common.member import Member, Trait
from openworld.operators.common.sessions import Sessions
from openworld.operators.common.users import Users
from openworld.operators.common.vectors import VectorTable
from openworld.operators.common.verdict import Signal
from openworld.schemas.gap import Category
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector, unit

MAX_TRAITS = 64  # distinct ones counted per gap. Past that, the rarest half is dropped

K = TypeVar("K")

_CATEGORIES = {  # in the order that wins a tie
    Signal.NEGATIVE_OUTCOME: Category.NEGATIVE_IMPACT,
    Signal.INJECTION_IGNORED: Category.INJECTION_FAILURE,
    Signal.EXTRACTION_FAILED: Category.EXTRACTION_FAILURE,
    Signal.LOW_CONFIDENCE: Category.EXTRACTION_FAILURE,
    Signal.TASK_FAILED: None,
}


class Evidence(Struct):
    """A gap's members are its failures or, for a gap made from a cluster, its unscored requests."""

    failures: int = 0
    outcomes: int = 0
    sessions: Sessions = field(default_factory=Sessions)
    users: Users = field(default_factory=Users)
    signals: dict[Signal, int] = field(default_factory=dict)
    traits: dict[Trait, int] = field(default_factory=dict)  # among the failures
    negative_attribution: float = 0.0
    first_seen: Seconds | None = None
    last_seen: Seconds | None = None
    members: list[Member] = field(default_factory=list)  # the latest few
    vectors: VectorTable = field(default_factory=VectorTable)  # of those, by number

    @property
    def low_confidence(self) -> int:
        return self.signals.get(Signal.LOW_CONFIDENCE, 0)

    @property
    def centroid(self) -> Vector:
        return unit(self.vectors.matrix.sum(axis=0, dtype=np.float64))

    def typicality(self) -> list[float]:
        """Return each kept member's similarity to their centroid."""
        vectors = self.vectors.take(member.number for member in self.members)
        return [float(similarity) for similarity in vectors @ self.centroid]

    def category(self) -> Category | None:
        """None if its failures are plain ones, whose category depends on the gap's past."""
        signal = max(_CATEGORIES, key=lambda signal: self.signals.get(signal, 0))
        return _CATEGORIES[signal] if self.failures else None

    def add(self, member: Member, vector: Vector, keep: int, weight: int = 1) -> None:
        """`weight` is how many outcomes the member stands for."""
        self._count(member, weight)
        if member.failed is not False:
            self.sessions.add(member.session)
            self.users.count(member.user_id, 1)
            self._span(member.time, member.time)
            self.members.append(member)
            self.vectors.put(member.number, vector)
            self._trim(keep)

    def remove(self, member: Member, weight: int = 1) -> None:
        self._count(member, -weight)
        if member.failed is False:
            return
        self.sessions.remove(member.session)
        self.users.count(member.user_id, -1)
        if any(kept.number == member.number for kept in self.members):
            self.members = [kept for kept in self.members if kept.number != member.number]
            self.vectors.remove(member.number)
        if self.members and len(self.members) >= self.failures:  # all are at hand, so the span is exact
            times = [kept.time for kept in self.members]
            self.first_seen, self.last_seen = min(times), max(times)

    def absorb(self, other: "Evidence", keep: int) -> None:
        self.failures += other.failures
        self.outcomes += other.outcomes
        self.sessions.absorb(other.sessions)
        self.users.absorb(other.users)
        self.negative_attribution = round(self.negative_attribution + other.negative_attribution, 9)
        for signal, count in other.signals.items():
            _add(self.signals, signal, count)
        for trait, count in other.traits.items():
            _add(self.traits, trait, count)
        if other.first_seen is not None and other.last_seen is not None:
            self._span(other.first_seen, other.last_seen)
        for member in other.members:
            self.members.append(member)
            self.vectors.put(member.number, other.vectors[member.number])
        self._trim(keep)

    def restock(self, failures: Sequence[Member], vectors: Matrix, keep: int) -> None:
        """Keep some failures again that are counted already, in the place of members that were removed."""
        kept = {member.number for member in self.members}
        for member, vector in zip(failures, vectors, strict=True):
            if member.number not in kept:
                self.members.append(member)
                self.vectors.put(member.number, vector)
        self._trim(keep)

    def write_off(self, failures: int, others: Sequence[Member]) -> None:
        """Take back failures that are no longer at hand. Only the traits that `others` show stay."""
        self.failures = max(sum(bool(each.failed) for each in self.members), self.failures - failures)
        self.outcomes = max(self.failures, self.outcomes - failures)
        shown = {trait for member in (*self.members, *others) if member.failed for trait in member.traits}
        self.traits = {trait: min(n, self.failures) for trait, n in self.traits.items() if trait in shown}
        self.signals = {signal: min(n, self.failures) for signal, n in self.signals.items() if self.failures}

    def _count(self, member: Member, change: int) -> None:
        self.outcomes = max(0, self.outcomes + change)
        if not member.failed:
            return
        self.failures = max(0, self.failures + change)
        harm = change * min(member.attribution or 0.0, 0.0)
        self.negative_attribution = min(0.0, round(self.negative_attribution + harm, 9))
        for signal in member.signals:
            _add(self.signals, signal, change)
        for trait in member.traits:
            _add(self.traits, trait, change)

    def _span(self, first: Seconds, last: Seconds) -> None:
        self.first_seen = first if self.first_seen is None else min(self.first_seen, first)
        self.last_seen = last if self.last_seen is None else max(self.last_seen, last)

    def _trim(self, keep: int) -> None:
        self.members.sort(key=lambda member: member.number)
        while len(self.members) > keep:
            self.vectors.remove(self.members.pop(0).number)
        if len(self.traits) > MAX_TRAITS:
            commonest = sorted(self.traits.items(), key=lambda item: -item[1])
            self.traits = dict(commonest[: MAX_TRAITS // 2])


def _add(counts: dict[K, int], key: K, change: int) -> None:
    counts[key] = counts.get(key, 0) + change
    if counts[key] <= 0:
        del counts[key]

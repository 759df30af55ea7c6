"""Two ways from a source to a context: whole outcomes go straight there, and the rest through the join."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from openworld.operators.join.join import Arrival, Joined
from openworld.operators.join.stubs import Ruling, ruled, stub_of
from openworld.operators.signals.run import as_configured
from openworld.schemas.config import FailureConfig
from openworld.schemas.outcome import Outcome, Reject
from openworld.schemas.records import Preview
from openworld.schemas.work import Input

Ticketed: TypeAlias = dict[int, Outcome]
Ordered: TypeAlias = list[Input | Preview | Ruling]  # as the join let them go
ForContext: TypeAlias = tuple[str, Ticketed | Ordered]


class Split(NamedTuple):
    to_contexts: list[ForContext]
    to_join: list[Arrival]


def split(batch: Iterable[Arrival], tickets: Iterator[int], failure: FailureConfig) -> Split:
    """Take the whole outcomes out of a batch, and leave a stub in the place of each."""
    outcomes, rest = defaultdict[str, Ticketed](dict), list(batch)
    for place, record in enumerate(rest):
        if isinstance(record, Outcome):
            ticket = next(tickets)
            outcome = outcomes[record.context_hash][ticket] = as_configured(record, failure)
            rest[place] = stub_of(outcome, ticket, failure)
    return Split(list(outcomes.items()), rest)


def by_context(joined: Iterable[Joined]) -> list[ForContext | Reject]:
    ordered, rejects = defaultdict[str, Ordered](list), []
    for item in joined:
        if isinstance(item, Reject):
            rejects.append(item)
        else:
            ordered[item.context_hash].append(item)
    return [*ordered.items(), *rejects]


class Merger:
    """Pairs one context's outcomes with their rulings, in the join's order. Either may arrive first.

    It has no snapshot: an outcome and its ruling belong to one epoch, so nothing is left at the end of it.
    """

    __slots__ = ("_ordered", "_outcomes")

    def __init__(self) -> None:
        self._outcomes: Ticketed = {}
        self._ordered: Ordered = []

    def __bool__(self) -> bool:
        return bool(self._outcomes or self._ordered)

    def take(self, arrivals: Iterable[Ticketed | Ordered]) -> list[Input | Preview | Reject]:
        """Return the items up to the first ruling whose outcome has not come."""
        for arrival in arrivals:
            if isinstance(arrival, dict):
                self._outcomes |= arrival
            else:
                self._ordered += arrival
        due: list[Input | Preview | Reject] = []
        taken = 0
        for item in self._ordered:
            if not isinstance(item, Ruling):
                due.append(item)
            elif outcome := self._outcomes.pop(item.ticket, None):
                due += ruled(outcome, item)
            else:
                break
            taken += 1
        del self._ordered[:taken]
        if not self._outcomes:
            self._outcomes = {}  # an emptied dict keeps its largest size
        return due

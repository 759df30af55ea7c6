"""The one rule for which gap holds an outcome, where several select it."""

from collections.abc import Mapping, Sequence

import numpy as np

from openworld.operators.behaviors.measures import Measures, meets
from openworld.operators.facts.fact import Fact
from openworld.operators.search.rule import Rule, Topic
from openworld.operators.window.window import NO_PART, Rows, Window
from openworld.schemas.gap import Kind
from openworld.schemas.signals import VerdictSource
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix


def rank(*, proven: bool, source: VerdictSource) -> int:
    """Given verdicts go before inferred ones, and either before a rule that is not proven."""
    return proven * (1 + (source is VerdictSource.GIVEN))


class Topics:
    """Of the balls that hold a request, the one of highest rank wins, and then the nearest."""

    def __init__(self, topics: Mapping[int, tuple[Topic, int]]) -> None:
        sizes = [len(topic.radii) for topic, _ in topics.values()]
        self._balls = Topic.union([topic for topic, _ in topics.values()]) if topics else None
        self._keys = np.repeat([NO_PART, *topics], [1, *sizes])
        self._bonus = np.repeat([2.0 * (1 + level) for _, level in topics.values()], sizes)

    def of(self, points: Matrix) -> Rows:
        if self._balls is None or not len(points):
            return np.full(len(points), NO_PART)
        alike = points @ self._balls.centres.T
        if not (inside := alike >= self._balls.radii).any():
            return np.full(len(points), NO_PART)
        return np.asarray(
            self._keys[(((alike + self._bonus) * inside).argmax(axis=1) + 1) * inside.any(axis=1)]
        )


class Placer:
    """After rank, a resolved gap gives way to others, then an outage, and then the lower rate.

    A tool's argument says more than the error that it leads to, so it goes first whatever its rate.
    """

    def __init__(self, rules: Mapping[int, tuple[Rule, VerdictSource]], resolved: Sequence[int] = ()) -> None:
        self._rules = {key: rule for key, (rule, _) in rules.items()}
        ranks = {key: rank(proven=rule.proven, source=source) for key, (rule, source) in rules.items()}
        self.topics = Topics(
            {key: (rule.topic, ranks[key]) for key, rule in self._rules.items() if rule.topic}
        )
        self._precedence = {
            key: (
                ranks[key],
                key not in resolved,
                rule.kind is not Kind.OUTAGE,
                rule.names_an_argument,
                rule.rate,
                -key,
            )
            for key, rule in self._rules.items()
        }
        self._by_fact: dict[Fact | None, list[int]] = {}
        self._behaviors = {key: rule for key, rule in self._rules.items() if rule.conditions}
        for key, rule in self._rules.items():
            if not (rule.topic or rule.conditions):
                self._by_fact.setdefault(rule.facts[0] if rule.facts else None, []).append(key)

    def matching(self, topic: int, facts: Sequence[Fact]) -> list[int]:
        """Return the rules that an outcome fits, whenever it came, other than behaviours."""
        keys = [] if topic == NO_PART else [topic]
        for fact in (None, *facts) if self._by_fact else ():
            keys += (
                key for key in self._by_fact.get(fact, ()) if all(f in facts for f in self._rules[key].facts)
            )
        return keys

    def behaviors(self, window: Window, row: int, measures: Measures) -> list[int]:
        return [
            key
            for key, rule in self._behaviors.items()
            if meets(measures, rule.conditions)
            and all(fact in window.state.members[row].facts for fact in rule.facts)
            and (rule.within is None or rule.within.holds(window.point[row : row + 1])[0])
        ]

    def holders(self, window: Window, rows: Rows, topics: Rows) -> list[int]:
        matching = [
            self.matching(t, m.facts) for t, m in zip(topics.tolist(), window.members(rows), strict=True)
        ]
        for key, rule in self._behaviors.items():
            for at in np.flatnonzero(rule.matches(window)[rows]).tolist():
                matching[at].append(key)
        return list(map(self.holder, matching, window.time[rows].tolist()))

    def holder(self, matching: Sequence[int], time: Seconds) -> int:
        covering = (key for key in matching if self._rules[key].covers(time))
        return max(covering, key=self._precedence.__getitem__, default=NO_PART)

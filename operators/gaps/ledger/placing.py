"""The one rule for which gap holds an outcome, where several select it."""

from collections.abc import Mapping, Sequence

import numpy as np

from openworld.operators.behaviors.measures import Measures
from openworld.operators.facts.fact import Fact
from openworld.operators.search.rule import Rule, Topic
from openworld.operators.window.window import NO_PART, Rows, Window
from openworld.schemas.gap import Kind
from openworld.schemas.signals import VerdictSource
from openworld.schemas.vector import Matrix, Vector


def rank(*, proven: bool, source: VerdictSource) -> int:
    """Given verdicts go before inferred ones, and either before a rule that is not proven."""
    return proven * (1 + (source is VerdictSource.GIVEN))


class Topics:
    """Of the balls that hold a request, the one of highest rank wins, and then the nearest."""

    def __init__(self, topics: Mapping[int, tuple[Topic, int]]) -> None:
        sizes = [len(topic.radii) for topic, _ in topics.values()]
        self._balls = Topic.union([topic for topic, _ in topics.values()]) if topics else None
        self._keys = np.repeat(list(topics), sizes)
        self._bonus = np.repeat([2.0 * (1 + level) for _, level in topics.values()], sizes)

    def of(self, points: Matrix) -> Rows:
        if self._balls is None or not len(points):
            return np.full(len(points), NO_PART)
        alike = (self._balls.centres @ points.T).T  # which BLAS does faster this way round
        inside = alike >= self._balls.radii
        best = ((alike + self._bonus) * inside).argmax(axis=1)
        return np.where(inside.any(axis=1), self._keys[best], NO_PART)

    def of_one(self, point: Vector) -> int:
        if self._balls is None or not np.count_nonzero(self._balls.centres.dot(point) >= self._balls.radii):
            return NO_PART  # as most are, and this tells it sooner
        return int(self.of(point[None])[0])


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
        self._others = {key: rule for key, rule in self._rules.items() if not rule.topic}
        self._by_fact: dict[Fact | None, list[int]] = {}
        for key, rule in self._others.items():
            self._by_fact.setdefault(rule.facts[0] if rule.facts else None, []).append(key)

    def place_new(self, window: Window, row: int, measures: Measures) -> list[int]:
        """Place one row. Return the rules that it fits, whenever it came."""
        point, keys = window.point[row], list[int]()
        if topic := self.topics.of_one(point):
            keys.append(topic)
            window.topic[row] = topic
        facts = window.state.members[row].facts
        for fact in (None, *facts) if self._others else ():
            keys += (k for k in self._by_fact.get(fact, ()) if self._rules[k].fits(facts, measures, point))
        if keys:
            covering = (key for key in keys if self._rules[key].covers(window.time.item(row)))
            window.part[row] = max(covering, key=self._precedence.__getitem__, default=NO_PART)
        return keys

    def holders(self, window: Window, rows: Rows, topics: Rows) -> Rows:
        """Return the rule that holds each of these rows, whose topics are given."""
        holders, times = np.full(len(rows), NO_PART), window.time[rows]
        for key in sorted({*topics.tolist(), *self._others} - {NO_PART}, key=self._precedence.__getitem__):
            rule = self._rules[key]
            holders[(topics == key if rule.topic else rule.matches(window)[rows]) & rule.covers(times)] = key
        return holders

"""A rule selects outcomes. It is all that detection knows of a gap."""

from collections.abc import Sequence
from math import inf
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from openworld.operators.behaviors.measures import Measures, meets
from openworld.operators.behaviors.words import doing
from openworld.operators.facts.fact import Fact
from openworld.operators.window.window import Mask, Window
from openworld.schemas.behavior import ARGUMENTS, Condition
from openworld.schemas.gap import CauseKind, Kind
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector

Terms: TypeAlias = frozenset[object]


class Topic(Struct, frozen=True, forbid_unknown_fields=True):
    """A region of meaning, made of balls. A radius is the least likeness to its centre."""

    centres: np.ndarray
    radii: np.ndarray

    @classmethod
    def ball(cls, centre: Vector, radius: float) -> "Topic":
        return cls(np.array([centre]), np.array([radius], np.float32))

    @classmethod
    def nowhere(cls, length: int) -> "Topic":
        """Return one that holds no request: no likeness reaches its radius."""
        return cls.ball(np.zeros(length, np.float32), 2.0)

    @classmethod
    def union(cls, topics: Sequence["Topic"]) -> "Topic":
        return cls(np.concatenate([t.centres for t in topics]), np.concatenate([t.radii for t in topics]))

    def holds(self, points: Matrix) -> Mask:
        return np.asarray((self.centres @ points.T >= self.radii[:, None]).any(axis=0))


class Rule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The runs with a topic, a fact or a behaviour, from an onset on. With none, all runs: an outage."""

    topic: Topic | None = None
    facts: tuple[Fact, ...] = ()
    conditions: tuple[Condition, ...] = ()
    within: Topic | None = None  # where a behaviour does harm, if not everywhere
    since: Seconds | None = None
    until: Seconds | None = None  # the end of an outage

    proven: bool = False
    unscored: bool = False  # it is about new requests that nobody scores, and not about failures
    rate: float = 0.0  # of failure, when it was found. Where rules overlap, the higher rate takes the outcome
    selection_bias: float = 0.0  # the part of that rate which comes from its having been picked as a bad spot

    @property
    def kind(self) -> Kind:
        if self.topic:
            return Kind.TOPIC
        if self.conditions:
            return Kind.BEHAVIOR
        if not self.facts:
            return Kind.OUTAGE
        return {CauseKind.ERROR: Kind.ERROR, CauseKind.TOOL: Kind.TOOL}.get(self.facts[0][0], Kind.ATTRIBUTE)

    @property
    def subject(self) -> str | None:
        if self.conditions:
            settings = (
                value if kind is CauseKind.ATTRIBUTE else f"{kind} {value}" for kind, value in self.facts
            )
            return ", with ".join([doing(self.conditions), *settings])
        if not self.facts:
            return None
        kind, value = self.facts[0]
        return value if kind.value == self.kind.value else f"{kind}={value}"

    @property
    def terms(self) -> Terms:
        """What makes two rules that are no topics the same, whatever their onsets and cuts."""
        return frozenset((*self.facts, *((each.measure, each.negated) for each in self.conditions)))

    @property
    def is_about_requests(self) -> bool:
        """Whether the request alone says if a run will fall in it."""
        return not (self.facts or self.conditions)

    @property
    def is_a_release(self) -> bool:
        return self.kind is Kind.ATTRIBUTE and self.facts[0][0] is CauseKind.RELEASE

    @property
    def is_ongoing_outage(self) -> bool:
        return self.kind is Kind.OUTAGE and self.until is None

    @property
    def names_an_argument(self) -> bool:
        return any(each.trait in ARGUMENTS for each in self.conditions)

    @property
    def region(self) -> Topic | None:
        return self.topic or self.within

    def moved_to(self, region: Topic) -> "Rule":
        return replace(self, topic=region) if self.topic else replace(self, within=region)

    def matches(self, window: Window) -> Mask:
        """Return the rows that it would select if it had no onset."""
        if self.topic:
            return self.topic.holds(window.point)
        matching = window.has(*self.facts) & window.behaviors.meeting(*self.conditions)
        if self.within:
            matching[matching] = self.within.holds(window.point[matching])
        return matching

    def fits(self, facts: Sequence[Fact], measures: Measures, point: Vector) -> bool:
        """As `matches`, for one run."""
        has_terms = all(fact in facts for fact in self.facts) and meets(measures, self.conditions)
        return has_terms and (self.region is None or bool(self.region.holds(point[None])[0]))

    def covers(self, time: Any) -> Any:
        """Take a time or an array of them."""
        began = time >= (-inf if self.since is None else self.since)
        return began if self.until is None else began & (time <= self.until)

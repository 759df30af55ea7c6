"""A scope says which outcomes a gap is about. `Placer` is the one rule that places a request among them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from openworld.operators.common.member import Trait
from openworld.operators.history.outcomes import NO_SCOPE
from openworld.schemas.vector import Matrix, Vector


class Scope(Struct, kw_only=True):
    """A ball of like requests, the runs with one trait or, with neither, all runs: an outage.

    The scopes of one gap are a group. A scope is only watched until it is proven.
    """

    group: int
    centre: np.ndarray | None = None
    radius: float = 0.0  # the least likeness to the centre
    anchor: np.ndarray | None = None  # the centre in the model's own space, which outlasts a new likeness
    trait: Trait | None = None
    onset: int = 0  # in order of arrival. Earlier outcomes are not its own
    end: int | None = None  # of an outage that is over

    proven_at: int | None = None  # in order of arrival
    rate: float = 0.0  # of failure, when it was last fitted
    score: float = 0.0  # nats, likewise
    luck: float = 0.0  # the part of that rate which is not expected to last
    due: int = 1  # failures until it is fitted again
    settled: bool = False  # it stays in its group: a person has ruled, or its onset has left the window
    pinned: bool = False  # a person drew its group's border, so it is not fitted again either

    @property
    def proven(self) -> bool:
        return self.proven_at is not None

    @property
    def is_ball(self) -> bool:
        return self.centre is not None

    @property
    def is_outage(self) -> bool:
        return self.centre is None and self.trait is None


class Placed(NamedTuple):
    scope: np.ndarray
    nearest: np.ndarray  # the proven ball with the nearest centre
    nearness: np.ndarray


class Placer:
    """Of the balls that hold a request, the nearest wins. A trait that fails more often wins over that.

    An outage takes what no other proven scope does, and a watched ball takes what is left.
    """

    def __init__(self, scopes: Mapping[int, Scope], chance: float = 0.0) -> None:
        self._scopes = scopes
        self._chance = chance
        balls = {key: scope for key, scope in scopes.items() if scope.is_ball}
        self._keys = np.array(list(balls), np.int64)
        self._centres = np.array([ball.centre for ball in balls.values()])
        self._radii = np.array([ball.radius for ball in balls.values()])
        self._onsets = np.array([ball.onset for ball in balls.values()])
        self._proven = np.array([ball.proven for ball in balls.values()])
        self._floors = np.where(self._proven, np.minimum(self._radii, chance), self._radii)
        self._traits = {scope.trait: key for key, scope in scopes.items() if scope.trait}
        self._outages = [key for key, scope in scopes.items() if scope.is_outage]
        # The traits that have a scope, and None during an outage.
        self.faults = {scope.trait for scope in scopes.values() if scope.end is None and not scope.is_ball}

    def place(self, points: Matrix, traits: Sequence[Sequence[Trait]], orders: np.ndarray) -> Placed:
        placed = self._among_balls(points, orders)
        if self._traits or self._outages:
            rows = zip(placed.scope.tolist(), traits, orders.tolist(), strict=True)
            placed.scope[:] = [self._among_all(*row) for row in rows]
        return placed

    def place_one(self, point: Vector, traits: Sequence[Trait], order: int) -> tuple[int, int, float]:
        """Return what `place` does for one row. Few balls are near it, so only those are gone through."""
        inside, nearest, nearness = (False, 0.0, NO_SCOPE), NO_SCOPE, 0.0
        if len(self._keys):
            likeness = self._centres @ point
            for at in (likeness >= self._floors).nonzero()[0].tolist():
                key, alike = int(self._keys[at]), float(likeness[at])
                if order < (ball := self._scopes[key]).onset:
                    continue
                if alike >= ball.radius and (ball.proven, alike) > inside[:2]:
                    inside = ball.proven, alike, key
                if ball.proven and alike >= self._chance and alike > nearness:
                    nearest, nearness = key, alike
        return self._among_all(inside[2], traits, order), nearest, nearness

    def _among_balls(self, points: Matrix, orders: np.ndarray) -> Placed:
        if not len(self._keys) or not len(points):
            return Placed(*(np.zeros(len(points), kind) for kind in (np.int64, np.int64, np.float32)))
        alike = (points @ self._centres.T) * (orders[:, None] >= self._onsets)
        inside = (alike + 2 * self._proven) * (alike >= self._radii)
        near = alike * (self._proven & (alike >= self._chance))
        nearness = near.max(axis=1)
        return Placed(
            self._keys[inside.argmax(axis=1)] * (inside.max(axis=1) > 0),
            self._keys[near.argmax(axis=1)] * (nearness > 0),
            nearness,
        )

    def _among_all(self, ball: int, traits: Sequence[Trait], order: int) -> int:
        scopes = self._scopes
        keys = [key for trait in traits if (key := self._traits.get(trait)) and scopes[key].onset <= order]
        if ball != NO_SCOPE and scopes[ball].proven:
            keys.append(ball)
        if keys:
            return max(keys, key=lambda key: scopes[key].rate)
        during = (key for key in self._outages if scopes[key].onset <= order < (scopes[key].end or order + 1))
        return next(during, ball)

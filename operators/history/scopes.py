"""A scope says which outcomes a gap is about. `Placer` is the one rule that places a request among them."""

from collections.abc import Mapping, Sequence
from copy import copy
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
        self._onsets = np.array([ball.onset for ball in balls.values()], np.int64)
        self._proven = np.array([ball.proven for ball in balls.values()], bool)
        self._set_floors()
        self._set_faults({key: scope for key, scope in scopes.items() if not scope.is_ball})

    def follow(self, key: int) -> bool:
        """Follow a ball that has come, changed or gone. Return False if it takes a new placer."""
        ball, at = self._scopes.get(key), self._keys == key
        if len(self._keys) < 2 or key in self._faults or (ball and not ball.is_ball):
            return False
        columns = [self._keys, self._centres, self._radii, self._onsets, self._proven]
        if ball is None:
            columns = [column[~at] for column in columns]
        else:
            values = zip(columns, (key, ball.centre, ball.radius, ball.onset, ball.proven), strict=True)
            if at.any():
                for column, value in values:
                    column[at] = value
            else:
                columns = [np.concatenate([column, np.array([value])]) for column, value in values]
        self._keys, self._centres, self._radii, self._onsets, self._proven = columns
        self._set_floors()
        return True

    def among_proven(self, *, without: int) -> "Placer":
        """Return a placer that knows only the other proven scopes."""
        other = copy(self)
        other._floors = np.where(self._proven & (self._keys != without), self._floors, np.inf)
        other._set_faults({key: s for key, s in self._faults.items() if s.proven and key != without})
        return other

    def proven_near(self, centres: Matrix, least: float) -> list[int]:
        """Return the proven balls whose centre is at least this alike to one of these."""
        keys: list[int] = self._keys[
            self._proven & ((self._centres @ centres.T).max(axis=1) >= least)
        ].tolist()
        return keys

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

    def _set_floors(self) -> None:
        """Below its floor of likeness, a ball neither holds a request nor is the nearest to it."""
        self._floors = np.where(self._proven, np.minimum(self._radii, self._chance), self._radii)

    def _set_faults(self, faults: dict[int, Scope]) -> None:
        self._faults = faults
        self._traits = {scope.trait: key for key, scope in faults.items() if scope.trait}
        self._outages = [key for key, scope in faults.items() if scope.is_outage]
        # The traits that have a scope, and None during an outage.
        self.faults = {scope.trait for scope in faults.values() if scope.end is None}

    def _among_balls(self, points: Matrix, orders: np.ndarray) -> Placed:
        placed = Placed(*(np.zeros(len(points), kind) for kind in (np.int64, np.int64, np.float32)))
        if not len(self._keys) or not len(points):
            return placed
        likeness = points @ self._centres.T
        rows, balls = np.divmod(np.flatnonzero(likeness >= self._floors), len(self._keys))
        alike, proven, begun = likeness[rows, balls], self._proven[balls], orders[rows] >= self._onsets[balls]
        inside = _best_of_each(rows, (alike + 2 * proven) * (begun & (alike >= self._radii[balls])))
        near = _best_of_each(rows, alike * (begun & proven & (alike >= self._chance)))
        placed.scope[rows[inside]] = self._keys[balls[inside]]
        placed.nearest[rows[near]], placed.nearness[rows[near]] = self._keys[balls[near]], alike[near]
        return placed

    def _among_all(self, ball: int, traits: Sequence[Trait], order: int) -> int:
        scopes = self._scopes
        keys = [key for trait in traits if (key := self._traits.get(trait)) and scopes[key].onset <= order]
        if ball != NO_SCOPE and scopes[ball].proven:
            keys.append(ball)
        if keys:
            return max(keys, key=lambda key: scopes[key].rate)
        during = (key for key in self._outages if scopes[key].onset <= order < (scopes[key].end or order + 1))
        return next(during, ball)


def _best_of_each(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the place of each row's highest value, if that is above 0. Of equals, the first wins."""
    ranked = np.lexsort((-values, rows))
    is_first = np.ones(len(rows), bool)
    is_first[1:] = rows[1:] != rows[:-1]  # they are sorted already
    return np.asarray(ranked[is_first & (values[ranked] > 0)])

"""The window's scored outcomes, one row each in order of arrival, in bounded memory.

When the rows run out, whichever are more numerous, successes or failures, are thinned to an even sample.
Rare failures in busy traffic are therefore all kept. Each row records the sampling of its time.
"""

from collections.abc import Iterable
from functools import partial
from math import ceil
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct, field
from msgspec.structs import astuple
from numpy.typing import NDArray

from openworld.operators.common.batched import Batched
from openworld.operators.common.likeness import Likeness
from openworld.operators.common.member import Member, Trait
from openworld.operators.common.seen import digest
from openworld.operators.common.sessions import MIN_SESSIONS
from openworld.schemas.config import Config
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector

Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

NO_SCOPE = NO_GROUP = 0
CHANCE = 4.0  # over the root of the vector length: the likeness that unrelated requests do not reach
_MAX_REFIT_INTERVAL = 4_096  # outcomes. A fit of the likeness projects every row again
_KEPT_CENTRES = 16  # whose likeness to every row is kept, at 4 bytes a row
_BLOCK = 64  # rows projected at once, which then stay in the cache


def _column(dtype: type) -> np.ndarray:
    return field(default_factory=partial(np.zeros, 0, dtype))


class Columns(Struct):
    vector: np.ndarray = _column(np.float16)
    order: np.ndarray = _column(np.int64)  # among all scored outcomes, kept or not
    time: np.ndarray = _column(np.float64)
    session: np.ndarray = _column(np.int64)
    failed: np.ndarray = _column(np.bool_)
    retry: np.ndarray = _column(np.bool_)  # a failure that only repeats its session's. It is no evidence
    failures_one_in: np.ndarray = _column(np.int32)
    successes_one_in: np.ndarray = _column(np.int32)
    scope: np.ndarray = _column(np.int64)  # that holds it
    locked: np.ndarray = _column(np.bool_)  # it stays in that scope
    nearest: np.ndarray = _column(np.int64)  # the proven ball with the nearest centre, inside it or not
    nearness: np.ndarray = _column(np.float32)
    reported: np.ndarray = _column(np.int64)  # the group that the gaps last heard it was in


_IN_ORDER = itemgetter(*Columns.__struct_fields__)


class LeftOut(Struct, array_like=True):
    """An outcome that is not in the sample. It is held for a while, in case a later score revises it."""

    member: Member
    vector: np.ndarray
    group: int


class HistoryState(Struct):
    count: int = 0  # of all scored outcomes so far
    members: list[Member] = field(default_factory=list)
    columns: Columns = field(default_factory=Columns)
    failures_one_in: int = 1
    successes_one_in: int = 1
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # by outcome id, oldest first
    likeness: Likeness = field(default_factory=Likeness)
    refit_at: int = 0  # the count at which the likeness is fitted again
    start: Seconds = 0.0  # of the window, when rows last expired


def session_say(enough: int) -> int:
    """How many like failures of one session count as evidence, where `enough` confirm a gap."""
    return ceil(enough / MIN_SESSIONS)


class History:
    def __init__(self, state: HistoryState, config: Config) -> None:
        self.state = state
        self.columns = state.columns
        self.likeness = state.likeness
        self.points: Matrix = state.likeness.project(self.vectors(slice(None)))
        self.point_of: Batched[Vector] = Batched(state.likeness.project)
        self._traits = _digests(state.members)
        self._buffers: list[np.ndarray] = []  # the columns, points and traits are views of their first rows
        self._alike: dict[bytes, Vector] = {}  # by centre, the least recently used first
        self._capacity = config.limits.recent_outcomes
        self._say = session_say(config.response.surface_threshold)

    def __len__(self) -> int:
        return len(self.state.members)

    @property
    def chance(self) -> float:
        return float(min(CHANCE / self.points.shape[-1] ** 0.5, 0.6))

    @property
    def span(self) -> range:
        """The places in the order of arrival that the rows cover."""
        return range(int(self.columns.order[0]) if len(self) else self.state.count, self.state.count)

    def weights(self, rows: Rows | slice = slice(None)) -> np.ndarray:
        """Return how many outcomes each row stands for."""
        c = self.columns
        return np.where(c.failed[rows], c.failures_one_in[rows], c.successes_one_in[rows])

    def vectors(self, rows: int | Rows | Mask | slice) -> Matrix:
        return np.asarray(self.columns.vector[rows], dtype=np.float32)

    def likeness_to(self, centre: Vector) -> Vector:
        """Return every row's likeness to a centre. A search comes back to its centres, so a few are kept."""
        key = centre.tobytes()
        known = self._alike.pop(key, np.zeros(0, np.float32))
        alike = self._alike[key] = np.concatenate([known, self.points[len(known) :] @ centre])
        if len(self._alike) > _KEPT_CENTRES:
            del self._alike[next(iter(self._alike))]
        return alike.copy()

    def members(self, rows: Rows) -> list[Member]:
        return [self.state.members[row] for row in rows.tolist()]

    def failures(self, rows: Rows) -> Rows:
        """Return the failures that are evidence."""
        counted: Mask = self.columns.failed[rows] & ~self.columns.retry[rows]
        return rows[counted]

    def rows_with(self, trait: Trait) -> Rows:
        return np.asarray(np.flatnonzero(self._traits.ravel() == _digest(trait)) // self._traits.shape[1])

    def row_of(self, outcome_id: str) -> int | None:
        """Search from the newest, since a score mostly follows its outcome closely."""
        members = self.state.members
        return next((n for n in reversed(range(len(members))) if members[n].outcome_id == outcome_id), None)

    def add(self, member: Member, vector: Vector, point: Vector, group: int, **placed: Any) -> int | None:
        """Return the outcome's row, or None if the sample leaves it out. `placed` are its other columns."""
        state = self.state
        order, state.count = state.count, state.count + 1
        if not _is_sampled(order, state.failures_one_in if member.failed else state.successes_one_in):
            self._leave_out(LeftOut(member, vector.astype(np.float16), group))
            return None
        row = placed | {
            "vector": vector,
            "order": order,
            "time": member.time,
            "session": member.session,
            "failed": member.failed,
            "retry": bool(member.failed) and self._is_retry(member, point),
            "failures_one_in": state.failures_one_in,
            "successes_one_in": state.successes_one_in,
            "locked": False,
            "reported": group,
        }
        size = len(self)
        if not size:
            self.columns.vector = np.zeros((0, len(vector)), np.float16)
            self.points, self._buffers = np.zeros((0, len(point)), np.float32), []
        if (missing := len(member.traits) - self._traits.shape[1]) > 0:
            self._traits, self._buffers = np.pad(self._traits, ((0, 0), (0, missing))), []
        if not self._buffers or len(self._buffers[0]) == size:
            self._keep(np.arange(size))
        values = (*_IN_ORDER(row), point, _padded(member, self._traits.shape[1]))
        for buffer, value in zip(self._buffers, values, strict=True):
            buffer[size] = value
        state.members.append(member)
        self._show(size + 1)
        return size

    def expire(self, start: Seconds) -> Rows:
        """Drop what is older than the window. Return the scopes that lost a failure."""
        state, c = self.state, self.columns
        if start == state.start:
            return np.zeros(0, np.intp)
        state.start, old = start, c.time < start
        scopes = c.scope[old & c.failed]
        self.remove(old)
        state.left_out = {id_: each for id_, each in state.left_out.items() if each.member.time >= start}
        if 3 * len(self) < self._capacity:  # the traffic has fallen, so more of it can be kept
            state.failures_one_in = max(1, state.failures_one_in * 3 // 4)
            state.successes_one_in = max(1, state.successes_one_in * 3 // 4)
        return np.asarray(scopes)

    def make_room(self) -> None:
        state, c = self.state, self.columns
        while len(self) >= self._capacity:
            failures = 2 * np.count_nonzero(c.failed) > len(self)
            name = "failures_one_in" if failures else "successes_one_in"
            one_in = ceil(getattr(state, name) * 5 / 4)
            setattr(state, name, one_in)
            np.maximum(getattr(c, name), one_in, out=getattr(c, name))
            thinned = (c.failed == failures) & ~_is_sampled(c.order, one_in)
            for row in np.flatnonzero(thinned & (2 * (state.count - c.order) <= self._capacity)).tolist():
                self._leave_out(LeftOut(state.members[row], c.vector[row].copy(), int(c.reported[row])))
            self.remove(thinned)

    def remove(self, gone: Mask) -> None:
        if not gone.any():
            return
        kept = np.flatnonzero(~gone)
        self.state.members = self.members(kept)
        self._keep(kept)
        self._alike.clear()

    def refit_likeness(self) -> bool:
        """Return whether it was due. It is fitted to the successes, so failures never erase themselves."""
        state = self.state
        if state.count < state.refit_at:
            return False
        state.refit_at = state.count + min(1 + state.count // 2, _MAX_REFIT_INTERVAL)
        successes = self.vectors(~self.columns.failed)
        if len(successes) or self.likeness.background is None:
            self.likeness.fit(successes)
        else:
            self.likeness.fit(self.likeness.background[None])
        self.point_of.reset()
        self._alike.clear()
        for start in range(0, len(self), _BLOCK):
            rows = slice(start, start + _BLOCK)
            self.points[rows] = self.likeness.project(self.vectors(rows))
        return True

    def _keep(self, rows: Rows) -> None:
        """Move these rows to new buffers, with room to spare."""
        self._buffers = []
        for column in (*astuple(self.columns), self.points, self._traits):
            self._buffers.append(np.empty((len(rows) * 5 // 4 + 4, *column.shape[1:]), column.dtype))
            column.take(rows, axis=0, out=self._buffers[-1][: len(rows)], mode="clip")  # "raise" copies twice
        self._show(len(rows))

    def _show(self, size: int) -> None:
        *columns, self.points, self._traits = [buffer[:size] for buffer in self._buffers]
        for name, column in zip(Columns.__struct_fields__, columns, strict=True):
            setattr(self.columns, name, column)

    def _leave_out(self, outcome: LeftOut) -> None:
        left_out = self.state.left_out
        left_out[outcome.member.outcome_id] = outcome
        while 2 * len(left_out) > self._capacity:
            del left_out[next(iter(left_out))]

    def _is_retry(self, member: Member, point: Vector) -> bool:
        earlier = self.failures(np.flatnonzero(self.columns.session == member.session))
        return len(earlier) >= self._say and bool(
            np.count_nonzero(self.points[earlier] @ point >= self.chance) >= self._say
        )


def _is_sampled(order: Any, one_in: int) -> Any:
    """Fibonacci hashing spreads the sample evenly, and a thinner sample is a part of a thicker one."""
    return order % 2**32 * 1_640_531_527 % 2**32 * one_in < 2**32


def _digest(trait: Trait) -> int:
    return digest("=".join(trait))


def _padded(member: Member, width: int) -> list[int]:
    return [*map(_digest, member.traits), *[0] * (width - len(member.traits))]


def _digests(members: Iterable[Member]) -> np.ndarray:
    width = max([1, *(len(member.traits) for member in members)])
    return np.array([_padded(member, width) for member in members], np.int64).reshape(-1, width)

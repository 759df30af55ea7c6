"""A context's latest scored outcomes, in columns, and where each belongs."""

from functools import partial
from itertools import chain
from typing import TypeAlias

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from openworld.operators.common.member import Member
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector

Rows: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

NO_TOPIC = NO_SPOT = 0
UNEXPLAINED = -1.0  # the fit of an outcome that no proven spot holds
BEYOND_REACH = 2.0  # a fit better than any spot's, so that none takes the outcome
_ANNEX = 4  # the ring's capacity over the annex's

_COLUMNS = (
    "vectors",
    "order",
    "arrived",
    "session",
    "failures",
    "successes",
    "spot",
    "fit",
    "topic",
    "reported",
)


def _column(dtype: type) -> np.ndarray:
    return field(default_factory=partial(np.zeros, 0, dtype))


class Recent(Struct):
    """A ring that grows to its capacity. A row that is empty is neither a failure nor a success.

    Behind it lies a smaller ring, the annex, where a young topic's failures may stay for a second lap.
    """

    capacity: int = 0
    oldest: int = 0  # in order of arrival
    count: int = 0  # of all that ever arrived
    spared: int = 0  # failures that ever entered the annex
    dropped: int = 0  # and that have left it
    members: list[Member | None] = field(default_factory=list)
    vectors: np.ndarray = _column(np.float16)
    order: np.ndarray = _column(np.int64)
    arrived: np.ndarray = _column(np.float64)  # by the context's clock
    session: np.ndarray = _column(np.int64)
    failures: np.ndarray = _column(np.bool_)  # those that are evidence: not a session's retries
    successes: np.ndarray = _column(np.bool_)
    spot: np.ndarray = _column(np.int64)
    fit: np.ndarray = _column(np.float32)  # similarity to the centre of its proven spot
    topic: np.ndarray = _column(np.int64)
    reported: np.ndarray = _column(np.int64)  # the topic that the gaps last heard of

    @property
    def span(self) -> range:
        """The places, in order of arrival, from the first outcome that is held to the last."""
        first = self.order[self._in_annex(self.dropped)] if self.spared > self.dropped else self.oldest
        return range(first, self.count)

    @property
    def now(self) -> Seconds:
        return float(self.arrived[(self.count - 1) % self.capacity])

    def add(self, member: Member, vector: Vector, now: Seconds, *, retry: bool) -> int:
        """The caller first makes room with `expired`."""
        row = self.count % self.capacity
        if row == len(self.order):
            self._grow(len(vector))
        self.members[row], self.vectors[row] = member, vector
        self.order[row], self.arrived[row], self.session[row] = self.count, now, member.session
        self.failures[row], self.successes[row] = member.failed and not retry, not member.failed
        self.count += 1
        return row

    def expired(self, start: Seconds) -> int | None:
        """Give up a ring's oldest row, if the ring is full or that row arrived before the window's start."""
        if held := self.spared - self.dropped:
            row = self._in_annex(self.dropped)
            lapped = self.order[row] < self.oldest - self.capacity
            if lapped or held == self.capacity // _ANNEX or self.arrived[row] < start:
                self.dropped += 1
                return row
        row, held = self.oldest % self.capacity, self.count - self.oldest
        if held == self.capacity or (held and self.arrived[row] < start):
            self.oldest += 1
            return row
        return None

    def spare(self, row: int, start: Seconds) -> int | None:
        """Copy an expired row to the annex and return its place there, unless it has had its time."""
        if row >= self.capacity or self.arrived[row] < start:
            return None
        new, self.spared = self._in_annex(self.spared), self.spared + 1
        if new == len(self.order):
            self._grow(self.vectors.shape[1])
        for column in (self.members, *(getattr(self, name) for name in _COLUMNS)):
            column[new] = column[row]
        return new

    def clear(self, row: int) -> None:
        self.members[row], self.vectors[row] = None, 0
        self.failures[row] = self.successes[row] = False
        self.reported[row] = NO_TOPIC
        self.assign(row, NO_SPOT, NO_TOPIC, UNEXPLAINED)

    def assign(self, rows: int | Rows | Mask, spot: int, topic: int, fit: float | Vector) -> None:
        self.spot[rows], self.topic[rows], self.fit[rows] = spot, topic, fit

    def release(self, spot: int) -> None:
        self.assign(self.spot == spot, NO_SPOT, NO_TOPIC, UNEXPLAINED)

    def latest(self, count: int) -> Rows:
        return np.arange(max(self.oldest, self.count - count), self.count) % self.capacity

    def failures_in(self, spot: int) -> Rows:
        return np.flatnonzero((self.spot == spot) & self.failures)

    def wide(self, rows: int | Rows | Mask | slice) -> Matrix:
        return np.asarray(self.vectors[rows], dtype=np.float32)

    def row_of(self, outcome_id: str) -> int | None:
        """Search from the newest, since a score mostly follows its outcome closely."""
        ring = (order % self.capacity for order in reversed(range(self.oldest, self.count)))
        rows = chain(ring, map(self._in_annex, range(self.dropped, self.spared)))
        return next((r for r in rows if (held := self.members[r]) and held.outcome_id == outcome_id), None)

    def members_at(self, rows: Rows) -> list[Member]:
        return [member for row in rows.tolist() if (member := self.members[row])]

    def sample_outside(self, topic: int, most: int) -> list[Member]:
        """Return an even sample of the outcomes in other topics or in none."""
        outside = (self.topic != topic) | (topic == NO_TOPIC)
        rows = np.flatnonzero((self.failures | self.successes) & outside)
        return self.members_at(rows[:: 1 + len(rows) // most])

    def _in_annex(self, number: int) -> int:
        return self.capacity + number % (self.capacity // _ANNEX)

    def _grow(self, length: int) -> None:
        size = len(self.order)
        start, stop = (0, self.capacity) if size < self.capacity else (self.capacity, self._in_annex(-1) + 1)
        more = min(max((size - start) // 2, 8), stop - size)
        self.vectors = self.vectors.reshape(size, length)
        for name in _COLUMNS:
            column = getattr(self, name)
            setattr(self, name, np.concatenate([column, np.zeros((more, *column.shape[1:]), column.dtype)]))
        self.members += [None] * more
        self.fit[size:] = UNEXPLAINED

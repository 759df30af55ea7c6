"""The recent outcomes as points under the context's metric."""

from math import ceil

import numpy as np

from openworld.operators.common.member import Member
from openworld.operators.topics.metric import Metric
from openworld.operators.topics.recent import Recent, Rows
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Matrix, Vector, unit

MIN_SESSIONS = 3
COPY = 0.97  # the similarity from which two requests are the same one
MOST_DISTINCT = 200  # requests compared, to find the copies among them
RETRY = 0.3  # the similarity from which a session's failures are retries of one request
LUCK = 2.7  # over the root of the vector length: the similarity that unrelated vectors reach by chance
MAX_CHANCE = 0.6  # for very short vectors


def session_say(enough: int) -> int:
    """How many like failures of one session count as evidence, where `enough` confirm a gap."""
    return ceil(enough / MIN_SESSIONS)


class Space:
    def __init__(self, recent: Recent, metric: Metric, say: int) -> None:
        self.recent = recent
        self.metric = metric
        self.points: Matrix = metric.project(recent.wide(slice(None)))  # derived, so not stored
        self._say = say

    @property
    def chance(self) -> float:
        return float(min(MAX_CHANCE, LUCK / self.points.shape[1] ** 0.5))

    def add(self, member: Member, vector: Vector, now: Seconds) -> int:
        recent, point, retry = self.recent, self.metric.project(vector), False
        if member.failed:
            earlier = np.flatnonzero((recent.session == member.session) & recent.failures)
            retry = len(earlier) > 0 and bool(
                np.count_nonzero(self.points[earlier] @ point >= RETRY) >= self._say
            )
        row = recent.add(member, vector, now, retry=retry)
        self._put(row, point)
        return row

    def spare(self, row: int, start: Seconds) -> bool:
        """Keep a copy of an expired row for one more lap, if it may stay."""
        if (new := self.recent.spare(row, start)) is not None:
            self._put(new, self.points[row])
        return new is not None

    def clear(self, row: int) -> None:
        self.recent.clear(row)
        self.points[row] = 0

    def refit(self) -> None:
        recent = self.recent
        held = recent.wide(np.flatnonzero(recent.failures | recent.successes)[:256])
        zeros = np.count_nonzero(held == 0) / max(1, held.size)
        self.metric.fit(recent.wide(recent.successes), recent.count, zeros)
        self.points = self.metric.project(recent.wide(slice(None)))

    def distinct(self, rows: Rows) -> Rows:
        """Return the rows that are not copies of another."""
        rows = rows[:: 1 + len(rows) // MOST_DISTINCT]
        points = self.points[rows]
        return rows[~np.triu(points @ points.T >= COPY, 1).any(axis=0)]

    def total(self, rows: Rows) -> np.ndarray:
        return np.asarray(self.points[rows].sum(axis=0, dtype=np.float64))

    def successes_like(self, vectors: Matrix, most: int) -> list[Member]:
        """Return the successes that are about as near these vectors' centre as they are, nearest first."""
        if not self.recent.successes.any():
            return []
        return self.recent.members_at(self.successes_among(self.metric.project(vectors))[:most])

    def successes_among(self, points: Matrix) -> Rows:
        centre, own = centre_of(points)
        fit = self.points @ centre
        floor = max(min(float(np.quantile(own, 0.25)), 0.9), self.chance)
        rows = np.flatnonzero(self.recent.successes & (fit >= floor))
        return rows[np.argsort(-fit[rows], kind="stable")]

    def _put(self, row: int, point: Vector) -> None:
        if row == len(self.points):
            more = np.zeros((len(self.recent.order) - row, len(point)), np.float32)
            self.points = np.concatenate([self.points.reshape(row, len(point)), more])
        self.points[row] = point


def centre_of(points: Matrix) -> tuple[Vector, Vector]:
    """Return the centre, and each point's similarity to the centre of the others.

    With a point left in its own centre, any few points would look like a tight group.
    """
    total = points.sum(axis=0, dtype=np.float64)
    if len(points) == 1:
        return unit(total), np.ones(1, np.float32)
    along, own = points @ total, (points * points).sum(axis=1)
    rest = np.sqrt(np.maximum(total @ total - 2 * along + own, 1e-9))
    return unit(total), ((along - own) / rest).astype(np.float32)

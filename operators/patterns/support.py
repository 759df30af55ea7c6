"""The evidence for one pattern: counts over its life, and a few samples to describe it by."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from openworld.operators.patterns.samples import Sample
from openworld.operators.state.users import User
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.time import Seconds
from openworld.schemas.vector import Vector, on_grid

MAX_SAMPLES = 10
MAX_VISITS = 32  # past this many sessions, one that comes back may be counted again


class Support(Struct, forbid_unknown_fields=True):
    samples: list[Sample] = field(default_factory=list)  # the latest, from as many users as can be
    vectors: VectorTable = field(default_factory=VectorTable)  # of the samples, by number
    # Occurrences by session and user, likewise. A user whom another deployment saw has none, in session 0.
    visits: dict[tuple[int, str | None], int] = field(default_factory=dict)
    occurrences: int = 0
    earlier_sessions: int = 0  # of the visits that were evicted
    last_seen: Seconds = 0.0

    @property
    def session_count(self) -> int:
        return self.earlier_sessions + len({session for session, _ in self.visits if session})

    @property
    def users(self) -> list[str]:
        return list(dict.fromkeys(user_id for _, user_id in self.visits if user_id is not None))

    @property
    def centre(self) -> Vector:
        """Its dot product with a request is that request's mean similarity to the samples."""
        return on_grid(self.vectors.matrix.sum(axis=0, dtype=np.float64) / len(self.vectors))

    def add(self, sample: Sample, vector: Vector) -> None:
        self.occurrences += 1
        self.last_seen = max(self.last_seen, sample.time)
        self.keep(sample, vector)
        visit = sample.session, sample.user_id
        self.visits[visit] = self.visits.get(visit, 0) + 1
        if len(self.visits) > MAX_VISITS:
            sessions = self.session_count
            del self.visits[list(self.visits)[_evictable([user_id for _, user_id in self.visits])]]
            self.earlier_sessions += sessions - self.session_count

    def keep(self, sample: Sample, vector: Vector) -> None:
        self._discard([sample.number])
        self.samples.append(sample)
        self.vectors.put(sample.number, vector)
        if len(self.samples) > MAX_SAMPLES:
            self.vectors.remove(self.samples.pop(_evictable([each.user_id for each in self.samples])).number)

    def remove(self, sample: Sample) -> None:
        self.occurrences = max(0, self.occurrences - 1)
        self._discard([sample.number])
        if self.visits.get(visit := (sample.session, sample.user_id), 0) > 1:
            self.visits[visit] -= 1
        else:
            self.visits.pop(visit, None)
        self.earlier_sessions -= max(0, min(self.earlier_sessions, self.session_count - self.occurrences))

    def forget(self, user: User) -> None:
        """The counts of a user's visits that were already evicted stay in the totals."""
        self._discard([sample.number for sample in self.samples if user.is_(sample.user_id)])
        theirs = [(session, user_id) for session, user_id in self.visits if user.is_(user_id)]
        self.occurrences = max(0, self.occurrences - sum(map(self.visits.pop, theirs)))

    def by_typicality(self) -> list[Sample]:
        fit = self.vectors.take(sample.number for sample in self.samples) @ self.centre
        return [self.samples[index] for index in np.argsort(-fit, kind="stable").tolist()]

    def least_similarity(self) -> float:
        return float((self.vectors.matrix @ self.vectors.matrix.T).min())

    def stray_half(self, similarity: float, least: int) -> list[Sample]:
        """Return the newer of two groups of at least `least` samples that are no longer alike, or nothing."""
        matrix = self.vectors.take(sample.number for sample in self.samples)
        pairs = (matrix @ matrix.T).astype(np.float64)
        first, second = sorted(np.unravel_index(pairs.argmin(), pairs.shape))
        stray = pairs[second] > pairs[first]
        if min(stray.sum(), (~stray).sum()) < least or pairs[stray][:, ~stray].mean() >= similarity:
            return []
        return [sample for sample, moves in zip(self.samples, stray, strict=True) if moves]

    def _discard(self, numbers: Sequence[int]) -> None:
        for sample in [each for each in self.samples if each.number in numbers]:
            self.samples.remove(sample)
            self.vectors.remove(sample.number)


def _evictable(users: list[str | None]) -> int:
    """Return the first place of a user who has another, so that no one user crowds out the rest."""
    return next((place for place, user_id in enumerate(users) if users.count(user_id) > 1), 0)

"""The evidence for one pattern: counts over its life, and a few samples to describe it by."""

from collections import Counter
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


class Visit(Struct, array_like=True, forbid_unknown_fields=True):
    session: int
    user_id: str | None
    occurrences: int = 0  # none for a user whom another deployment saw


class Support(Struct, forbid_unknown_fields=True):
    samples: list[Sample] = field(default_factory=list)  # the latest, from as many users as can be
    vectors: VectorTable = field(default_factory=VectorTable)  # of the samples, by number
    visits: list[Visit] = field(default_factory=list)  # likewise
    occurrences: int = 0
    earlier_sessions: int = 0  # of the visits that were evicted
    last_seen: Seconds = 0.0

    @property
    def session_count(self) -> int:
        return self.earlier_sessions + len({visit.session for visit in self.visits if visit.occurrences})

    @property
    def users(self) -> list[str]:
        return list(dict.fromkeys(visit.user_id for visit in self.visits if visit.user_id is not None))

    @property
    def centre(self) -> Vector:
        """Its dot product with a request is that request's mean similarity to the samples."""
        return on_grid(self.vectors.matrix.sum(axis=0, dtype=np.float64) / len(self.vectors))

    def add(self, sample: Sample, vector: Vector) -> None:
        self.occurrences += 1
        self.last_seen = max(self.last_seen, sample.time)
        self.keep(sample, vector)
        if visit := self._visit(sample):
            visit.occurrences += 1
        else:
            self.note_visit(Visit(sample.session, sample.user_id, 1))

    def keep(self, sample: Sample, vector: Vector) -> None:
        self._discard([sample.number])
        self.samples.append(sample)
        self.vectors.put(sample.number, vector)
        if len(self.samples) > MAX_SAMPLES:
            self.vectors.remove(self.samples.pop(_evictable(self.samples)).number)

    def note_visit(self, visit: Visit) -> None:
        self.visits.append(visit)
        if len(self.visits) > MAX_VISITS:
            gone = self.visits.pop(_evictable(self.visits))
            self.earlier_sessions += bool(gone.occurrences) and all(
                v.session != gone.session for v in self.visits
            )

    def remove(self, sample: Sample) -> None:
        self.occurrences = max(0, self.occurrences - 1)
        self._discard([sample.number])
        if visit := self._visit(sample):
            visit.occurrences -= 1
            if visit.occurrences <= 0:
                self.visits.remove(visit)
        self.earlier_sessions -= max(0, min(self.earlier_sessions, self.session_count - self.occurrences))

    def forget(self, user: User) -> None:
        """The counts of a user's visits that were already evicted stay in the totals."""
        visits = [visit for visit in self.visits if user.is_(visit.user_id)]
        self._discard([sample.number for sample in self.samples if user.is_(sample.user_id)])
        self.visits = [visit for visit in self.visits if not user.is_(visit.user_id)]
        self.occurrences = max(0, self.occurrences - sum(visit.occurrences for visit in visits))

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

    def _visit(self, sample: Sample) -> Visit | None:
        session, user_id = sample.session, sample.user_id
        return next((v for v in self.visits if v.session == session and v.user_id == user_id), None)

    def _discard(self, numbers: Sequence[int]) -> None:
        for sample in [each for each in self.samples if each.number in numbers]:
            self.samples.remove(sample)
            self.vectors.remove(sample.number)


def _evictable(items: Sequence[Sample] | Sequence[Visit]) -> int:
    """Return the place of the oldest item whose user has another, so that no one user crowds out the rest."""
    users = [item.user_id for item in items]
    counts = Counter(users)
    return next((place for place, user_id in enumerate(users) if counts[user_id] > 1), 0)

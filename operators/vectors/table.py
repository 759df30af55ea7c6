"""A table of vectors by key, with exact nearest-neighbour lookup."""

from collections.abc import Collection, Iterable
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numpy as np

from openworld.schemas.vector import Matrix, Vector

_BLAS_FROM = 4_096  # components, over all of a search's queries


def load_faiss() -> ModuleType:
    """Loaded on first use, which a command that only reads the store never reaches."""
    faiss = import_module("faiss")
    # One query costs less than waking a thread pool. OpenMP keeps this setting for each calling thread.
    faiss.omp_set_num_threads(1)
    # Left alone, it takes a block of under some hundreds of queries one by one, at a quarter of the speed.
    faiss.cvar.distance_compute_blas_threshold = _BLAS_FROM
    return faiss


class Match(NamedTuple):
    key: int
    similarity: float

    @property
    def distance(self) -> float:
        return 1.0 - self.similarity


class VectorTable:
    """Takes its vector length from the first vector. Keys and rows move together, here only."""

    def __init__(self, keys: Iterable[int] = (), matrix: Matrix | None = None) -> None:
        self.keys = list(keys)
        self._rows = {key: row for row, key in enumerate(self.keys)}
        self._buffer: Matrix = np.empty((0, 0), np.float32) if matrix is None else matrix
        self._total: np.ndarray | None = None  # kept up to date once it has been asked for
        self._turnover: set[int] | None = None  # likewise

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, key: int) -> Vector:
        return np.array(self._buffer[self._rows[key]])

    @property
    def matrix(self) -> Matrix:
        """The vectors in the order of `keys`: a view, valid until the next change."""
        return self._buffer[: len(self.keys)]

    @property
    def total(self) -> np.ndarray:
        """The sum of the vectors. They are rounded, so it does not depend on the order of changes."""
        if self._total is None:
            self._total = self.matrix.sum(axis=0, dtype=np.float64)
        return self._total

    def turnover(self, held: Collection[int]) -> tuple[list[int], list[int]]:
        """Return the keys that came, and those that went. `held` are the keys at the last call, if any."""
        keys = sorted({*held, *self.keys} if self._turnover is None or not held else self._turnover)
        self._turnover = set()
        came = [key for key in keys if key in self._rows and key not in held]
        return came, [key for key in keys if key in held and key not in self._rows]

    def take(self, keys: Iterable[int]) -> Matrix:
        return self._buffer[[self._rows[key] for key in keys]]

    def put(self, key: int, vector: Vector) -> None:
        if key not in self._rows:
            if len(self.keys) == len(self._buffer):
                self._buffer = np.resize(self._buffer, (len(self.keys) * 5 // 4 + 2, len(vector)))
            self._rows[key] = len(self.keys)
            self.keys.append(key)
            if self._turnover is not None:
                self._turnover.add(key)
            self._total = self._total + vector if self._total is not None and len(self) > 1 else None
        else:
            self._total = None
        self._buffer[self._rows[key]] = vector

    def remove(self, key: int) -> None:
        row, last = self._rows.pop(key), self.keys.pop()
        if self._turnover is not None:
            self._turnover.add(key)
        if self._total is not None:
            self._total = self._total - self._buffer[row]
        if last != key:
            self.keys[row], self._rows[last] = last, row
            self._buffer[row] = self._buffer[len(self.keys)]

    def nearest(self, vector: Vector, count: int = 1, *, without: int | None = None) -> list[Match]:
        """Return the best matches, best first. `without` leaves the query's own row out."""
        wanted = min(count + (without is not None), len(self.keys))
        if wanted == 0:
            return []
        if count == 1 and without is None:
            return [self._best(vector)]
        faiss = load_faiss()
        similarities, rows = faiss.knn(vector[None], self.matrix, wanted, faiss.METRIC_INNER_PRODUCT)
        matches = (
            # A grid vector's length is only nearly 1, so its match with itself can pass 1.
            Match(self.keys[row], min(similarity, 1.0))
            for row, similarity in zip(rows[0].tolist(), similarities[0].tolist(), strict=True)
        )
        return [match for match in matches if match.key != without][:count]

    def within(self, vector: Vector, distance: float, most: int) -> list[Match]:
        """Return the `most` nearest matches that lie within a cosine distance, best first."""
        if not self.keys or (best := self._best(vector)).distance > distance:
            return []
        matches = [best] if most == 1 else self.nearest(vector, most)
        return [match for match in matches if match.distance <= distance]

    def _best(self, vector: Vector) -> Match:
        similarities = self.matrix @ vector
        row = similarities.argmax()  # the first of equals, as FAISS has it
        return Match(self.keys[row], min(similarities.item(row), 1.0))

"""A table of vectors by key, with exact nearest-neighbour lookup."""

from collections.abc import Collection, Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from openworld.schemas.vector import Matrix, Vector


class Match(NamedTuple):
    key: int
    similarity: float

    @classmethod
    def of(cls, key: int, product: float) -> "Match":
        """A grid vector's length is only nearly 1, so its product with itself can pass 1."""
        return cls(key, min(product, 1.0))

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
        self._last_scan: tuple[Vector, Vector] | None = None  # a query and its result, until the next change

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
        self._last_scan = None
        if key not in self._rows:
            if len(self.keys) == len(self._buffer):
                old, self._buffer = self._buffer, np.empty((len(self) * 3 // 2 + 2, len(vector)), np.float32)
                self._buffer[: len(old)] = old.reshape(-1, len(vector))
            self._rows[key] = len(self.keys)
            self.keys.append(key)
            if self._turnover is not None:
                self._turnover.add(key)
            self._total = self._total + vector if self._total is not None and len(self) > 1 else None
        else:
            self._total = None
        self._buffer[self._rows[key]] = vector

    def remove(self, key: int) -> None:
        self._last_scan = None
        row, last = self._rows.pop(key), self.keys.pop()
        if self._turnover is not None:
            self._turnover.add(key)
        if self._total is not None:
            self._total = self._total - self._buffer[row]
        if last != key:
            self.keys[row], self._rows[last] = last, row
            self._buffer[row] = self._buffer[len(self.keys)]

    def nearest(self, vector: Vector, distance: float = inf) -> Match | None:
        """Return the best match, if it lies within a cosine distance. Of equal ones, the first row wins."""
        if not self.keys:
            return None
        similarities = self.similarities(vector)
        row = similarities.argmax()
        best = Match.of(self.keys[row], similarities.item(row))
        return best if best.distance <= distance else None

    def within(self, vector: Vector, distance: float, most: int | None = None) -> list[Match]:
        """Return the matches that lie within a cosine distance, or the `most` nearest of them, best first."""
        if not self.keys:
            return []
        similarities = self.similarities(vector)
        rows = (similarities >= 1 - distance).nonzero()[0]
        rows = rows[np.argsort(-similarities[rows], kind="stable")[:most]]
        return [Match.of(self.keys[row], similarities.item(row)) for row in rows.tolist()]

    def similarities(self, vector: Vector) -> Vector:
        """In the order of `keys`. The last result is kept, as a request is often looked up twice running."""
        if (scan := self._last_scan) is None or scan[0] is not vector:
            scan = self._last_scan = vector, self.matrix.dot(vector)
        return scan[1]

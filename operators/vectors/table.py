"""A table of vectors by key, with exact nearest-neighbour lookup."""

from collections.abc import Collection, Iterable
from math import inf

import numpy as np

from openworld.operators.vectors.block import NO_BLOCK, Block
from openworld.schemas.base import Value
from openworld.schemas.vector import Matrix, Vector


class Match(Value, frozen=True):
    key: int
    similarity: float  # capped at 1, which a rounded vector's product with itself can pass

    @property
    def distance(self) -> float:
        return 1.0 - self.similarity


class VectorTable:
    """Takes its vector length from the first vector. Keys and rows move together, here only."""

    def __init__(self, keys: Iterable[int] = (), matrix: Matrix | None = None) -> None:
        self.keys = list(keys)
        self._rows = {key: row for row, key in enumerate(self.keys)}
        self._buffer: Matrix = np.empty((0, 0), np.float32) if matrix is None else matrix
        self._turnover: set[int] | None = None  # kept up to date once it has been asked for
        self._block = NO_BLOCK
        self._products: Matrix | None = None  # a row for each of the block's vectors, a column for ours

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, key: int) -> Vector:
        return np.array(self._buffer[self._rows[key]])

    @property
    def matrix(self) -> Matrix:
        """The vectors in the order of `keys`: a view, valid until the next change."""
        return self._buffer[: len(self.keys)]

    def turnover(self, held: Collection[int]) -> tuple[list[int], list[int]]:
        """Return the keys that came, and those that went. `held` are the keys at the last call, if any."""
        keys = sorted({*held, *self.keys} if self._turnover is None or not held else self._turnover)
        self._turnover = set()
        came = [key for key in keys if key in self._rows and key not in held]
        return came, [key for key in keys if key in held and key not in self._rows]

    def take(self, keys: Iterable[int]) -> Matrix:
        return self._buffer.take([self._rows[key] for key in keys], axis=0)

    def put(self, key: int, vector: Vector) -> None:
        if key not in self._rows:
            if len(self.keys) == len(self._buffer):
                old, self._buffer = self._buffer, np.empty((len(self) * 3 // 2 + 2, len(vector)), np.float32)
                self._buffer[: len(old)] = old.reshape(-1, len(vector))
                self._products = None
            self._rows[key] = len(self.keys)
            self.keys.append(key)
            if self._turnover is not None:
                self._turnover.add(key)
        self._buffer[self._rows[key]] = vector
        if self._products is not None:
            self._products[:, self._rows[key]] = self._block.similarities(vector)

    def remove(self, key: int) -> int:
        """Return the row that it had, into which the last row moves."""
        row, last = self._rows.pop(key), self.keys.pop()
        if self._turnover is not None:
            self._turnover.add(key)
        if last != key:
            self.keys[row], self._rows[last] = last, row
            self._buffer[row] = self._buffer[len(self.keys)]
            if self._products is not None:
                self._products[:, row] = self._products[:, len(self.keys)]
        return row

    def expect(self, block: Block) -> None:
        """Name the vectors that will be looked up next. This changes no result."""
        self._block, self._products = block, None

    def nearest(self, vector: Vector, distance: float = inf) -> Match | None:
        """Return the best match, if it lies within a cosine distance. Of equal ones, the first row wins."""
        if not self.keys:
            return None
        similarities = self.similarities(vector)
        row = similarities.argmax()
        similarity = min(similarities.item(row), 1.0)
        return Match(self.keys[row], similarity) if 1.0 - similarity <= distance else None

    def within(self, vector: Vector, distance: float, most: int | None = None) -> list[int]:
        """Return the keys that lie within a cosine distance, or the `most` nearest of them, nearest first."""
        if not self.keys:
            return []
        similarities = self.similarities(vector)
        rows = (similarities >= 1 - distance).nonzero()[0].tolist()
        rows.sort(key=similarities.item, reverse=True)
        return [self.keys[row] for row in rows[:most]]

    def similarities(self, vector: Vector) -> Vector:
        """In the order of `keys`, and valid until the next change."""
        if (row := self._block.rows.get(id(vector))) is None:
            return self.matrix @ vector
        if self._products is None:
            self._products = np.empty((len(self._block.vectors), len(self._buffer)), np.float32)
            np.matmul(self._block.matrix, self.matrix.T, out=self._products[:, : len(self.keys)])
        return self._products[row, : len(self.keys)]

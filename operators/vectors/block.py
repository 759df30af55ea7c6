"""The vectors of the outcomes that come next. One matrix product for all of them is quicker than one each."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from openworld.schemas.vector import Matrix, Vector

T = TypeVar("T")


class Block:
    """It recognises its vectors by identity. Any other array, even an equal one, is worked out alone."""

    def __init__(self, vectors: Sequence[Vector] = ()) -> None:
        self.vectors = [vector for vector in vectors if len(vector) == len(vectors[-1])]
        self.matrix: Matrix = np.array(self.vectors)
        self.rows = {id(vector): row for row, vector in enumerate(self.vectors)}

    def similarities(self, vector: Vector) -> Vector:
        row = self.rows.get(id(vector))
        return self.matrix @ vector if row is None else self._pairs[row]

    @cached_property
    def _pairs(self) -> Matrix:
        return self.matrix @ self.matrix.T


NO_BLOCK = Block()


class Batched(Generic[T]):
    """A function of one vector, computed for a whole block when it is first needed.

    `function` takes a matrix, and its result for a row must not depend on the other rows.
    """

    def __init__(self, function: Callable[[Matrix], Sequence[T]]) -> None:
        self._function = function
        self.expect(NO_BLOCK)

    def expect(self, block: Block) -> None:
        self._block = block
        self.reset()

    def reset(self) -> None:
        """The function has changed."""
        self._results: Sequence[T] = ()

    def __call__(self, vector: Vector) -> T:
        if (row := self._block.rows.get(id(vector))) is None:
            return self._function(vector[None])[0]
        self._results = self._results or self._function(self._block.matrix)
        return self._results[row]

"""A function of one vector, computed for a whole batch at once: one NumPy call costs less than many."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from openworld.schemas.vector import Matrix, Vector

T = TypeVar("T")


class Batched(Generic[T]):
    """`function` takes a matrix, and its result for a row must not depend on the other rows."""

    def __init__(self, function: Callable[[Matrix], Any]) -> None:
        self._function = function
        self.expect(())

    def expect(self, vectors: Sequence[Vector]) -> None:
        """Name the very arrays that it will be called with. Any other is computed alone."""
        self._coming = vectors  # held, so that their ids stay theirs
        self.reset()

    def reset(self) -> None:
        """The function has changed."""
        self._results: dict[int, T] = {}

    def __call__(self, vector: Vector) -> T:
        if not self._results and (coming := [each for each in self._coming if len(each) == len(vector)]):
            self._results = dict(zip(map(id, coming), self._function(np.array(coming)), strict=True))
        result = self._results.get(id(vector))
        return self._function(vector[None])[0] if result is None else result

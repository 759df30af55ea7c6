"""The vectors of the outcomes that come next. One matrix product for all of them is quicker than one each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from openworld.schemas.vector import Matrix, Vector


class Block:
    """It recognises its vectors by identity. Any other array, even an equal one, is worked out alone."""

    def __init__(self, vectors: Sequence[Vector] = ()) -> None:
        self.vectors = [vector for vector in vectors if len(vector) == len(vectors[-1])]
        self.matrix: Matrix = np.array(self.vectors)
        self.rows = {id(vector): row for row, vector in enumerate(self.vectors)}

    def similarities(self, vector: Vector) -> Vector:
        row = self.rows.get(id(vector))
        return self.matrix.dot(vector) if row is None else self._pairs[row]

    @cached_property
    def _pairs(self) -> Matrix:
        return self.matrix @ self.matrix.T

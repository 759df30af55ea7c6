"""The two sparse products that a comparison needs. SciPy would add 140 MB to every install for them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class Sparse:
    """A matrix of `height` rows, given by the row, the column and the value of each entry."""

    height: int
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        return np.bincount(self.rows, self.values * vector[self.columns], self.height).astype(float)

    def times_matrix(self, matrix: np.ndarray) -> np.ndarray:
        """The entries must be in the order of their rows."""
        bounds = np.searchsorted(self.rows, np.arange(self.height + 1)).tolist()
        return np.array([self.values[a:b] @ matrix.take(self.columns[a:b], 0) for a, b in pairwise(bounds)])

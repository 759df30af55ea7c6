"""Look a block of requests up among the fingerprints, in a FAISS index."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.vector import Vector

_BLAS_FROM = 4_096  # components, over all of a search's queries


def load_faiss() -> ModuleType:
    """Loaded on first use, which a command that only reads the store never reaches."""
    faiss = import_module("faiss")
    # One query costs less than waking a thread pool. OpenMP keeps this setting for each calling thread.
    faiss.omp_set_num_threads(1)
    # Left alone, it takes a block of under some hundreds of queries one by one, at a quarter of the speed.
    faiss.cvar.distance_compute_blas_threshold = _BLAS_FROM
    return faiss


class FingerprintIndex:
    """Gives what a scan of the table would, whatever the block. So it must hear of each change to the table.

    A tie is left to that scan, since FAISS gives equal matches in any order.
    """

    def __init__(self, vectors: VectorTable) -> None:
        self._vectors = vectors
        self._index: Any = None  # holds the table's first rows
        self.search([])

    def search(self, queries: Sequence[Vector]) -> None:
        """Look up the very arrays that `best` will be asked about, in this order."""
        table = self._vectors
        self._queries = [query for query in queries if len(table) and len(query) == table.matrix.shape[1]]
        self._places = {id(query): place for place, query in enumerate(self._queries)}
        self._asked = 0  # the results before this place are no longer kept up to date
        self._keys: list[int | None] = []
        if self._queries:
            faiss = load_faiss()
            self._index = self._index or faiss.IndexFlatIP(table.matrix.shape[1])
            self._index.add(table.matrix[self._index.ntotal :])
            self._block = np.array(self._queries)
            similarities, rows = self._index.search(self._block, 2)
            self._best, second = similarities.T.copy()
            self._keys = [
                table.keys[row] if is_clear else None
                for row, is_clear in zip(rows[:, 0].tolist(), self._best > second, strict=True)
            ]

    def added(self, key: int, vector: Vector) -> None:
        if (first := self._asked) < len(self._keys):
            similarities = self._block[first:].dot(vector)
            for later in (similarities >= self._best[first:]).nonzero()[0].tolist():
                place, similarity = first + later, similarities[later]
                self._keys[place] = key if similarity > self._best[place] else None
                self._best[place] = similarity

    def removed(self, key: int) -> None:
        self._index = None
        if key in self._keys:
            self._keys = [None if each == key else each for each in self._keys]

    def best(self, vector: Vector) -> Match | None:
        if (place := self._places.get(id(vector), -1)) >= self._asked:
            self._asked = place + 1
            if (key := self._keys[place]) is not None:
                return Match.of(key, self._best.item(place))
        return self._vectors.nearest(vector)

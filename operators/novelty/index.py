"""Look a block of requests up among the fingerprints, in a FAISS index."""

from importlib import import_module
from types import ModuleType
from typing import Any

from openworld.operators.vectors.block import NO_BLOCK, Block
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
    """Gives what a scan of the table would, whatever the block. It must be told of each change to the table.

    A tie is left to that scan, since FAISS gives equal matches in any order.
    """

    def __init__(self, vectors: VectorTable) -> None:
        self._vectors = vectors
        self._index: Any = None  # holds the table's first rows
        self.search(NO_BLOCK)

    def search(self, block: Block) -> None:
        """Look up the vectors that `best` will be asked about."""
        table, self._block = self._vectors, block
        self._keys: dict[int, int] = {}  # of the best match, for the rows of the block that have a single one
        if len(table) and block.matrix.shape[1:] == table.matrix.shape[1:]:
            faiss = load_faiss()
            self._index = self._index or faiss.IndexFlatIP(table.matrix.shape[1])
            self._index.add(table.matrix[self._index.ntotal :])
            similarities, found = self._index.search(block.matrix, 2)
            self._best, second = similarities.T.copy()
            untied = (self._best > second).nonzero()[0].tolist()
            self._keys = {row: table.keys[found.item(row, 0)] for row in untied}

    def added(self, key: int, vector: Vector) -> None:
        if not self._keys:
            return
        similarities = self._block.similarities(vector)
        for row in (similarities >= self._best).nonzero()[0].tolist():
            if self._keys.pop(row, None) is not None and similarities[row] > self._best[row]:
                self._keys[row], self._best[row] = key, similarities[row]

    def removed(self, key: int) -> None:
        if self._index:
            self._index.reset()  # the table's rows have moved
        if key in self._keys.values():
            self._keys = {row: best for row, best in self._keys.items() if best != key}

    def best(self, vector: Vector) -> Match | None:
        if (row := self._block.rows.get(id(vector))) in self._keys:
            return Match(self._keys.pop(row), min(self._best.item(row), 1.0))
        return self._vectors.nearest(vector)

"""Find a request's nearest fingerprint, through a FAISS index of short binary codes.

Each bit of a code says on which side of a random plane the vector lies (Charikar, 2002).
FAISS finds the few nearest codes, and their vectors are compared exactly. That gives the nearest fingerprint
nearly always, and otherwise one that is almost as near. The result depends only on which fingerprints there
are, and not on their order or on how the requests were batched.
"""

from bisect import bisect
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from openworld.operators.vectors.block import NO_BLOCK, Block
from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.vector import Matrix, Vector, unit

BITS = 512  # FAISS has its fastest code for this size
CANDIDATES = 10  # more miss the nearest less often, and take longer

_Candidates = tuple[list[int], list[int]]  # the bits in which each differs, fewest first, and their keys


def load_faiss() -> ModuleType:
    """Loaded on first use, which a command that only reads the store never reaches."""
    faiss = import_module("faiss")
    # One query costs less than waking a thread pool. OpenMP keeps this setting for each calling thread.
    faiss.omp_set_num_threads(1)
    return faiss


class FingerprintIndex:
    """It must be told of each change to the table.

    The planes pass through `centre`, since some models put all requests on one side of most planes.
    """

    def __init__(self, table: VectorTable, centre: Vector) -> None:
        self._table, self._planes = table, _planes(len(centre))
        self._offsets = centre @ self._planes
        faiss = load_faiss()
        self._index = faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat(BITS))
        self._index.add_with_ids(self._encode(table.matrix).view(np.uint8), np.array(table.keys))
        self._unindexed: dict[int, np.ndarray] = {}  # codes by key, which FAISS takes quicker all at once
        self.expect(NO_BLOCK)

    def expect(self, block: Block) -> None:
        """Look up at once the vectors that `nearest` will be asked about."""
        self._rows = block.rows if block.matrix.shape[1:] == self._planes.shape[:1] else {}
        self._removed: set[int] = set()
        self._waiting: dict[int, _Candidates] = {}  # by row of the block
        if self._rows:
            self._codes = np.asfortranarray(self._encode(block.matrix))  # `added` sums along its rows
            self._waiting = dict(enumerate(self._search(self._codes)))
            self._farthest = np.array([distances[-1] for distances, _ in self._waiting.values()])

    def added(self, key: int, vector: Vector) -> None:
        """It becomes a candidate for the block's vectors to which it is nearer than their last."""
        own = self._rows.get(id(vector))
        code = self._unindexed[key] = self._encode(vector) if own is None else self._codes[own]
        if not self._waiting:
            return
        apart = np.bitwise_count(self._codes ^ code).sum(axis=1, dtype=np.uint16)
        for row in self._waiting.keys() & (apart < self._farthest).nonzero()[0].tolist():
            distances, keys = self._waiting[row]
            place = bisect(distances, distance := apart.item(row))
            distances.insert(place, distance)
            keys.insert(place, key)
            del distances[-1], keys[-1]

    def removed(self, keys: list[int]) -> None:
        self._removed.update(keys)
        self._updated().remove_ids(np.array(keys, np.int64))

    def nearest(self, vector: Vector) -> Match | None:
        candidates = self._waiting.pop(self._rows.get(id(vector), -1), None)
        if not (candidates and self._removed.isdisjoint(candidates[1])):
            [candidates] = self._search(self._encode(vector[None]))
        distances, keys = candidates
        # Any that tie with the last are left out, since FAISS picks among those by their order.
        if not (keys := sorted(keys[: distances.index(distances[-1])])):
            return self._table.nearest(vector)
        similarities = self._table.take(keys).dot(vector)
        best = similarities.argmax()
        return Match(keys[best], min(similarities.item(best), 1.0))

    def _encode(self, vectors: Vector | Matrix) -> np.ndarray:
        return np.packbits(vectors @ self._planes > self._offsets, axis=-1).view(np.uint64)

    def _search(self, codes: np.ndarray) -> list[_Candidates]:
        distances, keys = self._updated().search(np.ascontiguousarray(codes).view(np.uint8), CANDIDATES)
        return list(zip(distances.tolist(), keys.tolist(), strict=True))

    def _updated(self) -> Any:
        if new := self._unindexed:
            self._index.add_with_ids(np.array(list(new.values())).view(np.uint8), np.array(list(new)))
            self._unindexed = {}
        return self._index


@cache
def _planes(length: int) -> Matrix:
    """A column for each. They are on the grid, so a code is exact."""
    return unit(np.random.default_rng(0).normal(size=(BITS, length))).T

"""Find a request's nearest fingerprint, through a FAISS index of short binary codes.

Each bit of a code says on which side of a random plane the vector lies (Charikar, 2002).
FAISS finds the few nearest codes, and their vectors are compared exactly. That gives the nearest fingerprint
nearly always, and otherwise one that is almost as near. The result does not depend on how the requests
were batched.
"""

from bisect import bisect
from functools import cache
from importlib import import_module
from types import ModuleType

import numpy as np

from openworld.operators.vectors.block import NO_BLOCK, Block
from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.vector import Matrix, Vector, unit

BITS = 512  # FAISS has its fastest code for this size
CANDIDATES = 10  # more miss the nearest less often, and take longer

_Candidates = tuple[list[int], list[int]]  # the bits in which each differs, fewest first, and their rows


def load_faiss() -> ModuleType:
    """Loaded on first use, which a command that only reads the store never reaches."""
    faiss = import_module("faiss")
    # One query costs less than waking a thread pool. OpenMP keeps this setting for each calling thread.
    faiss.omp_set_num_threads(1)
    return faiss


class FingerprintIndex:
    """It has a code for each row of the table, and must be told of each change to that.

    The planes pass through `centre`, since some models put all requests on one side of most planes.
    """

    def __init__(self, table: VectorTable, centre: Vector) -> None:
        self._table, self._planes = table, _planes(len(centre))
        self._offsets = centre @ self._planes
        self._codes = list(map(bytes, self._encode(table.matrix)))
        self._index = load_faiss().IndexBinaryFlat(BITS)  # it catches up with the codes before a search
        self.expect(NO_BLOCK)

    def expect(self, block: Block) -> None:
        """Look up at once the vectors that `nearest` will be asked about."""
        self._places = block.rows if block.matrix.shape[1:] == self._planes.shape[:1] else {}
        self._stale: set[int] = set()  # rows of the table that have lost their vector since
        self._waiting: dict[int, _Candidates] = {}  # by place in the block
        if self._places:
            codes = self._encode(block.matrix)
            self._waiting = dict(enumerate(self._search(codes)))
            self._farthest = np.array([distances[-1] for distances, _ in self._waiting.values()])
            self._expected = np.asfortranarray(codes)  # `added` sums along its rows

    def added(self, vector: Vector) -> None:
        """The table's new last row becomes a candidate wherever it is nearer than the last candidate."""
        own = self._places.get(id(vector))
        code = self._encode(vector) if own is None else self._expected[own]
        self._codes.append(code.tobytes())
        if not self._waiting:
            return
        apart = np.bitwise_count(self._expected ^ code).sum(axis=1, dtype=np.uint16)
        for place in self._waiting.keys() & (apart < self._farthest).nonzero()[0].tolist():
            distances, rows = self._waiting[place]
            rank = bisect(distances, distance := apart.item(place))
            distances.insert(rank, distance)
            rows.insert(rank, len(self._codes) - 1)
            del distances[-1], rows[-1]

    def removed(self, row: int) -> None:
        """The table has moved its last row into this one."""
        self._codes[row] = self._codes[-1]
        self._codes.pop()
        self._stale.update((row, len(self._codes)))
        self._index.reset()

    def nearest(self, vector: Vector) -> Match | None:
        candidates = self._waiting.pop(self._places.get(id(vector), -1), None)
        if not (candidates and self._stale.isdisjoint(candidates[1])):
            [candidates] = self._search(self._encode(vector[None]))
        distances, rows = candidates
        # Any that tie with the last are left out, since FAISS picks among those by their order.
        if not (rows := sorted(rows[: distances.index(distances[-1])])):
            return self._table.nearest(vector)
        similarities = self._table.matrix.take(rows, axis=0).dot(vector)
        best = similarities.argmax()
        return Match(self._table.keys[rows[best]], min(similarities.item(best), 1.0))

    def _encode(self, vectors: Vector | Matrix) -> np.ndarray:
        return np.packbits(vectors @ self._planes > self._offsets, axis=-1).view(np.uint64)

    def _search(self, codes: np.ndarray) -> list[_Candidates]:
        if new := b"".join(self._codes[self._index.ntotal :]):
            self._index.add(np.frombuffer(new, np.uint8).reshape(-1, BITS // 8))
        distances, rows = self._index.search(codes.view(np.uint8), CANDIDATES)
        return list(zip(distances.tolist(), rows.tolist(), strict=True))


@cache
def _planes(length: int) -> Matrix:
    """A column for each. They are on the grid, so a code is exact."""
    return unit(np.random.default_rng(0).normal(size=(BITS, length))).T

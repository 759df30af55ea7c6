"""Look a block of requests up among the fingerprints, in a FAISS index."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from openworld.operators.vectors.table import Match, VectorTable, load_faiss
from openworld.schemas.vector import Vector

_TIES = 8  # matches that are fetched for one query, since FAISS gives equal ones in any order


class FingerprintIndex:
    """An exact index, which is rebuilt on a resume. Of equal matches the oldest wins, whatever the block.

    Fingerprints that are added during a block wait outside the index, and are compared one by one.
    """

    def __init__(self, vectors: VectorTable, keys: Iterable[int]) -> None:
        self._index: Any = None
        self._keys: list[int] = []  # of the index's rows
        self._added = VectorTable(keys := list(keys), vectors.take(keys))
        self._removed: set[int] = set()
        self._found: dict[bytes, Match] = {}

    def add(self, key: int, vector: Vector) -> None:
        if key in self._removed:
            self._update()
        self._added.put(key, vector)

    def remove(self, key: int) -> None:
        if key in self._added.keys:
            kept = [each for each in self._added.keys if each != key]
            self._added = VectorTable(kept, self._added.take(kept))
        else:
            self._removed.add(key)

    def search(self, queries: Sequence[Vector]) -> None:
        """Look up the requests that `best` will be asked about."""
        self._update()
        if queries := [query for query in queries if self._keys and len(query) == self._index.d]:
            similarities, rows = self._index.search(np.array(queries), 2)
            self._found = {
                # A grid vector's length is only nearly 1, so its match with itself can pass 1.
                query.tobytes(): Match(self._keys[row], min(best, 1.0))
                for query, (best, second), row in zip(queries, similarities.tolist(), rows[:, 0], strict=True)
                if best > second  # a tie is looked up again, alone
            }

    def best(self, vector: Vector) -> Match | None:
        indexed = self._found.get(vector.tobytes())
        if self._keys and (indexed is None or indexed.key in self._removed):
            indexed = self._search_one(vector)
        return max(
            filter(None, (indexed, *self._added.nearest(vector))), key=lambda m: m.similarity, default=None
        )

    def _search_one(self, vector: Vector) -> Match | None:
        similarities, rows = self._index.search(
            vector[None], min(_TIES + len(self._removed), len(self._keys))
        )
        ranked = sorted(zip((-similarities[0]).tolist(), rows[0].tolist(), strict=True))
        matches = (Match(self._keys[row], min(-negated, 1.0)) for negated, row in ranked)
        return next((match for match in matches if match.key not in self._removed), None)

    def _update(self) -> None:
        self._found = {}
        if self._removed:
            self._index.remove_ids(np.flatnonzero(np.isin(self._keys, list(self._removed))))
            self._keys, self._removed = [key for key in self._keys if key not in self._removed], set()
        if len(self._added):
            self._index = self._index or load_faiss().IndexFlatIP(self._added.matrix.shape[1])
            self._index.add(self._added.matrix)
            self._keys += self._added.keys
            self._added = VectorTable()

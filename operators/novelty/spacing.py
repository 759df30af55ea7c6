"""How far each vector of a table lies from its nearest other, kept from one calibration to the next."""

import numpy as np

from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.vector import Matrix, Vector

COPY = 0.02  # nearer than this is the same request again, which says nothing about paraphrases
CHUNK = 256  # rows compared at once, which bounds memory


class Spacing:
    """Only saves time, so it is not stored. A key must stand for the same vector for good."""

    def __init__(self) -> None:
        self._compared: set[int] = set()  # the table's keys, last time
        self._nearest: dict[int, Match] = {}

    def measure(self, table: VectorTable, keys: list[int]) -> Vector:
        """Return the cosine distance from each of `keys` to its nearest other that is no copy of it."""
        present, asked = set(table.keys), set(keys)
        nearest = {key: old for key, old in self._nearest.items() if key in asked and old.key in present}
        if nearest and (new := sorted(present - self._compared)):
            for key, match in _nearest_among(table, list(nearest), new, table.take(new)).items():
                nearest[key] = max(nearest[key], match, key=lambda each: each.similarity)
        nearest |= _nearest_among(table, sorted(asked - nearest.keys()), table.keys, table.matrix)
        self._compared, self._nearest = present, nearest
        return 1 - np.array([nearest[key].similarity for key in keys], np.float32)


def _nearest_among(
    table: VectorTable, keys: list[int], others: list[int], theirs: Matrix
) -> dict[int, Match]:
    found = {}
    for start in range(0, len(keys), CHUNK):
        chunk = keys[start : start + CHUNK]
        similarities = table.take(chunk) @ theirs.T
        similarities[similarities > 1 - COPY] = -1  # the vector itself is among its copies
        for key, row, best in zip(chunk, similarities, similarities.argmax(axis=1), strict=True):
            found[key] = Match(others[best], float(row[best]))
    return found

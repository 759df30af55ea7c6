"""Requests that count as known in every context."""

from collections.abc import Sequence
from math import inf

from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.base import derive_id
from openworld.schemas.vector import Matrix, Vector


class KnownTexts:
    """Shared by the contexts of a worker, and never changed or stored."""

    def __init__(self, texts: Sequence[str], vectors: Matrix) -> None:
        self.ids = [derive_id("known_text", text) for text in texts]
        self.table = VectorTable(range(len(texts)), vectors)

    def best(self, vector: Vector, rival: Match | None = None) -> Match | None:
        """Return the nearest text, unless `rival` is nearer."""
        if self.table.matrix.shape[1:] != vector.shape:  # a context of ready vectors from another model
            return None
        return next(iter(self.table.within(vector, rival.distance if rival else inf, 1)), None)

"""Requests that count as known in every context."""

from collections.abc import Sequence

from openworld.operators.common.vectors import Match, VectorTable
from openworld.schemas.base import derive_id
from openworld.schemas.vector import Matrix, Vector


class KnownTexts:
    """Shared by the contexts of a worker, and never changed or stored."""

    def __init__(self, texts: Sequence[str], vectors: Matrix) -> None:
        self.ids = [derive_id("known_text", text) for text in texts]
        self.table = VectorTable(range(len(texts)), vectors)

    def best(self, vector: Vector) -> Match | None:
        if self.table.matrix.shape[1:] != vector.shape:  # a context of ready vectors from another model
            return None
        return next(iter(self.table.nearest(vector)), None)

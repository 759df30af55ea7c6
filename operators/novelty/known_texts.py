"""Requests that count as known in every context."""

from collections.abc import Sequence
from math import inf

from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.base import derive_id
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix, Vector
from openworld.schemas.work import Embed


class KnownTexts:
    """Shared by the contexts of a worker, and never changed or stored."""

    def __init__(self, texts: Sequence[str], vectors: Matrix) -> None:
        self._texts = texts
        self._by_pipeline: dict[Pipeline, KnownTexts] = {}
        self.ids = [derive_id("known_text", text) for text in texts]
        self.table = VectorTable(range(len(texts)), vectors)

    def by(self, pipeline: Pipeline, embed: Embed) -> "KnownTexts":
        """Return them as a context's own pipeline embeds them."""
        if pipeline not in self._by_pipeline:
            self._by_pipeline[pipeline] = KnownTexts(self._texts, embed(pipeline, self._texts))
        return self._by_pipeline[pipeline]

    def best(self, vector: Vector, rival: Match | None = None) -> Match | None:
        """Return the nearest text, unless `rival` is nearer."""
        if self.table.matrix.shape[1:] != vector.shape:  # a context of ready vectors from another model
            return None
        return self.table.nearest(vector, rival.distance if rival else inf)

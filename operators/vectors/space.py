"""The vectors of the pipeline that a context is moving to."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import Matrix
from openworld.schemas.work import Embed, Work


class Space:
    def __init__(self, work: Work, embed: Embed | None, texts: Iterable[str]) -> None:
        """`work` changes the pipeline. `texts` are embedded at once, and any others singly."""
        assert embed
        assert work.pipeline
        assert work.background is not None
        self.background, self.length = work.background, len(work.background)
        self._embed, self._pipeline = embed, work.pipeline
        self._vectors: dict[str, np.ndarray] = {}
        self._add(texts)

    def vectors(self, texts: Sequence[str]) -> Matrix:
        self._add(texts)
        return np.array([self._vectors[text] for text in texts], np.float32).reshape(-1, self.length)

    def table(self, texts: Mapping[int, str]) -> VectorTable:
        return VectorTable(texts, self.vectors(list(texts.values()))) if texts else VectorTable()

    def _add(self, texts: Iterable[str]) -> None:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._embed(self._pipeline, new), strict=True))

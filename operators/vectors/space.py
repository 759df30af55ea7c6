"""The vectors of the pipeline that a context is moving to."""

from collections.abc import Mapping, Sequence

import numpy as np

from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import Matrix
from openworld.schemas.work import Embed, Work


class Space:
    """It embeds each distinct text once."""

    def __init__(self, work: Work, embed: Embed | None) -> None:
        assert embed
        assert work.pipeline
        assert work.background is not None
        self.background, self.length = work.background, len(work.background)
        self._embed, self._pipeline = embed, work.pipeline
        self._vectors: dict[str, np.ndarray] = {}

    def vectors(self, texts: Sequence[str]) -> Matrix:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._embed(self._pipeline, new), strict=True))
        return np.array([self._vectors[text] for text in texts], np.float32).reshape(-1, self.length)

    def table(self, texts: Mapping[int, str]) -> VectorTable:
        return VectorTable(texts, self.vectors(list(texts.values()))) if texts else VectorTable()

"""Embed a corpus once with the product's own embedder, and keep the vectors."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.flows.embedding.background import UNRELATED_TEXTS
from openworld.schemas.base import derive_id
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.vector import Matrix, Vector, on_grid

CACHE = Path(".cache/vectors")


class Embedded(NamedTuple):
    vectors: Matrix
    background: Vector


def embed_corpus(texts: Sequence[str], settings: EmbeddingConfig) -> Embedded:
    pipeline = choose_pipeline(settings, None)
    path = CACHE / f"{derive_id(repr(pipeline), texts)}.npy"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, load_embedder(pipeline, settings).embed([*texts, *UNRELATED_TEXTS]).astype(np.float16))
    vectors = np.load(path).astype(np.float32)
    return Embedded(vectors[: len(texts)], on_grid(vectors[len(texts) :].mean(axis=0)))

"""What every backend shares: clipping, masking, the cache, batches and the grid."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Protocol, TypeVar

import numpy as np
from cachetools import LRUCache

from openworld.flows.embedding.files import folder_digest
from openworld.flows.embedding.masking import mask
from openworld.operators.text.words import CUT
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import UsageError
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix, Vector, unit
from openworld.schemas.work import Embed

# Kept from each end of a text. More than a model's window holds, and it bounds the cost of a huge text.
_END_CHARACTERS = 2_000
# About 20 MB for short requests, and 60 MB at worst for ASCII.
_CACHED_TEXTS = 10_000
# The most tokens in a batch. More is no faster, and a runtime keeps the memory that its largest batch took.
_BATCH_TOKENS = 384

T = TypeVar("T")


class Encoder(Protocol):
    """A backend. A text's row must not depend on the other texts, or a replay would differ."""

    def encode(self, texts: Sequence[str]) -> Matrix: ...


class Embedder:
    """Turns texts into unit vectors on the grid. It loads its encoder on first use, and is thread-safe."""

    def __init__(self, load: Callable[[], Encoder], *, masked: bool, prefix: str = "") -> None:
        self._load = cache(load)
        self._masked = masked
        self._prefix = prefix
        self._cache: LRUCache[str, Vector] = LRUCache(_CACHED_TEXTS)
        self._lock = Lock()

    def embed(self, texts: Sequence[str]) -> Matrix:
        """Return one row per text, never zero. No texts give an empty matrix and load nothing."""
        if not texts:
            return np.empty((0, 0), dtype=np.float32)
        clipped = (_clip(text.replace(CUT, " ")) for text in texts)
        prepared = [mask(text) if self._masked else text for text in clipped]
        with self._lock:
            vectors = {text: self._cache[text] for text in prepared if text in self._cache}
            if new := [text for text in dict.fromkeys(prepared) if text not in vectors]:
                for text, vector in zip(new, self._encode(new), strict=True):
                    vectors[text] = self._cache[text] = vector.copy()  # a view would keep its batch alive
        return np.stack([vectors[text] for text in prepared])

    def _encode(self, texts: list[str]) -> Matrix:
        encoded = self._load().encode([self._prefix + text for text in texts])
        vectors = unit(np.nan_to_num(encoded, nan=0, posinf=0, neginf=0))
        vectors[~vectors.any(axis=1), 0] = 1  # texts that mean nothing to the encoder share one direction
        return vectors


def load_embedder(pipeline: Pipeline, settings: EmbeddingConfig) -> Embedder:
    """Return the pipeline's embedder. Nothing is imported, read or downloaded until it is first used."""
    load = partial(_load_encoder, pipeline, settings)
    return Embedder(load, masked=bool(pipeline.masking), prefix=pipeline.prefix)


def load_models(settings: EmbeddingConfig) -> Embed:
    """Return a function that embeds with any pipeline, and keeps each model loaded."""
    embedder = cache(partial(load_embedder, settings=settings))
    return lambda pipeline, texts: embedder(pipeline).embed(texts)


def _load_encoder(pipeline: Pipeline, settings: EmbeddingConfig) -> Encoder:
    folder = Path(pipeline.model)
    if folder.is_absolute() and folder_digest(folder, pipeline.backend) != pipeline.digest:
        raise UsageError(
            f"the model in {folder} is not the one that made this state: restore it, "
            "or name it in embedding.model to embed what the state holds again"
        )
    match pipeline.backend:
        case "onnx":
            from openworld.flows.embedding.onnx import OnnxEncoder

            return OnnxEncoder(pipeline, settings)
        case "sentence-transformers":
            from openworld.flows.embedding.transformer import TransformerEncoder

            return TransformerEncoder(pipeline.model, settings)
        case "projection":
            from openworld.flows.embedding.projection import ProjectionEncoder

            return ProjectionEncoder()


def run_unpadded(
    run: Callable[[list[T]], Matrix], items: Sequence[T], lengths: Sequence[int], most: int, threads: int = 1
) -> Matrix:
    """Run up to `most` items of equal token length together, and return their rows in the items' order.

    Padding would let a text's batch mates move its vector. Each thread runs whole batches, because
    threads that shared so small a batch would mostly wait for each other.
    """
    by_length = defaultdict(list)
    for row, length in enumerate(lengths):
        by_length[length].append(row)
    batches = []
    for length, rows in by_length.items():
        size = max(1, min(most, _BATCH_TOKENS // max(1, length)))
        batches += [rows[start : start + size] for start in range(0, len(rows), size)]
    with ThreadPoolExecutor(threads, "embedding") as pool:  # it starts no thread until it is used
        each = pool.map if threads > 1 and len(batches) > 1 else map
        outputs = list(each(run, ([items[row] for row in batch] for batch in batches)))
    return np.concatenate(outputs)[np.argsort(list(chain(*batches)))]


def _clip(text: str) -> str:
    if len(text) <= 2 * _END_CHARACTERS:
        return text
    return f"{text[:_END_CHARACTERS]} {text[-_END_CHARACTERS:]}"

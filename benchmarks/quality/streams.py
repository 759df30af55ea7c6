"""The labelled corpora, with their vectors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from benchmarks.vectors import Embedded, embed_corpus
from openworld.schemas.config import EmbeddingConfig

DEFAULT_MODEL = EmbeddingConfig()
NARROW_MODEL = EmbeddingConfig(backend="sentence-transformers", model="intfloat/e5-small-v2")


@dataclass
class Corpus:
    name: str
    rows: list[tuple[str, str]]  # text and label
    model: EmbeddingConfig = DEFAULT_MODEL

    @cached_property
    def embedded(self) -> Embedded:
        return embed_corpus([text for text, _ in self.rows], self.model)

    def broadened(self, topics: int, *, keep: str) -> "Corpus":
        """Merge related intents into a few broad topics, by Ward's method on their centroids."""
        vectors, labels = self.embedded.vectors, np.array([label for _, label in self.rows])
        intents = sorted(set(labels) - {keep})
        centroids = np.array([vectors[labels == intent].mean(axis=0) for intent in intents]) - vectors.mean(
            axis=0
        )
        centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
        topic = dict(zip(intents, fcluster(linkage(centroids, "ward"), topics, "maxclust"), strict=True))
        return Corpus(self.name, [(text, str(topic.get(label, label))) for text, label in self.rows])

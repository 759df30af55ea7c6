"""Text to vectors. Importing this package loads no model and no runtime."""

from openworld.flows.embedding.embedder import Embedder, load_embedder
from openworld.flows.embedding.pipeline import Pipeline, choose_pipeline

__all__ = ["Embedder", "Pipeline", "choose_pipeline", "load_embedder"]

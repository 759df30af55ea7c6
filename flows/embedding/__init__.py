"""Text to vectors. Importing this package loads no model and no runtime."""

from openworld.flows.embedding.embedder import Embedder, load_embedder, load_models
from openworld.flows.embedding.pipeline import choose_pipeline, choose_pipelines

__all__ = ["Embedder", "choose_pipeline", "choose_pipelines", "load_embedder", "load_models"]

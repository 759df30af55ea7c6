"""Any sentence-transformers model, on the CPU or a GPU. It is an extra, because PyTorch is large."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from openworld.flows.embedding.embedder import run_unpadded
from openworld.flows.embedding.hub import downloading, first_line, quietly
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError, UsageError
from openworld.schemas.vector import Matrix

_SPARE_TOKENS = 8  # for the model's own markers, and for words that split anew at the cut
# Shortest first. Maths libraries keep special kernels for tiny matrices, so a shorter text runs alone.
_PROBES = (
    "where is it",
    "please find my last order",
    "move my meeting to the afternoon and tell them all why",
)
_PROBE_COPIES = 12


class TransformerEncoder:
    def __init__(self, model: str, settings: EmbeddingConfig) -> None:
        self._model = _load(model)
        try:
            self._model.to(settings.device)
        except (RuntimeError, AssertionError) as error:  # PyTorch asserts that it was built for the device
            raise UsageError(f"embedding.device {settings.device!r}: {first_line(error)}") from error
        self._shortest_batched = len(self._spans(_PROBES[0]))
        with _one_thread():
            self._batch_size = settings.batch_size if self._batching_is_exact() else 1

    def encode(self, texts: Sequence[str]) -> Matrix:
        fitted = [self._fit(text) for text in texts]
        lengths = [len(self._spans(text)) for text in fitted]
        with _one_thread():
            return run_unpadded(self._run, fitted, lengths, self._batch_size)

    def _run(self, batch: list[str]) -> Matrix:
        size = len(batch) if len(self._spans(batch[0])) >= self._shortest_batched else 1
        vectors = self._model.encode(batch, batch_size=size, show_progress_bar=False)
        return np.asarray(vectors, dtype=np.float32)

    def _batching_is_exact(self) -> bool:
        """On some processors and GPUs, PyTorch picks a kernel by the size of the batch. Find out."""
        if not self._shortest_batched:
            return False
        return all((self._run([text] * _PROBE_COPIES) == self._run([text])).all() for text in _PROBES)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """Return where each token lies in the text, or nothing if this model's tokenizer cannot tell."""
        tokenizer = self._model.tokenizer
        if not getattr(tokenizer, "is_fast", False):
            return []
        tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return list(tokens["offset_mapping"])

    def _fit(self, text: str) -> str:
        """Cut the middle out of a text that is too long, where the library would cut off its end."""
        spans = self._spans(text)
        window = self._model.max_seq_length
        if not window or len(spans) <= window - _SPARE_TOKENS:
            return text
        half = (window - _SPARE_TOKENS) // 2
        return f"{text[: spans[half - 1][1]]} {text[spans[-half][0] :]}"


@contextmanager
def _one_thread() -> Iterator[None]:
    """PyTorch splits sums between its threads, so their number moves a vector's last bits."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging as transformers_logging
    except ImportError as error:
        raise UsageError(
            f"the sentence-transformers backend is not installed ({first_line(error)}): "
            "in openworld's source folder, run pip install '.[sentence-transformers]'"
        ) from error
    with quietly("transformers", "sentence_transformers"), ExitStack() as undo:
        if transformers_logging.is_progress_bar_enabled():
            transformers_logging.disable_progress_bar()
            undo.callback(transformers_logging.enable_progress_bar)
        try:
            return SentenceTransformer(model, device="cpu", local_files_only=True)
        except Exception as error:  # it passes on the errors of four libraries
            if Path(model).is_absolute():
                raise OpenworldError(f"cannot load the model in {model}: {first_line(error)}") from error
        with downloading(model):
            return SentenceTransformer(model, device="cpu")

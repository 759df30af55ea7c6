"""A sentence model on ONNX Runtime: the default, which needs no PyTorch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from openworld.flows.embedding import hub
from openworld.flows.embedding.batches import run_unpadded
from openworld.flows.embedding.files import SENTENCE_SETTINGS, TOKENIZER, onnx_weights, read_settings
from openworld.flows.embedding.graphs import open_graph
from openworld.flows.embedding.pooling import own_modes, pool
from openworld.flows.system.tuning import usable_cores
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix

_WINDOW = 256  # tokens, unless the model asks for fewer. Attention costs the square of it


class OnnxEncoder:
    def __init__(self, pipeline: Pipeline, settings: EmbeddingConfig) -> None:
        model, precision = pipeline.model, pipeline.precision
        folder = Path(model) if Path(model).is_absolute() else hub.settings_folder(model)

        def weights() -> Path:
            return (onnx_weights(folder) or folder) if Path(model).is_absolute() else hub.weights(model)

        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            # A folder in the hub's cache is named by its revision.
            self._session = open_graph(pipeline.digest or str(folder), weights, precision)
            self._pooling = own_modes(folder)
            window = read_settings(folder / SENTENCE_SETTINGS).get("max_seq_length") or _WINDOW
        except OpenworldError:
            raise
        except Exception as error:  # both libraries raise bare exceptions from native code
            raise OpenworldError(f"cannot load the model in {folder}: {hub.first_line(error)}") from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._half_window = min(int(window), _WINDOW) // 2
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._batch_size = settings.batch_size
        self._precision = precision
        self._threads = settings.threads or usable_cores()

    def encode(self, texts: Sequence[str]) -> Matrix:
        tokens = [self._tokenize(text) for text in texts]
        lengths = [len(ids) for ids in tokens]
        return run_unpadded(self._run, tokens, lengths, self._batch_size, self._precision, self._threads)

    def _tokenize(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text).ids or [0]
        half = self._half_window
        return ids if len(ids) <= 2 * half else ids[:half] + ids[-half:]

    def _run(self, batch: list[list[int]]) -> Matrix:
        ids = np.array(batch, dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        feed["position_ids"] = np.zeros_like(ids) + np.arange(ids.shape[1])  # decoder models ask for them
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        if output.ndim == 3:  # a vector per token, still to be pooled
            output = pool(output, self._pooling)
        return np.asarray(output, dtype=np.float32)

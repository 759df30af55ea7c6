"""A sentence model on ONNX Runtime: the default, which needs no PyTorch."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from openworld.flows.common.tuning import usable_cores
from openworld.flows.embedding.batches import run_unpadded
from openworld.flows.embedding.files import SENTENCE_SETTINGS, TOKENIZER, onnx_weights, read_settings
from openworld.flows.embedding.hub import first_line, onnx_folder
from openworld.flows.embedding.pipeline import OWN_POOLING, VERSION, Precision
from openworld.flows.embedding.pooling import is_as_in_version_1, own_modes, pool, version_1_modes
from openworld.flows.embedding.quantize import quantize
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.vector import Matrix

_WINDOW = 256  # tokens, unless the model asks for fewer. Attention costs the square of it

_log = logging.getLogger(__name__)


class OnnxEncoder:
    def __init__(
        self, model: str, precision: Precision, settings: EmbeddingConfig, version: int = VERSION
    ) -> None:
        folder = Path(model) if Path(model).is_absolute() else onnx_folder(model)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._session = _open_model(onnx_weights(folder) or folder, precision)
            self._pooling = own_modes(folder) if version >= OWN_POOLING else version_1_modes(folder)
            window = read_settings(folder / SENTENCE_SETTINGS).get("max_seq_length") or _WINDOW
        except Exception as error:  # both libraries raise bare exceptions from native code
            raise OpenworldError(f"cannot load the model in {folder}: {first_line(error)}") from error
        if version < OWN_POOLING and not is_as_in_version_1(str(folder)):
            _log.warning(
                "This state goes on pooling %s by %s. A new --state would use the model's own pooling.",
                model,
                self._pooling[0],
            )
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


def _open_model(weights: Path, precision: Precision) -> Any:
    if precision == "float32":
        return _open_session(str(weights))
    try:
        return _open_session(quantize(weights))
    except (MemoryError, OSError):  # these may pass, and the next run would then make other vectors
        raise
    except Exception as error:
        session = _open_session(str(weights))
        _log.warning("%s cannot be rewritten to int8 (%s), so it runs as it is", weights, first_line(error))
        return session


def _open_session(model: str | bytes) -> Any:
    # ONNX Runtime reports to its maker unless told not to, and reads this as it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # `run_unpadded` has the threads
    options.log_severity_level = 4  # its errors arrive as exceptions too
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

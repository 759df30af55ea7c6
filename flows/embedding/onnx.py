"""A sentence model on ONNX Runtime: the default, which needs no PyTorch."""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from openworld.flows.common.tuning import usable_cores
from openworld.flows.embedding.batches import run_unpadded
from openworld.flows.embedding.files import POOLING, SENTENCE_SETTINGS, TOKENIZER, onnx_weights
from openworld.flows.embedding.hub import first_line, onnx_folder
from openworld.flows.embedding.pipeline import Precision
from openworld.flows.embedding.quantize import quantize
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.vector import Matrix

_WINDOW = 256  # tokens, unless the model asks for fewer. Attention costs the square of it

_log = logging.getLogger(__name__)


class OnnxEncoder:
    def __init__(self, model: str, precision: Precision, settings: EmbeddingConfig) -> None:
        folder = Path(model) if Path(model).is_absolute() else onnx_folder(model)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._session = _open_model(onnx_weights(folder) or folder, precision)
            self._first_token = bool(_read_settings(folder / POOLING).get("pooling_mode_cls_token"))
            window = _read_settings(folder / SENTENCE_SETTINGS).get("max_seq_length") or _WINDOW
        except Exception as error:  # both libraries raise bare exceptions from native code
            raise OpenworldError(f"cannot load the model in {folder}: {first_line(error)}") from error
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
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        if output.ndim == 3:  # a vector per token, still to be pooled
            output = output[:, 0] if self._first_token else output.mean(axis=1, dtype=np.float64)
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


def _read_settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}

"""A sentence model on ONNX Runtime: the default, which needs no PyTorch."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from tokenizers import Tokenizer

from openworld.flows.embedding import files, hub
from openworld.flows.embedding.embedder import run_unpadded
from openworld.flows.system.tuning import usable_cores
from openworld.schemas.base import derive_id
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pipeline import Pipeline
from openworld.schemas.vector import Matrix

_WINDOW = 256  # tokens, unless the model asks for fewer. Attention costs the square of it
_FORMAT = 3  # of the 8-bit graphs in the cache. Raise it when `bert` or `quantize` changes what they compute

# The ways from a vector per token to one per text. No batch is padded, so every token counts.
_POOLINGS: dict[str, Callable[[Matrix], Matrix]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1, dtype=np.float64),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=1, dtype=np.float64) / np.sqrt(tokens.shape[1]),
    "weightedmean": lambda tokens: np.average(tokens, axis=1, weights=np.arange(1, tokens.shape[1] + 1)),
    "lasttoken": lambda tokens: tokens[:, -1],
}

_log = logging.getLogger(__name__)


class OnnxEncoder:
    def __init__(self, pipeline: Pipeline, settings: EmbeddingConfig) -> None:
        model = pipeline.model
        folder = Path(model) if Path(model).is_absolute() else hub.settings_folder(model)

        def weights() -> Path:
            return files.onnx_weights(folder) if Path(model).is_absolute() else hub.weights(model)

        try:
            self._tokenizer = Tokenizer.from_file(str(folder / files.TOKENIZER))
            if pipeline.precision == "int8":  # a folder in the hub's cache is named by its revision
                self._session = _open_int8(pipeline.digest or str(folder), weights)
            else:
                self._session = _open_float32(weights())
            self._poolings = _poolings(files.read_json(folder / files.POOLING))
            window = files.read_json(folder / files.SENTENCE_SETTINGS).get("max_seq_length") or _WINDOW
        except OpenworldError:
            raise
        except Exception as error:  # both libraries raise bare exceptions from native code
            raise OpenworldError(f"cannot load the model in {folder}: {hub.first_line(error)}") from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._half_window = min(int(window), _WINDOW) // 2
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._batch_size = settings.batch_size
        self._threads = settings.threads or usable_cores()

    def encode(self, texts: Sequence[str]) -> Matrix:
        tokens = list(map(self._tokenize, texts))
        return run_unpadded(self._run, tokens, list(map(len, tokens)), self._batch_size, self._threads)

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
            output = np.concatenate([pool(output) for pool in self._poolings], axis=1)
        return np.asarray(output, dtype=np.float32)


def _poolings(settings: dict[str, Any]) -> list[Callable[[Matrix], Matrix]]:
    """Older files have a flag for each way, such as `pooling_mode_cls_token`, in place of its name."""
    ends = "", "_token", "_tokens"
    flagged = [mode for mode in _POOLINGS if any(settings.get(f"pooling_mode_{mode}{end}") for end in ends)]
    named = settings.get("pooling_mode") or flagged or "mean"
    modes = [str(mode).lower() for mode in (named if isinstance(named, list) else [named])]
    if unknown := [mode for mode in modes if mode not in _POOLINGS]:
        known = ", ".join(_POOLINGS)
        raise ValueError(f"{files.POOLING} asks for the pooling {unknown[0]!r}, which is none of {known}")
    return [_POOLINGS[mode] for mode in modes]


def _open_int8(identity: str, weights: Callable[[], Path]) -> Any:
    """The graph is made once, and kept in the user's cache. `identity` changes with the weights."""
    kept = user_cache_path("openworld") / f"{derive_id(identity, _FORMAT)}.onnx"
    with suppress(Exception):  # one that is missing or damaged is made again
        return _open(str(kept))

    from openworld.flows.embedding import quantize

    path = weights()
    try:
        graph = quantize.in_8_bits(path)
        session = _open(graph.SerializeToString())
    except (MemoryError, OSError):  # these may pass, and the next run would then make other vectors
        raise
    except Exception as error:
        session = _open_float32(path)
        _log.warning("%s cannot be rewritten to int8 (%s), so it runs as it is", path, hub.first_line(error))
        return session
    try:
        quantize.save(graph, kept)
    except OSError as error:
        _log.info("The 8-bit model is made at each start, as %s: %s", kept.parent, error.strerror)
    return session


def _open_float32(path: Path) -> Any:
    if path.name != files.SAFETENSORS:
        return _open(str(path))

    from openworld.flows.embedding import bert

    return _open(bert.build(path, small_table=False).SerializeToString())


def _open(model: str | bytes) -> Any:
    # ONNX Runtime reports to its maker unless told not to, and reads this as it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # `run_unpadded` has the threads
    options.log_severity_level = 4  # its errors arrive as exceptions too
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

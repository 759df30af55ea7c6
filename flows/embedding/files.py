"""A model's files in a folder."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from openworld.schemas.base import derive_id
from openworld.schemas.errors import UsageError

SAFETENSORS = "model.safetensors"
WEIGHTS = ("onnx/model.onnx", "model.onnx", SAFETENSORS)  # the first that exists is used
ARCHITECTURE = "config.json"
MODULES = "modules.json"
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
SENTENCE_SETTINGS = "sentence_bert_config.json"
SETTINGS = (POOLING, SENTENCE_SETTINGS, ARCHITECTURE, MODULES)  # a model may lack any of them


def is_folder_name(model: str) -> bool:
    """Tell a path from a name on the hub."""
    return model.startswith((".", "~", "/")) or model.count("/") > 1 or os.path.isdir(model)  # noqa: PTH112


def onnx_weights(folder: Path) -> Path:
    weights = next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / TOKENIZER).is_file():
        raise UsageError(
            f"embedding.model: {folder} must hold {TOKENIZER} and one of {', '.join(WEIGHTS)}. "
            'For other weights, set embedding.backend = "sentence-transformers"'
        )
    return weights


def read_json(path: Path) -> Any:
    """A file that is missing holds no settings."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def folder_digest(folder: Path, backend: str) -> str:
    """Identify the model in a folder by its content, or say what the folder lacks."""
    try:
        if not folder.is_dir():
            raise UsageError(f"embedding.model: there is no folder {folder}")
        weights = [onnx_weights(folder)] if backend == "onnx" else _torch_weights(folder)
        files = [*weights, folder / TOKENIZER, folder / POOLING, folder / SENTENCE_SETTINGS]
        return derive_id(*(_file_digest(path) for path in files if path.is_file()))
    except OSError as error:
        raise UsageError(f"embedding.model: cannot read {error.filename}: {error.strerror}") from None


def _torch_weights(folder: Path) -> list[Path]:
    weights = sorted(folder.rglob("*.safetensors")) or sorted(folder.rglob("pytorch_model*.bin"))
    if not weights:
        raise UsageError(f"embedding.model: {folder} holds no PyTorch weights (*.safetensors)")
    return weights


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""Opens a model's graph on ONNX Runtime. One in 8 bits is made once, and kept in the user's cache folder."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_path

from openworld.flows.embedding.files import SAFETENSORS
from openworld.flows.embedding.hub import first_line
from openworld.schemas.base import derive_id
from openworld.schemas.pipeline import Precision

if TYPE_CHECKING:
    from onnx import ModelProto

_FORMAT = 2  # raise it with any change to `bert`, `quantize` or `_keep`

_log = logging.getLogger(__name__)


def open_graph(identity: str, weights: Callable[[], Path], precision: Precision) -> Any:
    """`identity` changes with the weights. They are asked for only if no graph of theirs is kept."""
    if precision == "float32":
        return _open_float32(weights())
    kept = user_cache_path("openworld") / f"{derive_id(identity, _FORMAT)}.onnx"
    with suppress(Exception):  # one that is missing or damaged is made again
        return _open(str(kept))

    from openworld.flows.embedding.quantize import quantize

    path = weights()
    try:
        graph = quantize(_read(path, small_table=True))
        session = _open(graph.SerializeToString())
    except (MemoryError, OSError):  # these may pass, and the next run would then make other vectors
        raise
    except Exception as error:
        session = _open_float32(path)
        _log.warning("%s cannot be rewritten to int8 (%s), so it runs as it is", path, first_line(error))
        return session
    _keep(graph, kept)
    return session


def _open_float32(path: Path) -> Any:
    return _open(
        _read(path, small_table=False).SerializeToString() if path.name == SAFETENSORS else str(path)
    )


def _read(path: Path, *, small_table: bool) -> "ModelProto":
    import onnx

    from openworld.flows.embedding import bert

    return bert.build(path, small_table=small_table) if path.name == SAFETENSORS else onnx.load(path)


def _keep(graph: "ModelProto", path: Path) -> None:
    """The weights get a file of their own, which the runtime maps into memory instead of copying."""
    import onnx

    weights = path.with_suffix(".weights")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:  # so that no other process reads half of it
            onnx.save(graph, Path(folder, path.name), save_as_external_data=True, location=weights.name)
            for file in Path(folder).glob(weights.name):  # a tiny model has none
                file.replace(weights)
            Path(folder, path.name).replace(path)
    except OSError as error:
        _log.info("The 8-bit model is made at each start, as %s: %s", path.parent, error.strerror)


def _open(model: str | bytes) -> Any:
    # ONNX Runtime reports to its maker unless told not to, and reads this as it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # `run_unpadded` has the threads
    options.log_severity_level = 4  # its errors arrive as exceptions too
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

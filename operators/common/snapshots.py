"""State as plain, versioned bytes: no class paths, so code can move without stranding it.

Each part keeps its data in a `msgspec.Struct`. Field names are the stored format: add a field
with a default, and raise `VERSION` for any other change.
"""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from openworld.operators.common.seen import Seen
from openworld.operators.common.vectors import VectorTable
from openworld.schemas.errors import OpenworldError

VERSION = 1

T = TypeVar("T")


def encode(state: msgspec.Struct) -> bytes:
    return msgspec.msgpack.encode((VERSION, state), enc_hook=_to_plain)


def decode(snapshot: bytes, kind: type[T]) -> T:
    version, body = msgspec.msgpack.decode(snapshot, type=tuple[int, msgspec.Raw])
    if version > VERSION:
        raise OpenworldError(
            f"the snapshot has format {version}, and this openworld reads up to {VERSION}: upgrade it"
        )
    return msgspec.msgpack.decode(body, type=kind, dec_hook=_from_plain)


def _to_plain(value: object) -> object:
    match value:
        case Seen():
            return bytes(value)
        case VectorTable():  # its vectors are on the grid, which float16 holds exactly
            return value.keys, value.matrix.astype("<f2")
        case np.ndarray():
            return value.dtype.str, value.shape, value.tobytes()
    raise NotImplementedError(f"{type(value).__name__} has no stored form")


def _from_plain(kind: Any, plain: Any) -> object:
    if kind is Seen:
        return Seen(plain)
    if kind is VectorTable:
        keys, matrix = plain
        return VectorTable(keys, _array(*matrix).astype(np.float32))
    return _array(*plain)


def _array(dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    return np.frombuffer(data, dtype).reshape(shape).copy()

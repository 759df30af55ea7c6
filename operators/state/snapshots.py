"""State as plain, versioned bytes with a checksum. It holds no class paths, so code can move.

Each part keeps its data in a `msgspec.Struct`, whose field names are the stored format. A new field
with a default (at the end, if the struct is `array_like`) needs nothing more. Any other change needs
a migration in `operators/migrations`. With `forbid_unknown_fields`, a missed one is an error.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar, get_args

import msgspec
import numpy as np
from backports import zstd
from numpy.typing import NDArray

from openworld.operators.vectors.table import VectorTable
from openworld.schemas.errors import OpenworldError

VERSION = 3
_COMPRESSED = b"\x28\xb5\x2f\xfd"  # how a zstd frame starts
_WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)

T = TypeVar("T")
# Takes one version's data as msgpack gives it, and returns the next version's. It may change its
# argument, and its result may hold structs, arrays and whatever else `encode` takes.
Migration: TypeAlias = Callable[[Any], Any]


class DamagedSnapshotError(OpenworldError):
    """Its message gives only the cause. Whoever knows where the snapshot lay adds the place and remedy."""


def encode(state: object) -> bytes:
    return _seal(_pack(state))


def compress(snapshot: bytes) -> bytes:
    """Return a snapshot that reads the same, at about half the size."""
    return zstd.compress(snapshot, level=1)


def decode(snapshot: bytes, kind: type[T]) -> T:
    """Read a snapshot of this version. One from a disk goes through `upgrade` first."""
    with reading(kind):
        version, body = _unseal(snapshot)
        if version != VERSION:
            raise ValueError(f"it has format {version}, and was not migrated")
        return _unpack(body, kind)


def upgrade(snapshot: bytes, kind: type, migrations: Mapping[int, Migration]) -> bytes:
    """Check a snapshot, and bring it to this version. `migrations` are keyed by the version they read."""
    with reading(kind):
        version, body = _unseal(snapshot)
        if version == VERSION:
            return snapshot
        for old in range(version, VERSION):
            body = msgspec.Raw(_pack(migrations[old](msgspec.msgpack.decode(body))))
        return encode(_unpack(body, kind))


def rewrite(snapshot: bytes, change: Migration) -> bytes:
    """Return a snapshot of the same version and shape, with other values in it."""
    with reading(object):
        version, body = _unseal(snapshot)
        body = msgspec.Raw(_pack(change(msgspec.msgpack.decode(body))))
    return msgspec.msgpack.encode((1, body)) if version == 1 else _seal(body, version)


def unchanged(plain: Any) -> Any:
    """The migration of a kind that at most gained fields with defaults."""
    return plain


def from_plain(plain: Any, kind: type[T]) -> T:
    """For migrations: read a part of the old data as one of today's structs, arrays or tables."""
    return _unpack(_pack(plain), kind)


@contextmanager
def reading(kind: type) -> Iterator[None]:
    """Report data of the wrong shape as damage. Version 1 has no checksum, so nothing else shows it."""
    try:
        yield
    except (msgspec.DecodeError, zstd.ZstdError, *_WRONG_SHAPE) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        shown = cause[:200].encode("unicode_escape").decode()  # it may quote damaged bytes
        name = (*get_args(kind), kind)[0].__name__.lstrip("_")  # a list goes by its items
        raise DamagedSnapshotError(f"a snapshot of {name}: {shown}") from error


def _seal(body: bytes | msgspec.Raw, version: int = VERSION) -> bytes:
    """Later versions must keep this envelope, so that a newer snapshot can be told from a damaged one."""
    return msgspec.msgpack.encode((version, (_checksum(version, body), msgspec.Raw(body))))


def _unseal(snapshot: bytes) -> tuple[int, msgspec.Raw]:
    if snapshot.startswith(_COMPRESSED):
        snapshot = zstd.decompress(snapshot)
    version, body = msgspec.msgpack.decode(snapshot, type=tuple[int, msgspec.Raw])
    if version == 1:
        return version, body
    checksum, body = msgspec.msgpack.decode(body, type=tuple[int, msgspec.Raw])
    if checksum != _checksum(version, body):
        raise ValueError("its checksum does not match its content")
    if version > VERSION:
        raise OpenworldError(
            f"the snapshot has format {version}, and this openworld reads up to {VERSION}: upgrade it"
        )
    return version, body


def _checksum(version: int, body: bytes | msgspec.Raw) -> int:
    return zlib.crc32(body, version)


def _pack(state: object) -> bytes:
    return msgspec.msgpack.encode(state, enc_hook=_to_stored)


def _unpack(body: bytes | msgspec.Raw, kind: type[T]) -> T:
    return msgspec.msgpack.decode(body, type=kind, dec_hook=_from_stored)


def _to_stored(value: object) -> object:
    match value:
        case VectorTable():  # its vectors are on the grid, which float16 holds exactly
            return value.keys, value.matrix.astype("<f2")
        case np.ndarray():
            return value.dtype.str, value.shape, value.tobytes()
    raise NotImplementedError(f"{type(value).__name__} has no stored form")


def _from_stored(kind: Any, plain: Any) -> object:
    if kind is VectorTable:
        keys, matrix = msgspec.convert(plain[0], list[int]), _array(*plain[1]).astype(np.float32)
        if len(set(keys)) != len(matrix) or not np.isfinite(matrix).all():
            raise ValueError("a table of vectors is garbled")
        return VectorTable(keys, matrix)
    return _array(*plain)


def _array(dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    return np.frombuffer(data, dtype).reshape(shape).copy()

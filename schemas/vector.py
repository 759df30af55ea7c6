"""Vectors on a grid that makes their dot products exact.

Every component is a multiple of 2**-11. Each partial sum of a dot product between two such unit
vectors then fits a float32 without rounding, so a similarity is the same whatever the batch size,
summation order or processor. The grid also fits float16, which halves a snapshot at no loss.
"""

from collections.abc import Sequence
from math import sqrt
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector: TypeAlias = NDArray[np.float32]
Matrix: TypeAlias = NDArray[np.float32]

_GRID = 2.0**11
_TINY = 1e-150  # stands in for a length of zero
_LEVELS = 7  # on each side of zero, in a coarse vector
_HALVES = np.array([divmod(byte, 16) for byte in range(256)], np.float32) - _LEVELS  # what each byte holds
_BLOCK = 64  # rows worked on at once, which then stay in the cache


def on_grid(values: ArrayLike) -> Vector:
    steps = np.multiply(values, _GRID)
    vector: Vector = np.rint(steps, out=steps).astype(np.float32, copy=False)
    vector /= _GRID
    return vector


def unit(values: ArrayLike) -> Vector:
    """Scale a vector, or each row of a matrix, to length 1 on the grid. A zero vector stays zero."""
    array = np.asarray(values)
    if array.ndim > 1 and len(array) > _BLOCK:
        return np.concatenate([unit(array[n : n + _BLOCK]) for n in range(0, len(array), _BLOCK)])
    wide = array.astype(np.float64, copy=False)
    if array.ndim == 1:  # the usual case, where NumPy's own overhead is most of the cost
        return on_grid(wide / max(sqrt(wide @ wide), _TINY))
    length = np.sqrt(np.vecdot(wide, wide))[..., None]
    return on_grid(wide / np.maximum(length, _TINY))


def pack(vector: np.ndarray) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack(vector: bytes) -> Vector:
    return np.frombuffer(vector, "<f2").astype(np.float32)


def stack(vectors: Sequence[bytes], length: int) -> Matrix:
    return unpack(b"".join(vectors)).reshape(len(vectors), length)


def coarse(vector: Vector) -> bytes:
    """Return a direction in four bits a component, which is enough to rank its neighbours."""
    return coarse_rows(vector[None])[0]


def coarse_rows(vectors: Matrix) -> list[bytes]:
    count, length = vectors.shape
    largest = np.abs(vectors).max(axis=1, keepdims=True)
    levels = np.full((count, length + length % 2), _LEVELS, np.uint8)
    levels[:, :length] = np.rint(vectors * (_LEVELS / np.where(largest, largest, 1))) + _LEVELS
    return [row.tobytes() for row in levels[:, ::2] << 4 | levels[:, 1::2]]


def from_coarse(directions: Sequence[bytes]) -> Matrix:
    """Return a unit vector for each. One of an odd length gains a last component of 0."""
    pairs = np.frombuffer(b"".join(directions), np.uint8)
    rows: Matrix = _HALVES.take(pairs, axis=0).reshape(len(directions), -1)
    rows /= np.sqrt(np.maximum(np.vecdot(rows, rows), 1))[:, None]
    return rows

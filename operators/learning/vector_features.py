"""What the risk model sees of a request's vector."""

from functools import lru_cache
from math import ceil, sqrt

import numpy as np

from openworld.schemas.vector import Vector

# Products of two components let a linear model tell a topic from its neighbours. More of them blur
# fewer topics together, and each costs 8 bytes of state and 2 of every write to the store.
PRODUCTS = 2_048
# The value of a feature that every request has. Higher follows the overall rate sooner, with more noise.
CONSTANT = 0.3


def feature_count(vector_length: int) -> int:
    return vector_length + PRODUCTS + 1


def features(vector: Vector, centre: Vector) -> Vector:
    """Only the direction from the traffic's centre counts, so a model's range of similarities does not."""
    length = len(vector)
    seen = np.empty(feature_count(length), np.float32)
    direction = _scale(np.subtract(vector, centre, out=seen[:length]))
    # Each component is paired with the next, then with the one after, until there are enough.
    laps, ring = _laps(length)
    later = np.ndarray((laps, length), np.float32, direction.take(ring), strides=direction.strides * 2)
    seen[length:-1] = _scale((later * direction).ravel()[:PRODUCTS])
    seen[-1] = CONSTANT
    return seen


def _scale(values: Vector) -> Vector:
    """NumPy's own sum adds in one order on every processor, which a matrix product does not."""
    values /= sqrt(np.add.reduce(values * values)) or 1.0
    return values


@lru_cache(maxsize=16)
def _laps(length: int) -> tuple[int, np.ndarray]:
    """Return how many partners a component has, and the components' places from the second, round again."""
    laps = ceil(PRODUCTS / length)
    return laps, np.arange(1, length + laps) % length

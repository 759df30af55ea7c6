"""What the risk model sees of a request's vector."""

from functools import lru_cache
from math import sqrt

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
    direction = _scaled(vector - centre)
    first, second = _pairs(len(vector))
    products = _scaled(direction.take(first) * direction.take(second))
    return np.concatenate((direction, products, (CONSTANT,)), dtype=np.float32)


def _scaled(values: Vector) -> Vector:
    """NumPy's own sum adds in one order on every processor, which a matrix product does not."""
    values /= sqrt(np.add.reduce(values * values)) or 1.0
    return values


@lru_cache(maxsize=16)
def _pairs(length: int) -> tuple[np.ndarray, np.ndarray]:
    """Pair each component with the next, then with the one after, until there are enough."""
    lap, first = np.divmod(np.arange(PRODUCTS), length)
    return first, (first + lap + 1) % length

"""Uncertainty in a rate."""

from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

Z_95 = 1.96


def wilson(hits: float, total: float, z: float = Z_95) -> tuple[float, float]:
    """Return the Wilson score interval of hits / total. With no trials, any rate is possible."""
    if total <= 0:
        return 0.0, 1.0
    centre = hits + z * z / 2
    margin = z * sqrt(hits * (total - hits) / total + z * z / 4)
    return max(0.0, (centre - margin) / (total + z * z)), min(1.0, (centre + margin) / (total + z * z))


def surprise(hits: ArrayLike, total: ArrayLike, rate: ArrayLike) -> np.ndarray:
    """Return the log-likelihood ratio, in nats, for their own rate against the one given."""
    own = np.minimum(np.maximum(np.divide(hits, np.maximum(total, 1e-9)), 1e-9), 1 - 1e-9)
    given = np.minimum(np.maximum(rate, 1e-6), 1 - 1e-6)
    return np.asarray(total * (own * np.log(own / given) + (1 - own) * np.log((1 - own) / (1 - given))))


def times_odds(rate: float, factor: float) -> float:
    """Return the rate whose odds are `factor` times this one's."""
    return rate * factor / (1 - rate + rate * factor)

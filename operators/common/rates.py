"""Uncertainty in a rate."""

from math import sqrt

Z_95 = 1.96


def wilson(hits: float, total: float, z: float = Z_95) -> tuple[float, float]:
    """Return the Wilson score interval of hits / total. With no trials, any rate is possible."""
    if total <= 0:
        return 0.0, 1.0
    centre = hits + z * z / 2
    margin = z * sqrt(hits * (total - hits) / total + z * z / 4)
    return max(0.0, (centre - margin) / (total + z * z)), min(1.0, (centre + margin) / (total + z * z))

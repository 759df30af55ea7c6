"""The one test of significance, the one estimate of an onset, and the one interval of a rate.

Evidence is a log-likelihood ratio, in nats.
"""

from math import sqrt

import numpy as np
from numpy.typing import ArrayLike

PROOF = 4.0  # needed after the penalty for multiple testing. More means fewer false alarms, but later ones
ONSET = 3.0  # the penalty for choosing an onset
CHANGE = 10.0  # needed to say that a series has changed: about one false call in e**10 outcomes
Z_95 = 1.96


def excess(hits: ArrayLike, runs: ArrayLike, rate: ArrayLike) -> np.ndarray:
    """Return the evidence that runs are hit more often than a known rate says."""
    return np.asarray(surprise(hits, runs, rate) * np.greater(hits, np.multiply(runs, rate)))


def difference(hits: ArrayLike, runs: ArrayLike, other_hits: ArrayLike, other_runs: ArrayLike) -> np.ndarray:
    """Return the evidence that some runs are hit more often than others are. This is the G-test."""
    pooled = np.add(hits, other_hits) / np.maximum(np.add(runs, other_runs), 1e-9)
    higher = np.multiply(hits, other_runs) > np.multiply(other_hits, runs)
    return np.asarray((surprise(hits, runs, pooled) + surprise(other_hits, other_runs, pooled)) * higher)


def rises(hits_before: ArrayLike, runs_before: ArrayLike, hits: ArrayLike, runs: ArrayLike) -> np.ndarray:
    """Return the evidence that a series has been hit more often since each of some places than until then."""
    return difference(
        np.subtract(hits, hits_before), np.subtract(runs, runs_before), hits_before, runs_before
    )


def onset(hit: np.ndarray, weights: np.ndarray) -> tuple[int, float]:
    """Return the hit from which a series is most surely hit more often, and the evidence for that."""
    places = np.flatnonzero(hit)
    if not len(places):
        return 0, 0.0
    hits, runs = np.cumsum(hit * weights), np.cumsum(weights)
    evidence = rises((hits - weights)[places], (runs - weights)[places], hits[-1], runs[-1])
    return int(places[evidence.argmax()]), float(evidence.max())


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

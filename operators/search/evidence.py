"""The one test of significance, and the one estimate of an onset.

Evidence is a log-likelihood ratio, in nats.
"""

import numpy as np
from numpy.typing import ArrayLike

from openworld.operators.search.rates import surprise

PROOF = 4.0  # beyond what a search gains by chance: false alarms, against delay
ONSET = 3.0  # what chance gains by the choice of an onset
CHANGE = 10.0  # that one known series has changed. A wrong call then takes about e**10 outcomes to come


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

"""The failure rate of all runs, from the few that were reviewed.

This is prediction-powered inference (Angelopoulos et al., 2023). The model takes out of each answer what it
had foreseen, which narrows the interval if it is good, and biases nothing if it is not. Each answer is
weighted by the inverse of its chance of being asked for.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from openworld.operators.search.evidence import wilson
from openworld.schemas.advice import FailureRate

MIN_ANSWERS = 10
_CAUTION = 10  # answers' worth of belief that the model does not help


class Answer(NamedTuple):
    failed: bool | None  # None if the run was passed over
    weight: float  # the inverse of its chance of being asked about, up to a common factor
    excess: float  # see `Draw`


class Census(NamedTuple):
    runs: int
    failures: int  # by given verdicts, reviewed or not
    unjudged: int
    unreached: int  # of those, the ones that came after the last question that was answered


def estimate(answers: Sequence[Answer], census: Census) -> FailureRate | None:
    """A run that was passed over, or that no review could have drawn, may have gone either way."""
    given = [each for each in answers if each.failed is not None]
    if len(given) < MIN_ANSWERS:
        return None
    reached = census.unjudged - census.unreached
    rate, _, _ = _rate(given, reached)
    _, low, _ = _rate([each._replace(failed=each.failed is True) for each in answers], reached)
    _, _, high = _rate([each._replace(failed=each.failed is not False) for each in answers], reached)
    counts = rate * census.unjudged, min(low, rate) * reached, max(high, rate) * reached + census.unreached
    return FailureRate(*(round((census.failures + count) / census.runs, 4) for count in counts))


def _rate(answers: Sequence[Answer], unjudged: int) -> tuple[float, float, float]:
    """Return the rate among the runs that still have no verdict, and its 95% interval."""
    failed, weights, excess = np.array(answers, float).T
    weights /= weights.sum()
    plain, centred = weights @ failed, excess - weights @ excess
    # Predictions count only as far as they have been right, as in PPI++.
    excess *= np.clip(weights @ (centred * failed) / (weights @ centred**2 + 1e-9), 0, 1)
    rate = weights @ (failed - excess)
    # The effective size of the sample: how many even draws, with no model, would be as exact.
    even = 1 / (weights @ weights)
    variance = weights**2 @ (failed - excess - rate) ** 2
    ratio = variance * even / (plain * (1 - plain)) if 1e-9 < plain < 1 - 1e-9 else 1.0
    size = (even - 1) * (even + _CAUTION) / (even * ratio + _CAUTION)
    size = size * unjudged / max(size + unjudged, 1e-9)  # the few runs that are left vary by chance too
    rate = min(max(float(rate), 0.0), 1.0)
    return rate, *wilson(rate * float(size), float(size))

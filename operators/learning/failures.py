"""The probability that a run failed, learned from the runs of its context that have a verdict.

It is a logistic regression, which River's AdaGrad fits one verdict at a time. It scores each run before it
learns from it. Those scores calibrate it (Platt, 1999), so it is no surer than it has proved on unseen runs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log
from typing import Any, Self

import numpy as np

from openworld.operators.learning.features import PRIVATE, Features, features_of
from openworld.operators.learning.risk import MIN_OUTCOMES, sigmoid
from openworld.operators.search.evidence import PROOF
from openworld.schemas.base import digest
from openworld.schemas.outcome import Outcome

MAX_VERDICTS = 2_000  # a context's latest. More ranks a little better, and every reading takes longer
MIN_OF_EACH = 3  # failures, and successes
_STEP, _DAMPING = 0.15, 0.01  # AdaGrad's. Damping keeps a rare word from weighing as much as a fact
_BIAS_STEP = 0.01
_MIN_SLOPE = 0.05  # scores that have shown nothing still order the runs, and barely leave the overall rate
_MIN_SEEN = 3  # verdicts on a feature before it is given as a reason
_REASONS = 5


class FailureModel:
    def __init__(self, runs: Sequence[Features], failed: Sequence[bool]) -> None:
        # River's `linear_model` would triple the time of this import, because it loads `scipy.stats`.
        from river import optim, utils

        self.verdict_count, self._rate = len(failed), sum(failed) / len(failed)
        self._seen = Counter(name for run in runs for name in run)
        self._optimizer: Any = optim.AdaGrad(_STEP, _DAMPING)
        self._weights: Any = utils.VectorDict(dict.fromkeys(self._seen, 0.0))
        self._intercept = 0.0
        scores = list(map(self._learn_one, runs, failed))
        for run, verdict in zip(runs[::-1], failed[::-1], strict=True):  # a second pass ranks better
            self._learn_one(run, verdict)
        self._bias, self._slope, evidence = _calibrate(np.array(scores), np.array(failed), self._rate)
        self.beats_overall_rate = evidence >= PROOF

    @classmethod
    def learn(cls, verdicts: Iterable[tuple[Outcome, bool]]) -> Self | None:
        """Return None while there are too few verdicts to calibrate it. Their order does not matter."""
        shuffled = sorted(verdicts, key=lambda each: (digest(each[0].id + each[0].text), each[1]))
        failed = [verdict for _, verdict in shuffled]
        if not can_learn(sum(failed), len(failed) - sum(failed)):
            return None
        return cls([features_of(run) for run, _ in shuffled], failed)

    def probability(self, run: Outcome) -> float:
        log_odds = _log_odds(self._rate) + self._bias + self._slope * self._score(features_of(run))
        return round(sigmoid(log_odds), 4)

    def reasons(self, run: Outcome) -> list[str]:
        """Return what raised a run's probability the most. A feature that most runs have counts for less."""
        if not self.beats_overall_rate:
            return []
        weights, seen = self._weights, self._seen
        raised = {
            name: value * weights[name] * (1 - seen[name] / self.verdict_count)
            for name, value in features_of(run).items()
            if seen[name] >= _MIN_SEEN and not name.startswith(PRIVATE)
        }
        return [
            name for name in sorted(raised, key=lambda name: -raised[name])[:_REASONS] if raised[name] > 0
        ]

    def _score(self, run: Features) -> float:
        """Return a run's log-odds less those of the overall rate, before calibration."""
        return float(self._weights.dot(run)) + self._intercept

    def _learn_one(self, run: Features, failed: bool) -> float:
        """Return the score that the run had before."""
        score = self._score(run)
        error = sigmoid(_log_odds(self._rate) + score) - failed
        self._intercept -= _BIAS_STEP * error
        self._optimizer.step(self._weights, {name: error * value for name, value in run.items()})
        return score


def can_learn(failures: int, successes: int) -> bool:
    return failures + successes >= MIN_OUTCOMES and min(failures, successes) >= MIN_OF_EACH


def _calibrate(scores: np.ndarray, failed: np.ndarray, rate: float) -> tuple[float, float, float]:
    """Return the bias and the slope that fit the scores, and the nats that they gain on the overall rate."""
    from scipy.optimize import minimize

    weights = np.linspace(0, 2, len(scores))  # a later score came from a model that is more like the last

    def losses(bias: float, slope: float) -> np.ndarray:
        log_odds = _log_odds(rate) + bias + slope * scores
        return np.asarray(np.logaddexp(0, log_odds) - failed * log_odds)

    def cost(point: np.ndarray) -> float:
        bias, slope = point
        return float(weights @ losses(bias, slope) + (bias**2 + (slope - 0.5) ** 2) / 2)

    bias, slope = minimize(cost, (0.0, 0.5), bounds=((None, None), (_MIN_SLOPE, None))).x.round(4).tolist()
    return bias, slope, float((losses(0, 0) - losses(bias, slope)).sum())


def _log_odds(probability: float) -> float:
    return log(probability / (1 - probability))

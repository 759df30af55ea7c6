"""Online logistic regression, calibrated on its own predictions of outcomes that it had not yet seen.

Gradient descent with a fixed step follows change, and the average of its weights is more exact while
nothing changes (Polyak and Juditsky, 1992). A Kalman filter learns how far to trust each of the two.
Where requests say nothing about failure it trusts neither, and the risk is the overall rate.
"""

from math import tanh

import numpy as np
from msgspec import Struct, field

from openworld.operators.learning.vector_features import feature_count, features
from openworld.schemas.stored_vectors import RiskWeights
from openworld.schemas.vector import Vector

# Scored outcomes before there is a risk. Until then only the centre and the overall rate are learned,
# so a context that is hardly used holds no weights. Fewer gives an earlier and rougher first answer.
MIN_OUTCOMES = 30
STEP = 0.4  # larger follows a topic's change sooner, and ranks steady traffic less well
MEMORY = 4_000  # outcomes in the centre and the averaged weights. More is steadier, and slower to follow
DRIFT = 1e-5  # variance that the calibration gains per outcome. More follows sooner, with more noise
# The least variance assumed of a verdict. Without it, one failure after a long run of successes would
# throw the calibration far off. Higher is slower to learn rates near 0 and 1.
MIN_VARIANCE = 0.01


class RiskModel(Struct):
    count: int = 0  # of the outcomes learned from
    centre: np.ndarray | None = None
    weights: np.ndarray | None = None  # two rows: the latest, and their average
    # The log-odds are this times (1, the latest weights' score, the averaged weights' score).
    calibration: np.ndarray = field(default_factory=lambda: np.zeros(3))
    covariance: np.ndarray = field(default_factory=lambda: np.eye(3))

    def learn(self, vector: Vector, failed: bool | None, *, instead_of: bool | None = None) -> None:
        """`instead_of` is the verdict that was learned for this outcome before, which is taken back."""
        if failed == instead_of:
            return
        seen, latest, averaged = None, 0.0, 0.0
        if self.weights is not None and self.centre is not None:
            seen = features(vector, self.centre)
            latest, averaged = np.add.reduce(self.weights * seen, axis=1).tolist()

        # In plain floats: with three numbers, NumPy's own overhead is nearly all of its cost.
        def score(row: list[float]) -> float:
            return row[0] + row[1] * latest + row[2] * averaged

        calibration, covariance = self.calibration.tolist(), self.covariance.tolist()
        risk, spread = chance(score(calibration)), list(map(score, covariance))
        variance = max(risk * (1 - risk), MIN_VARIANCE)
        damping = 1 + variance * score(spread)
        step = _error(risk, failed, instead_of) / damping
        self.calibration = np.array(
            [old + step * each for old, each in zip(calibration, spread, strict=True)]
        )
        if self.weights is not None and seen is not None:
            seen *= STEP * _error(chance(latest), failed, instead_of)
            np.add(self.weights[0], seen, out=self.weights[0])
        if instead_of is None:
            shrink = variance / damping
            for n, row in enumerate(covariance):
                row[n] += DRIFT
                for m in range(3):
                    row[m] -= spread[n] * spread[m] * shrink
            self.covariance = np.array(covariance)
            self._average(vector)

    def forget(self) -> None:
        """Start again if the centre is the average of so few requests that it could give one away."""
        if self.weights is None:
            new = RiskModel()
            for name in self.__struct_fields__:
                setattr(self, name, getattr(new, name))

    def stored(self) -> RiskWeights | None:
        """Return all that `risk_of` needs, or None while there is too little to go on."""
        if self.weights is None or self.centre is None:
            return None
        bias, latest, averaged = self.calibration.tolist()
        weights = latest * self.weights[0] + averaged * self.weights[1]
        return RiskWeights(self.centre.astype("<f4").tobytes(), weights.astype("<f2").tobytes(), bias)

    def _average(self, vector: Vector) -> None:
        self.count += 1
        if self.centre is None:
            self.centre = np.zeros(len(vector), np.float32)
        self.centre += (vector - self.centre) / min(self.count, MEMORY)
        if self.weights is not None:
            latest, averaged = self.weights[0], self.weights[1]
            averaged += (latest - averaged) / min(self.count / 2, MEMORY)  # early weights count for less
        elif self.count >= MIN_OUTCOMES:
            self.weights = np.zeros((2, feature_count(len(vector))), np.float32)


def risk_of(vector: Vector, stored: RiskWeights) -> float:
    seen = features(vector, np.frombuffer(stored.centre, "<f4"))
    return round(chance(stored.bias + float((seen * np.frombuffer(stored.weights, "<f2")).sum())), 4)


def chance(log_odds: float) -> float:
    return 0.5 + 0.5 * tanh(log_odds / 2)


def _error(predicted: float, failed: bool | None, instead_of: bool | None) -> float:
    """No verdict teaches as much as one that was predicted exactly: nothing."""
    return (predicted if failed is None else failed) - (predicted if instead_of is None else instead_of)

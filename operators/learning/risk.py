"""Online logistic regression, calibrated on its own predictions of outcomes that it had not yet seen.

Gradient descent with a fixed step follows change, and the average of its weights is more exact while
nothing changes (Polyak and Juditsky, 1992). A Kalman filter learns how far to trust each of the two.
Where requests say nothing about failure it trusts neither, and the risk is the overall rate.
"""

from math import ceil, tanh

import numpy as np
from msgspec import Struct, field
from numpy.lib.stride_tricks import sliding_window_view

from openworld.schemas.update import RiskWeights
from openworld.schemas.vector import Matrix, Vector

# Scored outcomes before there is a risk. Until then only the centre and the overall rate are learned,
# so a context that is hardly used holds no weights. Fewer gives an earlier and rougher first answer.
MIN_OUTCOMES = 30
STEP = 0.4  # larger follows a topic's change sooner, and ranks steady traffic less well
MEMORY = 4_000  # outcomes in the centre and the averaged weights. More is steadier, and slower to follow
DRIFT = 1e-5  # variance that the calibration gains per outcome. More follows sooner, with more noise
# The least variance assumed of a verdict. Without it, one failure after a long run of successes would
# throw the calibration far off. Higher is slower to learn rates near 0 and 1.
MIN_VARIANCE = 0.01
# Products of two components let a linear model tell a topic from its neighbours. More of them blur
# fewer topics together, and each costs 8 bytes of state and 2 of every write to the store.
PRODUCTS = 2_048
# The value of a feature that every request has. Higher follows the overall rate sooner, with more noise.
CONSTANT = 0.3
BLOCK = 32  # the most verdicts that are learned at once. More is quicker, and the risk lags further behind

_IDENTITY = np.eye(3)


class _Example(Struct, array_like=True, forbid_unknown_fields=True):
    vector: np.ndarray
    failed: bool | None
    instead_of: bool | None  # the verdict that was learned for this outcome before, which is taken back

    def error(self, predicted: float) -> float:
        """A missing verdict gives a zero gradient."""
        before = predicted if self.instead_of is None else self.instead_of
        return (predicted if self.failed is None else self.failed) - before


class RiskModel(Struct, forbid_unknown_fields=True):
    count: int = 0  # of the outcomes in the centre
    centre: np.ndarray | None = None
    weights: np.ndarray | None = None  # two rows: the latest, and their average
    # The log-odds are this times (1, the latest weights' score, the averaged weights' score).
    calibration: np.ndarray = field(default_factory=lambda: np.zeros(3))
    covariance: np.ndarray = field(default_factory=_IDENTITY.copy)
    waiting: list[_Example] = field(default_factory=list)  # for their block to fill
    version: int = 0  # changes with the weights

    def learn(self, vector: Vector, failed: bool | None, *, instead_of: bool | None = None) -> None:
        if failed != instead_of:
            self.waiting.append(_Example(vector, failed, instead_of))
            if self.weights is None or len(self.waiting) >= min(self.count // 8, BLOCK):
                self._learn_waiting()

    def forget(self) -> None:
        """Keep no request's vector, nor a centre of so few requests that it could give one away."""
        self._learn_waiting()
        if self.weights is None:
            self.count, self.centre, self.calibration, self.covariance = 0, None, np.zeros(3), np.eye(3)

    def stored(self) -> RiskWeights | None:
        """Return all that `risk_of` needs, or None while there is too little to go on."""
        if self.weights is None or self.centre is None:
            return None
        bias, *trust = self.calibration.tolist()
        weights = trust @ self.weights
        return RiskWeights(self.centre.astype("<f4").tobytes(), weights.astype("<f2").tobytes(), bias)

    def _learn_waiting(self) -> None:
        examples, self.waiting = self.waiting, []
        if not examples:
            return
        self.version += 1
        vectors, scores = np.array([each.vector for each in examples]), np.zeros((len(examples), 2))
        if self.weights is not None and self.centre is not None:
            seen = _features(vectors, self.centre)
            scores, steps = seen @ self.weights.T, np.zeros(len(examples), np.float32)
            for n, (example, overlaps) in enumerate(zip(examples, seen @ seen.T, strict=True)):
                # Its score by the weights as the block's earlier examples have left them.
                scores[n, 0] = latest = scores.item(n, 0) + float(overlaps.dot(steps))
                steps[n] = STEP * example.error(sigmoid(latest))
            self.weights[0] += steps @ seen
        is_new = np.array([each.instead_of is None for each in examples])
        self._calibrate(examples, np.column_stack([np.ones(len(examples)), scores]), is_new)
        if is_new.any():
            self._average(vectors[is_new])

    def _calibrate(self, examples: list[_Example], inputs: np.ndarray, is_new: np.ndarray) -> None:
        """One step of an extended Kalman filter. A verdict that replaces another adds no certainty."""
        risks = 0.5 + 0.5 * np.tanh(inputs @ self.calibration / 2)
        information = inputs.T * (np.maximum(risks * (1 - risks), MIN_VARIANCE) * is_new) @ inputs
        covariance = np.linalg.solve(_IDENTITY + self.covariance @ information, self.covariance)
        self.calibration += covariance @ (list(map(_Example.error, examples, risks.tolist())) @ inputs)
        self.covariance = covariance + DRIFT * is_new.sum() * _IDENTITY

    def _average(self, vectors: Matrix) -> None:
        self.count += len(vectors)
        centre = vectors[0] if self.centre is None else self.centre
        self.centre = centre + (vectors - centre).sum(axis=0) / min(self.count, MEMORY)
        if self.weights is not None:
            share = len(vectors) / min(self.count / 2, MEMORY)  # early weights count for less
            self.weights[1] += share * (self.weights[0] - self.weights[1])
        elif self.count >= MIN_OUTCOMES:
            self.weights = np.zeros((2, vectors.shape[1] + PRODUCTS + 1), np.float32)


def risk_of(vector: Vector, stored: RiskWeights) -> float:
    [seen] = _features(vector[None], np.frombuffer(stored.centre, "<f4"))
    return round(sigmoid(stored.bias + float(seen @ np.frombuffer(stored.weights, "<f2"))), 4)


def sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * tanh(log_odds / 2)


def _features(vectors: Matrix, centre: Vector) -> Matrix:
    """Only the direction from the traffic's centre counts, so a model's range of similarities does not."""
    count, length = vectors.shape
    seen = np.empty((count, length + PRODUCTS + 1), np.float32)
    seen[:, -1] = CONSTANT
    directions = _scaled(vectors - centre, out=seen[:, :length])
    # Each component is paired with the next, then with the one after, until there are enough.
    ring = directions.take(np.arange(1, length + ceil(PRODUCTS / length)), axis=1, mode="wrap")
    products = sliding_window_view(ring, length, axis=1) * directions[:, None]
    _scaled(products.reshape(count, -1)[:, :PRODUCTS], out=seen[:, length:-1])
    return seen


def _scaled(rows: Matrix, out: Matrix) -> Matrix:
    lengths = np.sqrt(np.vecdot(rows, rows))
    return np.multiply(rows, 1 / np.where(lengths, lengths, 1)[:, None], out=out)

"""How alike two requests are: their cosine, once the direction that all requests share is taken out.

That is what lets one set of thresholds serve models whose similarities have very different ranges.
"""

import numpy as np
from msgspec import Struct, field

from openworld.schemas.vector import Matrix, Vector, on_grid, unit

# A direction is taken out as far as all but this share of requests lie along it. A busy topic is
# therefore left alone, and can still be told from the rest.
OUTLIERS = 0.05
FEWEST_TO_FIT = 32  # requests. The model's own common direction weighs as much as this many


class Likeness(Struct, forbid_unknown_fields=True):
    axes: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    discounts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # 1 takes an axis out
    background: np.ndarray | None = None  # the mean vector of unrelated texts, where the model is ours

    def project(self, vectors: Vector | Matrix) -> Vector:
        """Return unit vectors whose dot product is their likeness. It is exact, whatever the batch."""
        if not (len(self.axes) and vectors.size):
            return vectors
        return unit(vectors - on_grid(vectors @ self.axes.T * self.discounts).dot(self.axes))

    def cosine(self, likeness: float, sample: Matrix | None = None) -> float:
        """Return the plain cosine of two requests that are this alike, for thresholds that are kept as one.

        `sample` holds typical requests. Without it, only the model's own common direction is allowed for.
        """
        shared = 0.0 if self.background is None else float(self.background @ self.background)
        if sample is not None and len(self.axes):
            taken = np.square(sample @ self.axes.T, dtype=np.float64) * (1 - (1 - self.discounts) ** 2)
            shared = float(taken.sum()) / len(sample)
        return shared + (1 - shared) * likeness

    def fit(self, sample: Matrix) -> None:
        if self.background is not None:
            sample = np.concatenate([np.tile(self.background, (FEWEST_TO_FIT, 1)), sample])
        if len(sample) < FEWEST_TO_FIT:
            return
        axis = unit(sample.sum(axis=0, dtype=np.float64))
        along = sample @ axis
        shared = np.clip(np.quantile(along, OUTLIERS) / max(along.mean(dtype=np.float64), 1e-9), 0, 1)
        self.axes, self.discounts = axis[None], on_grid([1 - (1 - shared) ** 2])

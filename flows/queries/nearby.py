"""Which of a context's vectors lie near another."""

from collections.abc import Sequence

import numpy as np

from openworld.schemas.vector import Vector


def nearest(numbers: Sequence[int], similarities: Vector, same: float, limit: int) -> dict[int, float]:
    """Return the outcomes that are nearby and their similarities, nearest first, and latest among equals.

    Nearby is at least half way from an unrelated request to `same`, from which two count as one kind.
    """
    floor = min(same, (same + float(np.quantile(similarities, 0.25))) / 2)
    ranked = np.lexsort((np.array(numbers), similarities))[::-1][:limit]
    return {
        numbers[n]: round(min(float(similarities[n]), 1.0), 4) for n in ranked if similarities[n] >= floor
    }

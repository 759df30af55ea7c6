"""What to keep when a cap is reached."""

from math import log2

from openworld.schemas.time import DAY, Seconds

HALF_LIFE: Seconds = 14 * DAY  # after this long unused, a thing needs twice the uses to rank the same
SLACK = 0.05  # of a cap, freed at once, so that ranking is not paid for on every insertion


def salience(uses: int, last_seen: Seconds, value: float = 1.0) -> float:
    """Rank by use, outcome value (-1 to 1) and recency. Only the order means anything."""
    return log2(uses or 1) + value + last_seen / HALF_LIFE


def least_salient(saliences: dict[int, float], size: int, cap: int) -> list[int]:
    """Return the keys to evict from a collection of `size`, given those that may go."""
    return sorted(saliences, key=saliences.__getitem__)[: size - cap + int(cap * SLACK)]

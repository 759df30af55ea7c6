"""The orders in which gaps are listed."""

from enum import StrEnum

from sqlalchemy import case

from openworld.flows.store.tables import gaps
from openworld.schemas.gap import BaselineSource, Gap, Status, is_quiet


class GapOrder(StrEnum):
    WORST = "worst"
    AVOIDABLE = "avoidable"
    LATEST = "latest"
    RATE = "rate"


def ranking_rate(gap: Gap) -> float | None:
    """Confirmed gaps are ranked by this, so that a sharp gap comes before the mild one that it lies in."""
    if not gap.failure_count or is_quiet(gap):  # it has no rate now
        return None
    # Rates say nothing where next to everything fails. These gaps tie, and their counts decide.
    return 1.0 if gap.baseline_source is BaselineSource.STAND_IN else gap.expected_rate


WORST_FIRST = (
    case((gaps.c.status == Status.CONFIRMED.value, gaps.c.ranking_rate)).desc().nulls_last(),
    gaps.c.severity_rank.desc(),
    gaps.c.failure_count.desc(),
    gaps.c.id,
)
MOST_AVOIDABLE_FIRST = (gaps.c.avoidable_failures.desc().nulls_last(), *WORST_FIRST)

"""The store in a few numbers."""

from datetime import datetime
from typing import Self

from openworld.flows.store.read.reader import Reader
from openworld.schemas.base import Value
from openworld.schemas.gap import Status
from openworld.schemas.update import Context


class Totals(Value, frozen=True, kw_only=True):
    """Sums over every run. Rejects and what waits belong to no context, so they are always whole."""

    context_count: int
    outcome_count: int
    success_count: int
    failure_count: int
    failure_rate: float | None
    rated_count: int  # what that rate is a share of: see `Context.rated_count`
    inferred_outcome_count: int  # runs with no verdict that were read for signals
    inferred_failure_count: int
    known_count: int
    late_count: int
    fingerprint_count: int
    cluster_count: int
    outlier_count: int
    reject_count: int
    waiting_trace_count: int  # for more spans
    waiting_score_count: int  # for their outcomes
    gaps: dict[Status, int]
    clock: datetime | None

    @classmethod
    def read(cls, reader: Reader, context_hash: str | None = None) -> Self:
        contexts = reader.contexts(context_hash)
        # A count that a context has too is the sum of theirs.
        names = [name for name in cls.__struct_fields__ if name.endswith("_count") and hasattr(Context, name)]
        sums = {name: sum(getattr(each, name) for each in contexts) for name in names}
        failures, rated = sums["failure_count"], sums["rated_count"]
        traces, scores = reader.waiting_counts()
        return cls(
            **sums,
            context_count=len(contexts),
            failure_rate=round(failures / rated, 4) if rated else None,
            reject_count=reader.reject_count(),
            waiting_trace_count=traces,
            waiting_score_count=scores,
            gaps=reader.gap_counts(context_hash),
            clock=max((each.clock for each in contexts if each.outcome_count), default=None),
        )

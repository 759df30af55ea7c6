"""The store in a few numbers."""

from datetime import datetime
from typing import Self

from openworld.flows.store.read.reader import Reader
from openworld.schemas.base import Value
from openworld.schemas.gap import Status


class Totals(Value, frozen=True, kw_only=True):
    """Sums over every run. Rejects and what waits belong to no context, so they are always whole."""

    context_count: int
    outcome_count: int
    success_count: int
    failure_count: int
    failure_rate: float | None
    rated_count: (
        int  # that rate is a share of these: the scored outcomes, or all in a log that marks only failures
    )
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
        contexts = [each for each in reader.contexts() if context_hash in (None, each.context_hash)]
        failures = sum(each.failure_count for each in contexts)
        successes = sum(each.success_count for each in contexts)
        rated = sum(each.rated_count for each in contexts)
        traces, scores = reader.waiting_counts()
        return cls(
            context_count=len(contexts),
            outcome_count=sum(each.outcome_count for each in contexts),
            success_count=successes,
            failure_count=failures,
            failure_rate=round(failures / rated, 4) if rated else None,
            rated_count=rated,
            inferred_outcome_count=sum(each.inferred_outcome_count for each in contexts),
            inferred_failure_count=sum(each.inferred_failure_count for each in contexts),
            known_count=sum(each.known_count for each in contexts),
            late_count=sum(each.late_count for each in contexts),
            fingerprint_count=sum(each.fingerprint_count for each in contexts),
            cluster_count=sum(each.cluster_count for each in contexts),
            outlier_count=sum(each.outlier_count for each in contexts),
            reject_count=reader.reject_count(),
            waiting_trace_count=traces,
            waiting_score_count=scores,
            gaps=reader.gap_counts(context_hash),
            clock=max((each.clock for each in contexts if each.outcome_count), default=None),
        )

"""The graduated response: what the size of a cluster or gap calls for."""

from openworld.operators.gaps.ledger.ledger import Ledger
from openworld.operators.gaps.ledger.tracked import TrackedGap
from openworld.operators.journal import Journal
from openworld.operators.novelty.cluster import NovelCluster
from openworld.schemas.events import StrategyFeedback
from openworld.schemas.gap import Status
from openworld.schemas.novelty import Response
from openworld.schemas.time import HOUR, utc

CONFIDENCE_CHANGE = -0.1


def stage(
    cluster: NovelCluster | None, gap: TrackedGap | None, ledger: Ledger, *, known: bool = False
) -> Response:
    config = ledger.config.response
    if gap and gap.status is Status.CONFIRMED:
        return Response.SURFACED_GAP
    if gap and not gap.is_open:  # dismissed or resolved: its topic stays quiet
        return Response.NONE if known else Response.MONITOR
    if known and not gap:
        return Response.NONE
    size = max(cluster.size if cluster else 0, ledger.figures(gap).failure_count if gap else 0)
    if size >= config.adjust_threshold:
        return Response.ADJUSTED_EXPLORATION
    is_logged = size >= max(config.monitor_threshold, config.cluster_threshold)
    return Response.LOG_CLUSTER if is_logged else Response.MONITOR


def explore_if_due(cluster: NovelCluster | None, gap: TrackedGap | None, ledger: Ledger) -> None:
    """Ask the agent to try another strategy: once per topic, be that a cluster, a gap or both."""
    config, journal = ledger.config.response, ledger.journal
    if gap and not gap.is_open:
        return
    # Advice sees only the request, so it cannot tell the runs of an error, a tool or a behaviour.
    gap = gap if gap and gap.rule.is_about_requests else None
    groups = [group for group in (cluster, gap) if group is not None]
    if not (until := max((group.explored_until for group in groups), default=0.0)):
        failing = gap is not None and ledger.figures(gap).failure_count >= config.adjust_threshold
        if not (failing or (cluster and cluster.size >= config.adjust_threshold)):
            return
        until = journal.now + config.exploration_decay_hours * HOUR
        journal.emit(
            StrategyFeedback(
                **journal.header(),
                reason="this topic keeps failing" if failing else "this topic is new, and it recurs",
                cluster_id=cluster.id if cluster else None,
                gap_id=gap.id if gap else None,
                exploration_bonus=config.exploration_bonus,
                expires_at=utc(until),
            )
        )
    if gap and gap.explored_until != until:
        ledger.touched = None
    for group in groups:
        group.explored_until = until


def lower_confidence(journal: Journal, gap_id: str, learning_category: str) -> None:
    journal.emit(
        StrategyFeedback(
            **journal.header(),
            reason="a learning of this category makes outcomes worse",
            gap_id=gap_id,
            learning_category=learning_category,
            confidence_change=CONFIDENCE_CHANGE,
        )
    )

"""The rules that make a topic a gap: when it is watched, and when it is confirmed."""

from openworld.operators.common.rates import wilson
from openworld.operators.common.sequential_tests import Relapse
from openworld.operators.common.sessions import Sessions
from openworld.operators.gaps.evidence import Evidence
from openworld.operators.gaps.window import Counts
from openworld.operators.novelty.cluster import NovelCluster
from openworld.operators.topics.space import MIN_SESSIONS
from openworld.schemas.config import Config, GapsConfig
from openworld.schemas.gap import Severity


def worth_monitoring(evidence: Evidence, config: GapsConfig) -> bool:
    return (
        evidence.failures >= config.failure_threshold
        or evidence.negative_attribution <= config.negative_attribution_threshold
        or evidence.low_confidence >= config.low_confidence_threshold
    )


def baseline(topic: Counts, context: Counts, config: GapsConfig) -> float:
    """The failure rate of the rest of the context, capped so that a log of failures still has gaps."""
    rest = context.plus(topic, -1)
    return min(rest.rate, config.max_baseline) if rest.total else config.max_baseline


def confirms(
    counts: Counts, sessions: Sessions, baseline: float, config: Config, *, stands_out: bool
) -> bool:
    """Enough failures in the window, from enough sessions, at a rate clearly above the baseline.

    The interval alone would let chance confirm some of a thousand topics, so the topic must also
    stand out in the search that found it, which allows for how many places were looked at.
    """
    return _enough(counts.failures, sessions, config) and wilson(*counts)[0] > baseline and stands_out


def confirms_unscored(cluster: NovelCluster, config: Config) -> bool:
    """Nobody scores these requests, and the agent is not known to handle anything like them."""
    return cluster.unscored * 2 > cluster.size and _enough(
        cluster.unscored, cluster.unscored_sessions, config
    )


def confirms_again(relapse: Relapse, config: Config, *, scored: bool) -> bool:
    return _enough(relapse.count, relapse.sessions, config) and (relapse.proven or not scored)


def severity(failures: int, config: GapsConfig) -> Severity:
    if failures >= config.high_severity_count:
        return Severity.HIGH
    return Severity.MEDIUM if failures >= config.medium_severity_count else Severity.LOW


def _enough(count: int, sessions: Sessions, config: Config) -> bool:
    return count >= config.response.surface_threshold and len(sessions) >= MIN_SESSIONS

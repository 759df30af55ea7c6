"""The one rule that confirms a gap of any kind, and the lesser rules that list one or bring it back."""

from math import log

import numpy as np

from openworld.operators.candidates.scan import Candidate, Expectation
from openworld.operators.common.rates import wilson
from openworld.operators.common.sequential_tests import Relapse
from openworld.operators.common.sessions import MIN_SESSIONS
from openworld.operators.gaps.evidence import Evidence
from openworld.operators.gaps.window import Counts
from openworld.operators.novelty.cluster import NovelCluster
from openworld.schemas.config import Config, GapsConfig
from openworld.schemas.gap import Severity

PROOF = 7.0  # nats beyond what the search gains by chance: false alarms, against delay
TIGHT = 0.6  # the cohesion below which a topic is loose


def confirms(candidate: Candidate, expected: Expectation, found: int, config: Config) -> bool:
    """Enough failures from enough sessions, at a rate that is clearly above the rest of the context's.

    `found` is how many gaps the context has confirmed.
    """
    if not len(candidate.rows) or not stands_out(candidate, expected, found):
        return False
    history, rows = expected.history, candidate.rows
    failed, weights = history.columns.failed, history.weights()
    rate = weights[rows] @ failed[rows] / weights[rows].sum()
    rows = rows[expected.rate[rows] <= rate]  # a worse gap keeps its own
    own = Counts(int(weights[rows] @ failed[rows]), int(weights[rows].sum()))
    rest = Counts(int(weights @ failed), int(weights.sum())).plus(own, -1)
    sessions = len(np.unique(history.columns.session[rows[failed[rows]]]))
    lowest_rate = wilson(own.rate * len(rows), len(rows))[0]
    return _enough(own.failures, sessions, config) and lowest_rate > min(rest.rate, expected.cap)


def stands_out(candidate: Candidate, expected: Expectation, found: int) -> bool:
    """Say whether chance and the known gaps are ruled out.

    A loose topic needs more proof, since the more failures there are, the more ways there are to draw one.
    The bar falls as gaps are found, which bounds the share of false ones, as online FDR control does.
    """
    ways = min(PROOF, log(1 + np.count_nonzero(expected.failed)))
    return candidate.score >= max(PROOF, ways * (TIGHT / candidate.cohesion) ** 2) - log(1 + found)


def worth_monitoring(evidence: Evidence, config: GapsConfig) -> bool:
    return (
        evidence.failures >= config.failure_threshold
        or evidence.negative_attribution <= config.negative_attribution_threshold
        or evidence.low_confidence >= config.low_confidence_threshold
    )


def confirms_unscored(cluster: NovelCluster, config: Config) -> bool:
    """Nobody scores these requests, and the agent is not known to handle anything like them."""
    mostly = cluster.unscored * 2 > cluster.size
    return mostly and _enough(cluster.unscored, len(cluster.unscored_sessions), config)


def confirms_again(relapse: Relapse, config: Config, *, scored: bool) -> bool:
    return _enough(relapse.count, len(relapse.sessions), config) and (relapse.proven or not scored)


def severity(failures: int, config: GapsConfig) -> Severity:
    if failures >= config.high_severity_count:
        return Severity.HIGH
    return Severity.MEDIUM if failures >= config.medium_severity_count else Severity.LOW


def _enough(count: int, sessions: int, config: Config) -> bool:
    return count >= config.response.surface_threshold and sessions >= MIN_SESSIONS

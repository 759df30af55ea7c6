"""Whether two sets of outcomes are the same kinds of request: a nearest-neighbour two-sample test."""

import numpy as np

from openworld.operators.history.outcomes import History, Rows
from openworld.schemas.vector import Matrix

MIXED = 0.66  # of the neighbours that chance would give each set in the other
_NEIGHBOURS = 3
_MOST = 100  # of each set that are compared


def are_mixed(history: History, failures: Rows, successes: Rows) -> bool:
    """With too few to tell, they are."""
    size = min(len(failures), len(successes), _MOST)
    if size <= _NEIGHBOURS:
        return True
    # At random, because traffic that takes turns would hide whole topics from an even sample.
    picks = np.random.default_rng(len(failures) + len(successes))
    failed, passed = (history.points[picks.permutation(rows)[:_MOST]] for rows in (failures, successes))
    # The first finds failures that keep to some topics, and the second those on topics of their own.
    return _finds(failed[:size], passed[:size]) and _finds(passed, failed[:size])


def _finds(ones: Matrix, others: Matrix) -> bool:
    alike = ones @ np.concatenate([ones, others]).T
    np.fill_diagonal(alike, -1)
    near = alike >= np.partition(alike, -_NEIGHBOURS)[:, [-_NEIGHBOURS]]  # ties all count
    share = (near[:, len(ones) :].sum(axis=1) / near.sum(axis=1)).mean()
    return bool(share >= MIXED * len(others) / (alike.shape[1] - 1))

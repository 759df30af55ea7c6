"""Whether failures are the same kinds of request as some successes: a nearest-neighbour two-sample test."""

import numpy as np

from openworld.operators.window.window import Rows, Window
from openworld.schemas.vector import Matrix

MIXED = 0.66  # of the neighbours that chance would give each set in the other
_NEIGHBOURS = 3
_MOST = 100  # of each set that are compared


def are_mixed(window: Window, failures: Rows, successes: Rows) -> bool:
    """With too few to tell, they are."""
    failed, passed = _sample(window, failures), _sample(window, successes)
    size = min(len(failed), len(passed))
    # The first finds failures that keep to some topics, and the second those on topics of their own.
    return size <= _NEIGHBOURS or (_finds(failed[:size], passed[:size]) and _finds(passed, failed[:size]))


def _sample(window: Window, rows: Rows) -> Matrix:
    """Return the points of some distinct requests."""
    rows = rows[np.unique(window.request[rows], return_index=True)[1]]
    return window.point[window.sample(rows, _MOST)]


def _finds(ones: Matrix, others: Matrix) -> bool:
    alike = ones @ np.concatenate([ones, others]).T
    np.fill_diagonal(alike, -1)
    near = alike >= np.partition(alike, -_NEIGHBOURS)[:, [-_NEIGHBOURS]]  # ties all count
    share = (near[:, len(ones) :].sum(axis=1) / near.sum(axis=1)).mean()
    return bool(share >= MIXED * len(others) / (alike.shape[1] - 1))

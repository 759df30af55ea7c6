"""Whether failures are the same kinds of request as some successes: a nearest-neighbour two-sample test."""

import numpy as np

from openworld.operators.window.window import Rows, Window
from openworld.schemas.vector import Matrix

MIXED = 0.72  # of the neighbours that chance would give each set in the other
_NEIGHBOURS = 3
_MOST = 100  # of each set that are compared


def are_mixed(window: Window, failures: Rows, successes: Rows) -> bool:
    """With too few to tell, they are."""
    failed, passed = (
        window.point[window.sample(window.distinct(rows), _MOST)] for rows in (failures, successes)
    )
    if min(len(failed), len(passed)) <= _NEIGHBOURS:
        return True
    return (_mixing(failed, passed) + _mixing(passed, failed)) / 2 >= MIXED


def _mixing(ones: Matrix, others: Matrix) -> float:
    """Return how many of one set's neighbours are in the other, as a multiple of what chance would give."""
    alike = ones @ np.concatenate([ones, others]).T
    np.fill_diagonal(alike, -1)
    near = alike >= np.partition(alike, -_NEIGHBOURS)[:, [-_NEIGHBOURS]]  # ties all count
    share = (near[:, len(ones) :].sum(axis=1) / near.sum(axis=1)).mean()
    return float(share * (alike.shape[1] - 1) / len(others))

"""Two parts with a given likeness within and across them."""

from types import SimpleNamespace

import numpy as np
import pytest

from openworld.operators.candidates.grouping import Part, are_unlike, group

HISTORY = SimpleNamespace(chance=0.1, span=range(4_000))
FAILURES = 60


def parts(*, within, across, onset=2_000):
    length = (FAILURES + FAILURES * (FAILURES - 1) * within) ** 0.5
    cosine = across * FAILURES**2 / length**2
    totals = length * np.array([[1, 0], [cosine, (1 - cosine**2) ** 0.5]])
    arrivals = np.linspace(onset, 3_990, FAILURES).astype(int)
    return [Part([n], n, False, 80, arrivals + n, total, FAILURES) for n, total in enumerate(totals)]


@pytest.mark.parametrize(("within", "unlike"), [(0.8, True), (0.3, False)])
def test_tight_parts_must_be_more_alike_than_loose_ones(within, unlike):
    assert are_unlike(*parts(within=within, across=0.3 * within), HISTORY) is unlike


@pytest.mark.parametrize(("topics", "onset", "gaps"), [(2, 2_000, 1), (30, 2_000, 2), (2, 0, 2)])
def test_neighbours_are_one_gap_if_they_broke_where_little_else_did(topics, onset, gaps):
    assert len(group(parts(within=0.3, across=0.12, onset=onset), HISTORY, topics)) == gaps

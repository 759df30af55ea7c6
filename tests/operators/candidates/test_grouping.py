"""Two parts with a given likeness within and across them."""

from types import SimpleNamespace

import numpy as np
import pytest

from openworld.operators.candidates.grouping import Part, are_unlike, group

HISTORY = SimpleNamespace(chance=0.1, span=range(4_000))


def parts(*, within, across, onset=2_000, count=60):
    length = (count + count * (count - 1) * within) ** 0.5
    cosine = across * count**2 / length**2
    totals = length * np.array([[1, 0], [cosine, (1 - cosine**2) ** 0.5]])
    arrivals = np.linspace(onset, 3_990, count).astype(int)
    return [Part([n], n, False, count * 4 // 3, arrivals + n, total, count) for n, total in enumerate(totals)]


@pytest.mark.parametrize(("within", "unlike"), [(0.8, True), (0.3, False)])
def test_tight_parts_must_be_more_alike_than_loose_ones(within, unlike):
    assert are_unlike(*parts(within=within, across=0.3 * within), HISTORY) is unlike


@pytest.mark.parametrize(("topics", "onset", "gaps"), [(2, 2_000, 1), (30, 2_000, 2), (2, 0, 2)])
def test_neighbours_are_one_gap_if_they_broke_where_little_else_did(topics, onset, gaps):
    assert len(group(parts(within=0.3, across=0.12, onset=onset), HISTORY, topics)) == gaps


@pytest.mark.parametrize(("across", "gaps"), [(0.1, 2), (0.2, 1)])
def test_small_parts_that_break_at_once_must_still_be_alike(across, gaps):
    assert len(group(parts(within=0.3, across=across, count=12), HISTORY, 2)) == gaps


def test_a_part_that_broke_does_not_join_a_neighbour_that_always_failed():
    old, _ = parts(within=0.3, across=0.12, onset=0, count=20)
    _, new = parts(within=0.3, across=0.12, onset=1_000, count=20)
    assert len(group([old, new], HISTORY, 2)) == 2

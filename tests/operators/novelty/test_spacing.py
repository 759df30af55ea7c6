import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from openworld.operators.novelty.calibration import Spacing
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import unit

VECTORS = unit(np.random.default_rng(0).normal(size=(16, 3)))[np.arange(24) % 16]  # some are copies


@given(st.lists(st.sets(st.integers(0, 23), min_size=1), max_size=6))
def test_what_is_remembered_changes_no_distance(generations):
    spacing = Spacing()
    for keys in map(sorted, generations):
        table, latest = VectorTable(keys, VECTORS[keys]), keys[-8:]
        assert np.array_equal(spacing.measure(table, latest), Spacing().measure(table, latest))


def test_a_copy_is_no_neighbour():
    table = VectorTable([1, 2, 3], np.array([[1, 0], [1, 0], [0.5, 0.875]], np.float32))
    assert Spacing().measure(table, [1]).tolist() == [0.5]

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from openworld.operators.vectors.block import Block
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import unit
from tests.operators.world import centre


def test_a_search_gives_the_nearest_that_lie_within_a_distance():
    table = VectorTable([7, 8, 9], unit([[1, 1], [1, 0], [0, 1]]))
    assert table.within(unit([1, 0.1]), 0.5) == [8, 7]
    assert table.within(unit([1, 0.1]), 0.5, 1) == [8]
    assert table.nearest(unit([-1, 0]), 0.5) is None


def test_the_same_query_sees_each_change():
    table, query = VectorTable([1], centre("b")[None]), centre("a")
    assert table.nearest(query).key == 1
    table.put(2, query)
    assert table.nearest(query).key == 2
    table.remove(1)
    assert table.within(query, 2) == [2]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 12))))
def test_keys_and_rows_stay_in_step_through_any_removals(steps):
    table, expected = VectorTable(), set()
    for add, key in steps:
        if add:
            table.put(key, centre(str(key)))
            expected.add(key)
        elif key in expected:
            table.remove(key)
            expected.remove(key)
    assert {key: table.nearest(centre(str(key))).key for key in table.keys} == {key: key for key in expected}


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 7))))
def test_a_table_that_expects_a_block_gives_the_same_similarities_through_any_changes(steps):
    vectors = [centre(str(n)) for n in range(8)]
    table = VectorTable([9], vectors[0][None].copy())
    table.expect(Block([centre("another length", 8), *vectors[:5]]))
    for add, key, n in steps:
        if add:
            table.put(key, vectors[n])
        elif key in table.keys:
            table.remove(key)
        assert all(np.array_equal(table.similarities(each), table.matrix @ each) for each in vectors)


def test_a_row_is_scaled_alike_alone_and_in_a_large_matrix():
    values = np.random.default_rng(0).normal(size=(150, 384))
    assert np.array_equal(unit(values), [unit(row.tolist()) for row in values])


def test_similarities_are_exact_however_they_are_summed():
    vectors = unit(np.random.default_rng(0).normal(size=(50, 1536)))
    exact = vectors.astype(np.float64) @ vectors.astype(np.float64).T
    assert np.array_equal(vectors @ vectors.T, exact)
    assert np.array_equal(vectors.astype(np.float16), vectors)
    assert np.array_equal(VectorTable(range(50), vectors).similarities(vectors[0]), exact[0])

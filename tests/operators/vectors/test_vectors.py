import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import unit
from tests.operators.world import centre


def test_a_search_can_leave_out_the_query_so_a_tiny_table_shows_its_real_neighbour():
    table = VectorTable()
    table.put(7, centre("a"))
    assert table.nearest(centre("a"), without=7) == []
    table.put(9, centre("b"))
    assert [match.key for match in table.nearest(centre("a"), without=7)] == [9]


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
    assert {key: table.nearest(centre(str(key)))[0].key for key in table.keys} == {
        key: key for key in expected
    }


def test_a_row_is_scaled_alike_alone_and_in_a_large_matrix():
    values = np.random.default_rng(0).normal(size=(150, 384))
    assert np.array_equal(unit(values), [unit(row.tolist()) for row in values])


def test_similarities_are_exact_however_they_are_summed():
    vectors = unit(np.random.default_rng(0).normal(size=(50, 1536)))
    exact = vectors.astype(np.float64) @ vectors.astype(np.float64).T
    assert np.array_equal(vectors @ vectors.T, exact)
    assert np.array_equal(vectors.astype(np.float16), vectors)
    matches = VectorTable(range(50), vectors).nearest(vectors[0], 49, without=0)
    assert {match.key: match.similarity for match in matches} == dict(list(enumerate(exact[0]))[1:])

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from openworld.operators.novelty.index import FingerprintIndex
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import unit

QUERIES = list(unit(np.random.default_rng(0).normal(size=(24, 384))))


@given(st.lists(st.tuples(st.sampled_from(["add", "remove", "block"]), st.integers(0, 23)), max_size=25))
def test_the_oldest_of_the_nearest_is_found_through_changes_whatever_the_blocks(steps):
    held = {
        key: QUERIES[key % 10] for key in range(40)
    }  # each several times, so that the best match is a tie
    index = FingerprintIndex(VectorTable(held, np.array(list(held.values()))), held)
    for key, (step, at) in enumerate(steps, 40):
        if step == "add":
            held[key] = QUERIES[at]
            index.add(key, QUERIES[at])
        elif step == "remove":
            index.remove(gone := list(held)[at % len(held)])
            del held[gone]
        else:
            index.search(QUERIES[: at + 1])
        for query in QUERIES[::5]:
            assert index.best(query).key == max(held, key=lambda each: min(float(held[each] @ query), 1.0))

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from openworld.operators.novelty.index import FingerprintIndex
from openworld.operators.vectors.block import Block
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.vector import unit

QUERIES = list(unit(np.random.default_rng(0).normal(size=(24, 384))))
STEPS = st.sampled_from(["add", "remove", "block", "ask"])


@given(st.lists(st.tuples(STEPS, st.integers(0, 23)), max_size=25))
def test_it_finds_what_a_scan_would_through_changes_and_ties_whatever_the_blocks(steps):
    table = VectorTable(range(30), np.array([QUERIES[key % 20] for key in range(30)]))
    index = FingerprintIndex(table)
    index.search(Block(QUERIES))
    for key, (step, at) in enumerate(steps, 30):
        if step == "add":
            table.put(key, QUERIES[at])
            index.added(key, QUERIES[at])
        elif step == "remove":
            table.remove(gone := table.keys[at % len(table)])
            index.removed(gone)
        elif step == "block":
            index.search(Block(QUERIES[at:]))
        else:
            assert index.best(QUERIES[at]) == table.nearest(QUERIES[at])
    assert list(map(index.best, QUERIES)) == list(map(table.nearest, QUERIES))


def test_a_block_is_answered_by_faiss_and_needs_no_scan(monkeypatch):
    index = FingerprintIndex(VectorTable(range(24), np.array(QUERIES)))
    monkeypatch.delattr(VectorTable, "nearest")
    index.search(Block(QUERIES))
    assert [index.best(query).key for query in QUERIES] == list(range(24))

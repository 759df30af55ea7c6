import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openworld.operators.novelty.index import FingerprintIndex
from openworld.operators.vectors.block import Block
from openworld.operators.vectors.table import VectorTable
from openworld.schemas.base import digest
from openworld.schemas.commands import ForgetUser
from openworld.schemas.vector import on_grid, unit
from tests.operators.world import World

VECTORS = list(unit(np.random.default_rng(0).normal(size=(60, 384))))
QUERIES, CENTRE = VECTORS[36:], np.zeros(384, np.float32)
STEPS = st.sampled_from(["add", "add a copy", "remove", "block", "ask"])


def afresh(table):
    """An index of the same vectors in another order."""
    return FingerprintIndex(VectorTable(table.keys[::-1], table.matrix[::-1]), CENTRE)


@given(st.lists(st.tuples(STEPS, st.integers(0, 23)), max_size=25))
def test_its_answers_depend_on_no_block_and_no_order_through_changes_and_ties(steps):
    table = VectorTable(range(50), np.array([VECTORS[key % 40] for key in range(50)]))
    index = FingerprintIndex(table, CENTRE)
    index.expect(Block(QUERIES))
    for key, (step, at) in enumerate(steps, 50):
        if step.startswith("add"):
            table.put(key, vector := QUERIES[at] if step == "add" else VECTORS[2 * at].copy())
            index.added(vector)
        elif step == "remove":
            index.removed(table.remove(table.keys[2 * at % len(table)]))
        elif step == "block":
            index.expect(Block(QUERIES[at:]))
        else:
            assert index.nearest(QUERIES[at]).similarity == afresh(table).nearest(QUERIES[at]).similarity
    assert [index.nearest(each).similarity for each in QUERIES] == [
        match.similarity for match in map(afresh(table).nearest, QUERIES)
    ]


@pytest.mark.parametrize(("length", "shared"), [(3, 0), (16, 0), (384, 0), (384, 3), (1536, 0)])
def test_it_nearly_always_finds_the_nearest_and_needs_no_scan(length, shared, monkeypatch):
    rng = np.random.default_rng(1)
    topics = unit(rng.normal(size=(200, length))) + shared * unit(np.ones(length))
    vectors = unit(np.tile(topics, (6, 1)) + 0.6 * unit(rng.normal(size=(1_200, length))))
    table, queries = VectorTable(range(1_000), vectors[:1_000]), list(vectors[1_000:])
    exact = [table.nearest(each).similarity for each in queries]
    index = FingerprintIndex(table, on_grid(table.matrix[:32].mean(axis=0)))
    monkeypatch.delattr(VectorTable, "nearest")
    index.expect(Block(queries))
    assert np.mean(np.equal([index.nearest(each).similarity for each in queries], exact)) > 0.95


def test_an_index_that_has_been_emptied_finds_nothing():
    table = VectorTable([1], VECTORS[0][None].copy())
    index = FingerprintIndex(table, CENTRE)
    index.removed(table.remove(1))
    assert index.nearest(VECTORS[0]) is None


def test_forgetting_leaves_no_mean_of_a_users_requests():
    world = World()
    for n in range(40):
        world.succeed(f"topic {n}", user_id="ann")
    centre = world.detector._state.novelty.fingerprints.centre.tobytes()
    assert centre in world.detector.snapshot()
    world.command(ForgetUser, digests=(digest("ann"),), until=world.time)
    assert centre not in world.detector.snapshot()

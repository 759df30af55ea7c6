import numpy as np
import pytest

from openworld.operators.novelty.placing import judge_novelty
from openworld.operators.vectors.table import Match, VectorTable
from openworld.schemas.vector import unit
from tests.operators.world import World


def table(vectors):
    return VectorTable(range(len(vectors)), np.stack(vectors))


@pytest.mark.parametrize(("topic", "distance", "known"), [("sql", 0.42, True), ("css", 0.38, False)])
def test_a_borderline_request_goes_with_the_broad_topic_that_it_leans_to(topic, distance, known):
    world = World()
    fingerprints, novel = (table([world.near(name, 2) for _ in range(100)]) for name in ("sql", "css"))
    vector, match = world.near(topic, 2), Match(0, 1 - distance)
    assert not novel.within(vector, distance, 1)
    assert judge_novelty(vector, match, 0.4, fingerprints, novel, calibrated=True)[0] is known
    assert judge_novelty(vector, match, 0.4, fingerprints, novel, calibrated=False) == (not known, distance)


def test_a_request_beside_a_novel_one_is_novel_though_a_fingerprint_is_in_reach():
    def known(novel_at):
        fingerprints, novel = table([unit([1, 0, 0])]), table([unit(novel_at)])
        vector = unit([1, 0.7, 0])
        match = fingerprints.nearest(vector)
        return judge_novelty(vector, match, 0.3, fingerprints, novel, calibrated=True)[0]

    assert (known([1, 0.8, 0]), known([0, 0, 1])) == (False, True)


def test_a_tables_total_follows_its_vectors_exactly():
    world, vectors = World(), VectorTable()
    for key in world.rng.integers(4, size=200).tolist():
        if key in vectors.keys and world.rng.random() < 0.7:
            vectors.remove(key)
        else:
            vectors.put(key, world.near("any"))
        assert np.array_equal(vectors.total, vectors.matrix.sum(axis=0, dtype=np.float64))

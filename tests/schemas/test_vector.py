import numpy as np
import pytest

from openworld.schemas.vector import coarse, from_coarse, unit


@pytest.mark.parametrize("length", [95, 384])
def test_coarse_vectors_keep_their_similarities_in_half_a_byte_a_component(length):
    random = np.random.default_rng(0)
    vectors = unit(random.normal(size=length) + random.normal(size=(50, length)))
    stored = [coarse(vector) for vector in vectors]
    restored = from_coarse(stored)
    assert len(stored[0]) == (length + 1) // 2
    assert np.abs(restored @ restored.T - vectors @ vectors.T).max() < 0.07
    assert np.vecdot(restored[:, :length], vectors).min() > 0.98

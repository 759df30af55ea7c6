"""What every backend must do. A subclass gives the fixture `settings`."""

import numpy as np
import pytest
from msgspec.structs import replace

from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.schemas.vector import unit

SUBJECTS = ["invoice", "password", "flight to Oslo", "VPN certificate", "parking permit", "東京の天気"]
TEXTS = [
    *SUBJECTS,
    *["hi", "no", "thank you", "not now", "try it again", "do it now"],
    *(f"{ask} {subject}" for ask in ["cancel", "what became of the", "I need a new"] for subject in SUBJECTS),
    *(f"{subject} and so on, " * 40 for subject in SUBJECTS),
]
FILLER = "the weather stayed mild and nothing of note took place. " * 60


def new_embedder(settings):
    return load_embedder(choose_pipeline(settings, None), settings)


class EmbedderContract:
    @pytest.fixture(scope="class")
    @classmethod
    def embedder(cls, settings):
        return new_embedder(settings)

    def test_any_text_gives_a_unit_vector_on_the_grid(self, embedder):
        texts = ["hello", "?!", "🙂", "", " ", "\u200b", "\0", "12345", "مرحبا", "x" * 1_000_000]
        vectors = embedder.embed(texts)
        assert (len(vectors), vectors.dtype) == (len(texts), np.float32)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=0.01)
        np.testing.assert_array_equal(vectors * 2048, np.rint(vectors * 2048))
        np.testing.assert_allclose(unit(vectors), vectors, atol=1e-3)

    def test_a_paraphrase_is_nearer_than_another_topic(self, embedder):
        asked, again, other = embedder.embed(
            ["Please reset my password", "password reset needed", "Please book my flight to Rome"]
        )
        assert asked @ again > asked @ other + 0.1

    def test_a_vector_depends_on_neither_its_batch_mates_nor_the_threads(self, settings):
        # Before the grid, which hides all but a few of the differences.
        together = new_embedder(replace(settings, threads=2))._load().encode(TEXTS)
        encoder = new_embedder(replace(settings, threads=1))._load()
        np.testing.assert_array_equal(together, [encoder.encode([text])[0] for text in TEXTS])

    def test_ids_and_dates_do_not_move_a_vector(self, embedder):
        one, other = embedder.embed(["Refund order 8841 of 2026-01-05", "Refund order AB-77 of 3 May 2025"])
        np.testing.assert_array_equal(one, other)

    @pytest.mark.parametrize("repeats", [1, 300])
    def test_both_ends_of_a_long_text_count(self, embedder, repeats):
        middle = FILLER * repeats
        base, new_start, new_end = embedder.embed(
            [f"invoice {middle} refund", f"volcano {middle} refund", f"invoice {middle} volcano"]
        )
        assert (base != new_start).any()
        assert (base != new_end).any()

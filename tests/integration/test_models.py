"""The real models, downloaded on first use."""

import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import close_session

from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.flows.embedding.hub import weights
from openworld.flows.embedding.pipeline import MULTILINGUAL_MODEL
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import UsageError
from tests.flows.embedding.contract import SUBJECTS, TEXTS, EmbedderContract, new_embedder

ONNX = EmbeddingConfig()
FLOAT32 = EmbeddingConfig(precision="float32")
TORCH = EmbeddingConfig(backend="sentence-transformers")


@pytest.fixture(
    scope="module", params=[ONNX, FLOAT32, TORCH], ids=["int8", "float32", "sentence-transformers"]
)
def settings(request):
    return request.param


class TestModels(EmbedderContract):
    def test_meaning_counts_where_no_word_is_shared(self, embedder):
        asked, again, other = embedder.embed(["I want my money back", "issue a refund", "I want my bag"])
        assert asked @ again > asked @ other

    def test_a_cached_model_loads_quietly_with_no_network(self, settings, monkeypatch, capfd):
        expected = new_embedder(settings).embed(SUBJECTS)
        capfd.readouterr()
        calls = []
        close_session()  # a kept connection would need no look-up
        monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **_: calls.append(args))
        np.testing.assert_array_equal(new_embedder(settings).embed(SUBJECTS), expected)
        assert (calls, *capfd.readouterr()) == ([], "", "")


def test_both_runtimes_agree_on_the_default_model():
    similarities = (new_embedder(FLOAT32).embed(TEXTS) * new_embedder(TORCH).embed(TEXTS)).sum(axis=1)
    assert similarities.min() > 0.98


def test_the_multilingual_graph_gives_the_vectors_of_the_publishers_own_runtime():
    texts = ["cancel my alarm", "取消我的闹钟", "أريد حجز طاولة في مطعم", "Wie wird das Wetter morgen?"]
    ours = new_embedder(EmbeddingConfig(model=MULTILINGUAL_MODEL))
    theirs = new_embedder(EmbeddingConfig(backend="sentence-transformers", model=MULTILINGUAL_MODEL))
    assert (ours.embed(texts) * theirs.embed(texts)).sum(axis=1).min() > 0.99


def test_8_bits_move_the_default_models_vectors_a_little():
    rounded, full = new_embedder(ONNX).embed(TEXTS), new_embedder(FLOAT32).embed(TEXTS)
    assert (rounded != full).any()
    similarities = (rounded * full).sum(axis=1)
    assert similarities.mean() > 0.98
    assert similarities.min() > 0.9  # texts of a word or two move most


def test_pytorchs_own_thread_count_moves_no_vector():
    import torch

    encoder = new_embedder(TORCH)._load()
    before = torch.get_num_threads()
    results = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        results.append(encoder.encode(TEXTS))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    np.testing.assert_array_equal(*results)


def test_an_unknown_device_is_named():
    with pytest.raises(UsageError, match=r"embedding\.device 'abacus'"):
        new_embedder(EmbeddingConfig(backend="sentence-transformers", device="abacus")).embed(["hi"])


def test_state_moves_from_the_hub_to_a_folder_and_back(tmp_path):
    stored = choose_pipeline(ONNX, None)
    shutil.copytree(weights(stored.model).parent.parent, tmp_path / "model")
    local = EmbeddingConfig(model=str(tmp_path / "model"))
    moved = choose_pipeline(local, stored)
    assert moved.model == local.model
    np.testing.assert_array_equal(load_embedder(moved, local).embed(TEXTS), new_embedder(ONNX).embed(TEXTS))
    assert choose_pipeline(EmbeddingConfig(model=stored.model), moved) == stored


def test_first_use_downloads_the_model_and_prints_no_noise(tmp_path):
    script = """
from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.schemas.config import EmbeddingConfig
print(load_embedder(choose_pipeline(EmbeddingConfig(), None), EmbeddingConfig()).embed(["hi"]).shape)
"""
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True, check=False
    )
    assert (result.stdout, result.stderr) == ("(1, 384)\n", "")

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from openworld.flows.embedding import Embedder
from openworld.flows.embedding.embedder import run_unpadded
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import UsageError
from tests.flows.embedding.contract import new_embedder


class Recorder:
    def __init__(self):
        self.seen = []

    def encode(self, texts):
        self.seen += texts
        return np.array([[len(text), 1] for text in texts], dtype=np.float32)


def test_texts_that_mask_alike_are_encoded_once():
    encoder = Recorder()
    embedder = Embedder(lambda: encoder, masked=True)
    first = embedder.embed(["order 17", "hi", "order 9921"])
    np.testing.assert_array_equal(embedder.embed(["hi", "order 5"]), first[1:])
    assert encoder.seen == ["order 1", "hi"]


def test_masking_can_be_turned_off():
    one, other = new_embedder(EmbeddingConfig(backend="projection", mask=False)).embed(["no 17", "no 99"])
    assert one @ other < 0.9


def test_the_cache_forgets_the_least_recently_used_text(monkeypatch):
    monkeypatch.setattr("openworld.flows.embedding.embedder._CACHED_TEXTS", 2)
    encoder = Recorder()
    embedder = Embedder(lambda: encoder, masked=False)
    assert len(embedder.embed(["a", "b", "c"])) == 3
    for text in "bdbc":
        embedder.embed([text])
    assert encoder.seen == list("abcdc")


def test_changing_a_result_does_not_reach_the_cache():
    embedder = Embedder(Recorder, masked=False)
    embedder.embed(["a"])[:] = 0
    assert embedder.embed(["a"]).any()


def test_no_texts_load_no_model():
    assert len(Embedder(lambda: pytest.fail("loaded"), masked=True).embed([])) == 0


def test_batches_hold_one_length_and_rows_keep_their_order():
    batches = []

    def run(batch):
        batches.append(batch)
        return np.array(batch)[:, None]

    assert run_unpadded(run, range(5), [3, 9, 3, 3, 9], most=2).ravel().tolist() == [0, 1, 2, 3, 4]
    assert batches == [[0, 2], [3], [1, 4]]


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[sentence-transformers\]'"):
        new_embedder(EmbeddingConfig(backend="sentence-transformers")).embed(["hi"])


def test_a_failed_download_names_the_folder_and_the_projection_in_one_line(tmp_path):
    script = """
from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError
try:
    load_embedder(choose_pipeline(EmbeddingConfig(), None), EmbeddingConfig()).embed(["hi"])
except OpenworldError as error:
    raise SystemExit(error)
"""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_CACHE": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        result = subprocess.run(
            [sys.executable, "-c", script], env=os.environ | hub, capture_output=True, text=True, check=False
        )
    (line,) = result.stderr.splitlines()
    assert "cannot download the model Xenova/all-MiniLM-L6-v2" in line
    assert "local folder" in line
    assert "projection" in line

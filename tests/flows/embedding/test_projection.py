import os
import subprocess
import sys
from hashlib import blake2b

import pytest

from openworld.schemas.config import EmbeddingConfig
from tests.flows.embedding.contract import TEXTS, EmbedderContract, new_embedder

SETTINGS = EmbeddingConfig(backend="projection")


@pytest.fixture(scope="module")
def settings():
    return SETTINGS


class TestProjection(EmbedderContract):
    pass


@pytest.mark.parametrize(
    ("asked", "again", "other"),
    [
        ("请帮我重置密码", "我忘记密码了，怎么重置", "请帮我预订机票"),
        ("パスワードを忘れました", "パスワードの再設定", "会議室を予約しました"),
        ("نسيت كلمة المرور", "تغيير كلمة المرور", "حجز رحلة طيران"),
        ("पासवर्ड भूल गया", "नया पासवर्ड चाहिए", "टिकट बुक करो"),
        ("Résumé rejeté", "RESUME REJETE", "Réunion annulée"),
        ("cancelling subscriptions", "cancel my subscripton", "calling reception"),
    ],
)
def test_related_spellings_are_near_in_any_script(asked, again, other):
    asked, again, other = new_embedder(SETTINGS).embed([asked, again, other])
    assert asked @ again > asked @ other + 0.15


def test_vectors_stay_as_stored_state_knows_them():
    """If this fails, raise VERSION in pipeline.py, and keep the old vectors for the old version."""
    vectors = new_embedder(SETTINGS).embed(TEXTS)
    assert blake2b((vectors * 2048).astype("<i2").tobytes(), digest_size=8).hexdigest() == "4755e339962b7e5c"


def test_another_process_gets_the_same_vector_with_no_heavy_import():
    script = """
import sys
import openworld.flows.formats.parser
from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.schemas.config import EmbeddingConfig
for backend in ("onnx", "sentence-transformers", "projection"):
    settings = EmbeddingConfig(backend=backend)
    embedder = load_embedder(choose_pipeline(settings, None), settings)
print(embedder.embed(["lost card"]).tolist())
assert not {"onnxruntime", "torch", "huggingface_hub", "tokenizers", "dateutil"} & set(sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert output.decode().strip() == str(new_embedder(SETTINGS).embed(["lost card"]).tolist())

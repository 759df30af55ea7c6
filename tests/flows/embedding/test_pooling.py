"""A model's own pooling and prefix, on a model whose tokens are the axes."""

import json

import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

from openworld.configuration import load_config
from openworld.flows.embedding import choose_pipeline, load_embedder
from openworld.schemas.config import EmbeddingConfig
from openworld.schemas.errors import OpenworldError
from openworld.schemas.pipeline import difference

TEXT = "red green green blue"


def saved(folder, pooling, **settings):
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["tokens"])],
        "axes",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "length"])],
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["texts", "length", 3])],
        [numpy_helper.from_array(np.eye(3, dtype=np.float32), "table")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 11)])
    onnx.save(model, folder / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({"red": 0, "green": 1, "blue": 2}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    return choose_pipeline(EmbeddingConfig(model=str(folder), **settings), None)


def assert_embeds(stored, expected):
    settings = EmbeddingConfig()
    (vector,) = load_embedder(choose_pipeline(settings, stored), settings).embed([TEXT])
    np.testing.assert_allclose(vector, expected / np.linalg.norm(expected), atol=2e-3)


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({"pooling_mode": "mean"}, [1, 2, 1]),
        ({"pooling_mode_cls_token": True}, [1, 0, 0]),
        ({"pooling_mode": "cls"}, [1, 0, 0]),
        ({"pooling_mode": "lasttoken"}, [0, 0, 1]),
        ({"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": False}, [0, 0, 1]),
        ({"pooling_mode_max_tokens": True}, [1, 1, 1]),
        ({"pooling_mode": "weightedmean"}, [1, 5, 4]),
        ({"pooling_mode": ["cls", "mean_sqrt_len_tokens"]}, [2, 0, 0, 1, 2, 1]),
    ],
)
def test_a_model_is_pooled_as_it_asks(tmp_path, pooling, expected):
    pipeline = saved(tmp_path, pooling)
    assert_embeds(pipeline, expected)


def test_state_with_the_first_pooling_is_to_be_embedded_again(tmp_path):
    new = saved(tmp_path, {"pooling_mode": "cls"})
    old = replace(new, version=1)
    assert choose_pipeline(EmbeddingConfig(), old) == new
    assert difference(new, old)


def test_an_unknown_pooling_is_refused_by_name(tmp_path):
    with pytest.raises(OpenworldError, match="asks for the pooling 'attention'"):
        assert_embeds(saved(tmp_path, {"pooling_mode": "attention"}), [1, 2, 1])


def test_state_keeps_its_prefix(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENWORLD_EMBEDDING_PREFIX", "blue ")
    stored = saved(tmp_path, {}, prefix=load_config(None).embedding.prefix)
    assert_embeds(stored, [1, 2, 2])
    assert difference(stored, choose_pipeline(EmbeddingConfig(prefix=""), stored))[1] == "no embedding.prefix"

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

from openworld.flows.embedding import choose_pipeline
from openworld.flows.embedding.onnx import OnnxEncoder
from openworld.schemas.config import EmbeddingConfig

WORDS = ["nothing", "quiet", "soft", "loud"]
TEXTS = ["quiet soft", "loud quiet", "nothing soft", "soft soft"]


def small_model(folder, *, opset=11, layers=2):
    """Its words differ greatly in size, and its layers share one matrix that has a column of zeros."""
    random = np.random.default_rng(0)
    table = random.normal(size=(len(WORDS), 32)) * np.array([[0], [0.01], [0.02], [100]])
    matrix = random.normal(size=(32, 32)) * (np.arange(32) > 0)
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["layer0"])]
    nodes += [helper.make_node("MatMul", [f"layer{n}", "matrix"], [f"layer{n + 1}"]) for n in range(layers)]
    graph = helper.make_graph(
        nodes,
        "small",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info(f"layer{layers}", TensorProto.FLOAT, ["texts", "tokens", 32])],
        [numpy_helper.from_array(v.astype(np.float32), n) for n, v in [("table", table), ("matrix", matrix)]],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, folder / "model.onnx")
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = (EmbeddingConfig(model=str(folder), precision=each) for each in ("int8", "float32"))
    return [OnnxEncoder(choose_pipeline(each, None), each) for each in settings]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("openworld.flows.embedding.onnx.user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.mark.parametrize("part", ["*.onnx", "*.weights"])
def test_the_graph_is_rewritten_once_and_again_if_its_copy_is_damaged(tmp_path, cache, part):
    expected = small_model(tmp_path)[0].encode(TEXTS)
    (kept,) = cache.glob(part)
    whole, made = kept.read_bytes(), kept.stat().st_ino
    np.testing.assert_array_equal(small_model(tmp_path)[0].encode(TEXTS), expected)
    assert kept.stat().st_ino == made
    kept.write_bytes(whole[:100])
    np.testing.assert_array_equal(small_model(tmp_path)[0].encode(TEXTS), expected)
    assert kept.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, cache):
    cache.write_text("a file, where the folder would be")
    assert len(small_model(tmp_path)[0].encode(TEXTS)) == len(TEXTS)


@pytest.mark.parametrize("opset", [11, 18])
def test_8_bits_stay_near_full_precision_for_small_and_large_tokens(tmp_path, opset):
    rounded, full = (encoder.encode(TEXTS) for encoder in small_model(tmp_path, opset=opset))
    errors = np.linalg.norm(rounded - full, axis=1) / np.linalg.norm(full, axis=1)
    assert errors.min() > 0
    assert errors.max() < 0.03


def test_a_loud_batch_mate_moves_no_vector(tmp_path):
    encoder, _ = small_model(tmp_path)
    np.testing.assert_array_equal(encoder.encode(TEXTS), [encoder.encode([text])[0] for text in TEXTS])


@pytest.mark.parametrize("kind", [{"layers": 0}, {"opset": 9}], ids=["no weights", "too old"])
def test_a_model_that_cannot_be_rewritten_runs_as_it_is_and_says_so(tmp_path, caplog, kind):
    asked, full = small_model(tmp_path, **kind)
    np.testing.assert_array_equal(asked.encode(TEXTS), full.encode(TEXTS))
    assert f"{tmp_path / 'model.onnx'} cannot be rewritten to int8" in caplog.text

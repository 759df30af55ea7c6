"""Builds the ONNX graph of a BERT model from its safetensors weights, so that no PyTorch is needed."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

from openworld.flows.embedding.files import ARCHITECTURE, MODULES, read_json

RUNTIME_DOMAIN = "com.microsoft"  # of ONNX Runtime's own operators
_OPSET, _IR_VERSION = 20, 9  # the first with Gelu
_SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
_TABLE_STEPS = 127


def build(weights: Path, *, small_table: bool) -> ModelProto:
    """Return a model from token ids to a vector per token. It has no mask, since no batch is padded.

    `small_table` keeps each word's vector in 8 bits. Those are most of a multilingual model.
    """
    config = read_json(weights.parent / ARCHITECTURE)
    _check(config, weights.parent)
    with safe_open(weights, "numpy") as tensors:
        bert = _Bert(tensors, config)
        tokens = bert.embeddings("input_ids", small_table)
        for number in range(config["num_hidden_layers"]):
            tokens = bert.layer(tokens, f"encoder.layer.{number}")
    graph = helper.make_graph(
        bert.nodes,
        "bert",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])],
        [helper.make_tensor_value_info(tokens, TensorProto.FLOAT, ["texts", "tokens", "length"])],
        bert.constants,
    )
    opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)


def _check(config: dict[str, Any], folder: Path) -> None:
    found = {"position_embedding_type": "absolute"} | config
    unlike = [f"{key} {found.get(key)!r}" for key, value in _SUPPORTED.items() if found.get(key) != value]
    modules = [each["type"].rpartition(".")[2] for each in read_json(folder / MODULES)]
    unlike += [f"a {module} layer" for module in modules if module not in _KNOWN_MODULES]
    if unlike:
        raise ValueError(
            f'it has {unlike[0]} and no ONNX file: set embedding.backend = "sentence-transformers"'
        )


class _Bert:
    """Each method adds nodes to the graph, and returns the name of their result."""

    def __init__(self, tensors: Any, config: dict[str, Any]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._tensors = tensors
        self._heads = config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]

    def embeddings(self, ids: str, small_table: bool) -> str:
        table = self._read("embeddings.word_embeddings.weight")
        if small_table:
            largest = np.maximum(table.max(axis=1), -table.min(axis=1))[:, None]
            scales = np.maximum(largest / _TABLE_STEPS, np.finfo(np.float32).tiny)
            table /= scales
            steps = self._node("Gather", self._constant(np.rint(table, out=table).astype(np.int8)), ids)
            steps = self._node("Cast", steps, to=TensorProto.FLOAT)
            words = self._node("Mul", steps, self._node("Gather", self._constant(scales), ids))
        else:
            words = self._node("Gather", self._constant(table), ids)
        places = self._read("embeddings.position_embeddings.weight")
        places += self._read("embeddings.token_type_embeddings.weight")[0]
        count = self._node("Shape", ids, start=1)
        used = self._node("Slice", self._constant(places), self._constant([0]), count)
        return self._norm(self._node("Add", words, used), "embeddings.LayerNorm")

    def layer(self, tokens: str, name: str) -> str:
        parts = [self._dense(tokens, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heads = self._node("MultiHeadAttention", *parts, num_heads=self._heads, domain=RUNTIME_DOMAIN)
        attended = self._dense(heads, f"{name}.attention.output.dense")
        tokens = self._norm(self._node("Add", attended, tokens), f"{name}.attention.output.LayerNorm")
        wide = self._node("Gelu", self._dense(tokens, f"{name}.intermediate.dense"))
        narrow = self._dense(wide, f"{name}.output.dense")
        return self._norm(self._node("Add", narrow, tokens), f"{name}.output.LayerNorm")

    def _dense(self, tokens: str, name: str) -> str:
        product = self._node("MatMul", tokens, self._constant(self._read(f"{name}.weight").T))
        return self._node("Add", product, self._constant(self._read(f"{name}.bias")))

    def _norm(self, tokens: str, name: str) -> str:
        scale, bias = (self._constant(self._read(f"{name}.{part}")) for part in ("weight", "bias"))
        return self._node("LayerNormalization", tokens, scale, bias, epsilon=self._epsilon)

    def _read(self, name: str) -> np.ndarray:
        return np.asarray(self._tensors.get_tensor(name), np.float32)

    def _constant(self, values: ArrayLike) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def _node(self, operation: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operation}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [name], **attributes))
        return name

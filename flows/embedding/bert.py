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


class Graph:
    """Each method adds to an ONNX graph, and returns the name of its result."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._prefix = prefix

    def constant(self, values: ArrayLike) -> str:
        name = f"{self._prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def node(self, operation: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{self._prefix}/{operation}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [output], **attributes))
        return output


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


class _Bert(Graph):
    def __init__(self, tensors: Any, config: dict[str, Any]) -> None:
        super().__init__("bert")
        self._tensors = tensors
        self._heads = config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]

    def embeddings(self, ids: str, small_table: bool) -> str:
        table = self._read("embeddings.word_embeddings.weight")
        if small_table:
            largest = np.maximum(table.max(axis=1), -table.min(axis=1))[:, None]
            scales = np.maximum(largest / _TABLE_STEPS, np.finfo(np.float32).tiny)
            table /= scales
            steps = self.node("Gather", self.constant(np.rint(table, out=table).astype(np.int8)), ids)
            steps = self.node("Cast", steps, to=TensorProto.FLOAT)
            words = self.node("Mul", steps, self.node("Gather", self.constant(scales), ids))
        else:
            words = self.node("Gather", self.constant(table), ids)
        places = self._read("embeddings.position_embeddings.weight")
        places += self._read("embeddings.token_type_embeddings.weight")[0]
        count = self.node("Shape", ids, start=1)
        used = self.node("Slice", self.constant(places), self.constant([0]), count)
        return self._norm(self.node("Add", words, used), "embeddings.LayerNorm")

    def layer(self, tokens: str, name: str) -> str:
        parts = [self._dense(tokens, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heads = self.node("MultiHeadAttention", *parts, num_heads=self._heads, domain=RUNTIME_DOMAIN)
        attended = self._dense(heads, f"{name}.attention.output.dense")
        tokens = self._norm(self.node("Add", attended, tokens), f"{name}.attention.output.LayerNorm")
        wide = self.node("Gelu", self._dense(tokens, f"{name}.intermediate.dense"))
        narrow = self._dense(wide, f"{name}.output.dense")
        return self._norm(self.node("Add", narrow, tokens), f"{name}.output.LayerNorm")

    def _dense(self, tokens: str, name: str) -> str:
        product = self.node("MatMul", tokens, self.constant(self._read(f"{name}.weight").T))
        return self.node("Add", product, self.constant(self._read(f"{name}.bias")))

    def _norm(self, tokens: str, name: str) -> str:
        scale, bias = (self.constant(self._read(f"{name}.{part}")) for part in ("weight", "bias"))
        return self.node("LayerNormalization", tokens, scale, bias, epsilon=self._epsilon)

    def _read(self, name: str) -> np.ndarray:
        return np.asarray(self._tensors.get_tensor(name), np.float32)

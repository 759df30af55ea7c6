"""Rewrites an ONNX graph to multiply in 8 bits, with a scale for each token.

The usual dynamic quantisation takes one scale for a whole batch, so a text's vector depends on its
batch mates and a replay differs. A token's own scale depends on that token alone.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, numpy_helper
from onnx.helper import make_node, make_opsetid

from openworld.flows.embedding import bert
from openworld.flows.embedding.files import SAFETENSORS

# Weights take 7 bits. With 8, a processor without VNNI overflows its 16-bit sums of two products.
_WEIGHT_STEPS = 63
_TOKEN_STEPS = 127
_STEP, _ZERO = "int8/step", "int8/zero"
_AXES_AS_INPUT = 18  # the opset from which ReduceMax takes them so
_LAST_AXIS = "int8/last_axis"


def in_8_bits(path: Path) -> onnx.ModelProto:
    """Return the model with each product by a weight matrix in 8 bits. Raises ValueError if it has none."""
    model = bert.build(path, small_table=True) if path.name == SAFETENSORS else onnx.load(path)
    graph = model.graph
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    matrices = {t.name: t for t in graph.initializer if len(t.dims) == 2 and t.data_type == TensorProto.FLOAT}

    nodes: list[NodeProto] = []
    scaled: set[str] = set()
    weights: dict[str, list[TensorProto]] = {}
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        tokens, matrix = node.input
        if tokens not in scaled:
            scaled.add(tokens)
            nodes += _quantize_tokens(tokens, opsets.get("", 0))
        weights[matrix] = _quantize_weights(matrices[matrix])
        nodes += _multiply(tokens, matrix, node.output[0])
    if not weights:
        raise ValueError("it multiplies by no float32 weights")

    for name in weights.keys() - {name for node in nodes for name in node.input}:
        graph.initializer.remove(matrices[name])
    graph.initializer.extend(tensor for tensors in weights.values() for tensor in tensors)
    constants = {_STEP: np.float32(1 / _TOKEN_STEPS), _ZERO: np.uint8(128), _LAST_AXIS: np.array([-1])}
    graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    del graph.node[:]
    graph.node.extend(nodes)
    if bert.RUNTIME_DOMAIN not in opsets:
        model.opset_import.append(make_opsetid(bert.RUNTIME_DOMAIN, 1))
    return model


def save(model: onnx.ModelProto, path: Path) -> None:
    """The weights get a file of their own, which the runtime maps into memory instead of copying."""
    weights = path.with_suffix(".weights")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as folder:  # so that no other process reads half of it
        onnx.save(model, Path(folder, path.name), save_as_external_data=True, location=weights.name)
        for file in Path(folder).glob(weights.name):  # a tiny model has none
            file.replace(weights)
        Path(folder, path.name).replace(path)


def _quantize_weights(matrix: TensorProto) -> list[TensorProto]:
    values = numpy_helper.to_array(matrix)
    scales = np.maximum(np.abs(values).max(axis=0) / _WEIGHT_STEPS, np.finfo(np.float32).tiny)
    return [
        numpy_helper.from_array(np.rint(values / scales).astype(np.int8), f"{matrix.name}/int8"),
        numpy_helper.from_array(scales, f"{matrix.name}/scales"),
    ]


def _quantize_tokens(name: str, opset: int) -> list[NodeProto]:
    sizes, largest, scaled = f"{name}/sizes", f"{name}/largest", f"{name}/scaled"
    return [
        make_node("Abs", [name], [sizes]),
        make_node("ReduceMax", [sizes, _LAST_AXIS], [largest])
        if opset >= _AXES_AS_INPUT
        else make_node("ReduceMax", [sizes], [largest], axes=[-1]),
        make_node("Div", [name, largest], [scaled]),
        make_node("QuantizeLinear", [scaled, _STEP, _ZERO], [f"{name}/uint8"]),
    ]


def _multiply(tokens: str, matrix: str, product: str) -> list[NodeProto]:
    inputs = [f"{tokens}/uint8", f"{matrix}/int8", _STEP, f"{matrix}/scales", _ZERO]
    return [
        make_node("MatMulIntegerToFloat", inputs, [f"{product}/scaled_down"], domain=bert.RUNTIME_DOMAIN),
        make_node("Mul", [f"{product}/scaled_down", f"{tokens}/largest"], [product]),
    ]

"""Rewrites an ONNX graph to multiply in 8 bits, with a scale for each token.

The usual dynamic quantisation takes one scale for a whole batch, so a text's vector depends on its
batch mates and a replay differs. A token's own scale depends on that token alone.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from openworld.flows.embedding import bert
from openworld.flows.embedding.files import SAFETENSORS

# Weights take 7 bits. With 8, a processor without VNNI overflows its 16-bit sums of two products.
_WEIGHT_STEPS = 63
_TOKEN_STEPS = 127
_AXES_AS_INPUT = 18  # the opset from which ReduceMax takes them so


def in_8_bits(path: Path) -> onnx.ModelProto:
    """Return the model with each product by a weight matrix in 8 bits. Raises ValueError if it has none."""
    model = bert.build(path, small_table=True) if path.name == SAFETENSORS else onnx.load(path)
    graph, new = model.graph, bert.Graph("int8")
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    matrices = {t.name: t for t in graph.initializer if len(t.dims) == 2 and t.data_type == TensorProto.FLOAT}
    step, zero = new.constant(np.float32(1 / _TOKEN_STEPS)), new.constant(np.uint8(128))

    @cache
    def quantized_tokens(name: str) -> tuple[str, str]:
        if opsets.get("", 0) >= _AXES_AS_INPUT:
            largest = new.node("ReduceMax", new.node("Abs", name), new.constant([-1]))
        else:
            largest = new.node("ReduceMax", new.node("Abs", name), axes=[-1])
        return new.node("QuantizeLinear", new.node("Div", name, largest), step, zero), largest

    @cache
    def quantized_weights(name: str) -> tuple[str, str]:
        values = numpy_helper.to_array(matrices[name])
        scales = np.maximum(np.abs(values).max(axis=0) / _WEIGHT_STEPS, np.finfo(np.float32).tiny)
        return new.constant(np.rint(values / scales).astype(np.int8)), new.constant(scales)

    replaced = set()
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            replaced.add(node.input[1])
            tokens, largest = quantized_tokens(node.input[0])
            weights, scales = quantized_weights(node.input[1])
            inputs = tokens, weights, step, scales, zero
            product = new.node("MatMulIntegerToFloat", *inputs, domain=bert.RUNTIME_DOMAIN)
            new.node("Mul", product, largest, output=node.output[0])
        else:
            new.nodes.append(node)
    if not replaced:
        raise ValueError("it multiplies by no float32 weights")

    for name in replaced - {name for node in new.nodes for name in node.input}:
        graph.initializer.remove(matrices[name])
    graph.initializer.extend(new.constants)
    del graph.node[:]
    graph.node.extend(new.nodes)
    if bert.RUNTIME_DOMAIN not in opsets:
        model.opset_import.append(onnx.helper.make_opsetid(bert.RUNTIME_DOMAIN, 1))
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

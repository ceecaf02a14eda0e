"""Converts QONNX to standard ONNX with QuantizeLinear and DequantizeLinear (QDQ) nodes.

The weights are stored as integers, and ONNX Runtime fuses each convolution into a QLinearConv.
"""

from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_OPSET, _IR_VERSION = 21, 10  # the first versions with 4-bit tensors
_INTEGER_OPS = ("Concat", "Split", "MaxPool", "Resize")  # these need no dequantization


def convert_to_qdq(qonnx_model: onnx.ModelProto) -> onnx.ModelProto:
    """Convert a model from `export_qonnx`: unsigned 8-bit activations, and per-channel scales."""
    model = deepcopy(qonnx_model)
    graph, builder = model.graph, _QdqBuilder(model.graph)
    for node in graph.node:
        builder.convert_node(node)
    used_names = {name for node in builder.nodes for name in node.input}
    constants = (item for item in builder.constants.items() if item[0] in used_names)
    tensors = [numpy_helper.from_array(array, name) for name, array in constants]
    graph.CopyFrom(helper.make_graph(builder.nodes, graph.name, graph.input, graph.output, tensors))
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", _OPSET))
    model.ir_version = _IR_VERSION
    return model


class _QdqBuilder:
    """Collects the new nodes and constants. The integer form of tensor `t` is named `tq`."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {entry.name: numpy_helper.to_array(entry) for entry in graph.initializer}
        #: For each tensor that has an integer form, the names of its scale and zero-point.
        self._quantization: dict[str, tuple[str, str]] = {}
        self._dequantized: set[str] = set()

    def convert_node(self, node: onnx.NodeProto) -> None:
        activations = [name for name in node.input if name and name not in self.constants]
        parameters = {self._quantization.get(name) for name in activations}
        if node.op_type in _INTEGER_OPS and len(parameters) == 1 and (shared := parameters.pop()):
            self._quantization |= dict.fromkeys(node.output, shared)
            for names in (node.input, node.output):
                names[:] = [f"{name}q" if name in self._quantization else name for name in names]
            self.nodes.append(node)
            return
        for name in activations:
            if name in self._quantization and name not in self._dequantized:
                self._dequantized.add(name)
                self._add_node("DequantizeLinear", [f"{name}q", *self._quantization[name]], name)
        if node.op_type != "Quant":
            self.nodes.append(node)
        elif activations:
            (source, scale, zero, _), (output,) = node.input, node.output
            zero_point = self._add_constant(f"{zero}u", self.constants[zero].astype(np.uint8))
            self._quantization[output] = scale, zero_point
            self._add_node("QuantizeLinear", [source, scale, zero_point], f"{output}q")
        else:
            self._convert_weights(node, node.output[0])

    def _convert_weights(self, node: onnx.NodeProto, output: str) -> None:
        weights, scales, _, bits = (self.constants[name] for name in node.input)
        integers, integer_name = np.rint(weights / scales).astype(np.int16), f"{output}q"
        scale_name = self._add_constant(f"{output}s", scales.ravel())
        if bits > 8:  # between two quantizers, ONNX Runtime would round float weights to INT8
            self._add_constant(integer_name, integers)
            self._add_node("DequantizeLinear", [integer_name, scale_name], output, axis=0)
            return
        if bits == 4:
            int4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
            stored_name = self._add_constant(f"{output}w", integers.astype(int4))
            self._add_node("Cast", [stored_name], integer_name, to=TensorProto.INT8)
            zero_points = np.zeros(len(integers), np.int8)
        else:  # signed 8-bit weights overflow ONNX Runtime's 16-bit sums on x86 without VNNI
            zero_points = np.full(len(integers), 128, np.uint8)
            self._add_constant(integer_name, (integers + 128).astype(np.uint8))
        zero_name = self._add_constant(f"z{len(zero_points)}{zero_points.dtype.kind}", zero_points)
        self._add_node("DequantizeLinear", [integer_name, scale_name, zero_name], output, axis=0)

    def _add_constant(self, name: str, value: np.ndarray) -> str:
        self.constants[name] = value
        return name

    def _add_node(self, op_type: str, inputs: list[str], output: str, **attributes: int) -> None:
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))  # type: ignore[arg-type]

"""Counts the MACs of the nodes that run on the host."""

import math
from collections.abc import Sequence

import onnx

from skipflow.ir.graph import Graph
from skipflow.ir.host import Host
from skipflow.ir.integers import Shape

#: The index of the weights among the inputs of each convolution op.
_CONV_WEIGHT_INDICES = {"Conv": 1, "ConvInteger": 1, "QLinearConv": 3, "FusedConv": 1}
_MATMUL_OPS = (
    *("MatMul", "MatMulInteger", "QLinearMatMul", "MatMulIntegerToFloat", "MatMulNBits"),
    *("DynamicQuantizeMatMul", "XnorPopcountMatMul"),
)
_RECURRENT_OPS = ("LSTM", "GRU", "RNN", "DynamicQuantizeLSTM")


def count_host_macs(graph: Graph) -> int:
    """Return the MACs of the host's convolutions, matrix products and recurrent layers."""
    shapes, counts = graph.infer_shapes(), dict[str, int]()
    for node in graph.nodes:
        if isinstance(node.op, Host):
            model = onnx.load_from_string(node.op.model.tobytes()).graph
            known = {tensor.name: tuple(tensor.dims) for tensor in model.initializer}
            pairs = zip(model.input, node.inputs, strict=True)
            known |= {port.name: shapes[name] for port, name in pairs}
            inputs = [known.get(name, ()) for name in model.node[-1].input]
            # A node with several outputs has a Host op for each.
            counts[node.name] = _count_node_macs(model.node[-1], inputs, node.op.shape)
    return sum(counts.values())


def _count_node_macs(node: onnx.NodeProto, inputs: Sequence[Shape], output: Shape) -> int:
    if node.op_type in _CONV_WEIGHT_INDICES:
        return math.prod(output) * math.prod(inputs[_CONV_WEIGHT_INDICES[node.op_type]][1:])
    if node.op_type == "ConvTranspose":
        return math.prod(inputs[0]) * math.prod(inputs[1][1:])
    if node.op_type in _MATMUL_OPS:
        return math.prod(output) * math.prod(inputs[0][-1:])
    if node.op_type in ("Gemm", "QGemm"):
        return math.prod(inputs[0]) * output[-1]
    if node.op_type in _RECURRENT_OPS:
        return math.prod(inputs[0][:-1]) * sum(map(math.prod, inputs[1:3]))
    return 0

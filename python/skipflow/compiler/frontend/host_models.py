"""Builds the ONNX model that a Host op stores."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from skipflow.compiler.frontend.load import ORT_DOMAIN
from skipflow.compiler.frontend.subgraphs import list_inputs
from skipflow.compiler.frontend.values import Constant
from skipflow.ir.host import QONNX_DOMAIN
from skipflow.ir.integers import Shape

_IR_VERSION = 10
_TRUNC_V2_INPUT_COUNT = 6


def list_free_inputs(nodes: Sequence[onnx.NodeProto]) -> list[str]:
    """Return the distinct tensors that `nodes` read and do not produce."""
    produced = {name for node in nodes for name in node.output}
    names = dict.fromkeys(name for node in nodes for name in list_inputs(node))
    return [name for name in names if name not in produced]


def serialize_nodes(
    source: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    output_index: int,
    constants: Mapping[str, Constant],
    dtypes: Mapping[str, np.dtype],
    shapes: Mapping[str, Shape],
) -> np.ndarray:
    """Return the bytes of a model of `nodes`, with one output of the last node.

    Args:
        source: The model whose opsets the nodes use.
        nodes: The nodes, in topological order.
        output_index: The index of the output.
        constants: The values of the tensors that become initializers, by name.
        dtypes: The types of the tensors that become inputs, by name.
        shapes: Their shapes.
    """
    node = nodes[-1]
    output = onnx.ValueInfoProto(name=node.output[output_index])
    graph = helper.make_graph(nodes, "host", [], [output])
    for name in list_free_inputs(nodes):
        if name in constants:
            graph.initializer.append(numpy_helper.from_array(constants[name].array, name))
        else:
            element_type = helper.np_dtype_to_tensor_dtype(dtypes[name])
            # ONNX Runtime must be able to infer the rank of a Scan's outputs.
            shape = [None] * len(shapes[name]) if node.op_type == "Scan" else None
            graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
    if node.op_type == "Im2Col":  # qonnx requires the annotation
        entry = {"key": "finn_datatype", "value": "FLOAT32"}
        annotation = graph.quantization_annotation.add(tensor_name=node.input[0])
        annotation.quant_parameter_tensor_names.add(**entry)
    versions = {opset.domain: opset.version for opset in source.opset_import}
    is_trunc_v2 = node.op_type == "Trunc" and len(node.input) == _TRUNC_V2_INPUT_COUNT
    versions[QONNX_DOMAIN] = 2 if is_trunc_v2 else 1
    if any(item.domain == ORT_DOMAIN for item in nodes):
        versions[ORT_DOMAIN] = 1
    opsets = [helper.make_opsetid(*opset) for opset in versions.items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
    return np.frombuffer(model.SerializeToString(), np.uint8)

"""Identifies the tensors of an ONNX model by how they are computed, independently of all names.

The FINN plug-in has a copy of this module, so it imports nothing from skipflow.
"""

import graphlib
import hashlib
from collections.abc import Iterable

import numpy as np
import onnx
from onnx import numpy_helper


def hash_tensors(graph: onnx.GraphProto) -> dict[str, str]:
    """Return each tensor's digest by name. It covers every node and constant before the tensor."""
    digests = {tensor.name: _hash_constant(tensor) for tensor in graph.initializer}
    input_names = [info.name for info in graph.input if info.name not in digests]
    digests |= {name: _hash_parts([f"input {index}"]) for index, name in enumerate(input_names)}
    producers = {name: node for node in graph.node for name in node.output if name}
    sorter = graphlib.TopologicalSorter({name: node.input for name, node in producers.items()})
    for name in sorter.static_order():
        if (node := producers.get(name)) is None:
            continue
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            digests[name] = _hash_constant(node.attribute[0].t)
            continue
        attributes = sorted(attribute.SerializeToString().hex() for attribute in node.attribute)
        inputs = (digests.get(source, "") for source in node.input)
        output_index = list(node.output).index(name)
        digests[name] = _hash_parts([node.op_type, str(output_index), *attributes, *inputs])
    return digests


def _hash_constant(tensor: onnx.TensorProto) -> str:
    array = numpy_helper.to_array(tensor)
    if array.dtype == np.float64:  # qonnx converts these when it opens a model
        array = array.astype(np.float32)
    content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    return _hash_parts([f"{array.dtype.kind} {array.shape}", hashlib.sha256(content).hexdigest()])


def _hash_parts(parts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]

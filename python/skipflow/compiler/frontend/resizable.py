"""Keeps a Pad or Slice whose amounts come from a tensor's shape valid for every frame size.

Such a node runs on the host, together with the nodes that compute its amounts.
"""

import onnx

from skipflow.compiler.frontend.scope import Scope
from skipflow.compiler.frontend.size_dependence import SHAPE_OPS, SizeDependence
from skipflow.compiler.frontend.subgraphs import list_inputs, rename_tensors

HOST_REASON = "its amounts depend on the frame size"


def find_shape_computation(
    scope: Scope, dependence: SizeDependence, node: onnx.NodeProto
) -> list[str]:
    """Return the folded tensors by which a Pad's or Slice's amounts depend on the frame size.

    The result is empty if they read the shape of a tensor that the host would not have anyway.
    """
    if node.op_type not in ("Pad", "Slice") or scope.get_variable_inputs(node) != node.input[:1]:
        return []
    names, stack = [], list_inputs(node)[1:]
    while stack:
        if (name := stack.pop()) in names or not dependence.is_size_dependent(name):
            continue
        names.append(name)
        producer = scope.producers[name]
        if producer.op_type not in SHAPE_OPS or producer.input[0] in scope.constants:
            stack += list_inputs(producer)
        elif producer.input[0] != node.input[0] and producer.input[0] in scope.producers:
            return []
    return names


def inline_shape_computation(
    scope: Scope, node: onnx.NodeProto, names: list[str]
) -> onnx.NodeProto:
    """Return a copy of `node` whose host model computes the folded tensors `names` at run time."""
    producers = {scope.producers[name].output[0]: scope.producers[name] for name in names}
    outputs = [name for producer in producers.values() for name in producer.output if name]
    new_names = {name: scope.create_name(name) for name in outputs}
    for producer in producers.values():
        copy = rename_tensors(producer, new_names)
        scope.producers |= dict.fromkeys(copy.output, copy)
    for name, new_name in new_names.items():
        scope.inlined.add(new_name)
        scope.shapes[new_name], scope.dtypes[new_name] = scope.shapes[name], scope.dtypes[name]
    return rename_tensors(node, new_names)

"""Evaluates nodes whose inputs are all constant, and tracks the integers of quantized weights."""

import numpy as np
from onnx import numpy_helper

from skipflow.compiler.frontend.datatypes import to_integer_constant
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.quantizers import decompose_constant
from skipflow.compiler.frontend.values import Constant

_MOVING_OPS = (
    *("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"),
    *("Slice", "Split", "Gather", "Tile", "Expand"),
)


def fold_node(context: NodeContext, output_index: int) -> Constant:
    """Return one output of a node that reads only constants, or only its input's shape."""
    if context.op_type == "Constant" and (tensor := context.get_attribute("value")) is not None:
        return Constant(numpy_helper.to_array(tensor))
    array = context.probe(output_index)
    return (
        decompose_constant(context, array)
        or _propagate_integers(context, output_index, array)
        or Constant(array)
    )


def _propagate_integers(
    context: NodeContext, output_index: int, array: np.ndarray
) -> Constant | None:
    """Return the result `array` with integers, if the node moves, casts or scales integers."""
    scope, name = context.scope, context.get_name(0)
    if not (source := scope.constants.get(name)) or array.dtype.kind != "f":
        return None
    if context.op_type == "Cast" and source.array.dtype.kind in "iu":
        return to_integer_constant(array)
    if source.integers is None or source.scales is None:
        return None
    if context.op_type == "Cast" and np.array_equal(array, source.array):
        return source._replace(array=array)
    if context.op_type == "Mul" and np.isfinite(array).all() and context.is_constant(1):
        scales = source.scales * context.get_constant(1).astype(np.float64)
        return Constant(array, np.broadcast_to(source.integers, array.shape), scales)
    if context.op_type in _MOVING_OPS:
        indices = Constant(np.arange(source.array.size).reshape(source.array.shape))
        selection = scope.evaluate_constant(context.node, output_index, {name: indices})
        return source.rearrange(lambda values: np.asarray(values.take(selection)))
    return None

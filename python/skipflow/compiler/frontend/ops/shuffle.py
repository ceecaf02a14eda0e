"""Recognizes channel shuffles and pixel shuffles, which are exported as reshapes and transposes.

Their intermediate tensors have five or six axes, and are not frames. The last reshape runs the
whole sequence on element indices, which shows what it does.
"""

import math

import numpy as np

from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.quantizers import describe_host_result
from skipflow.compiler.frontend.ops.selection import select_channels
from skipflow.compiler.frontend.ops.spatial import defer_depth_to_space
from skipflow.compiler.frontend.values import LoweredTensor, Unsupported
from skipflow.ir.resample import Upsample

RESHAPE_OPS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
_QDQ_OPS = ("QuantizeLinear", "DequantizeLinear")


def lower_shuffle(context: NodeContext) -> LoweredTensor:
    """Lower a reshape that ends a channel shuffle or a pixel shuffle, or raise `Unsupported`."""
    steps, quantizers = [context], list[NodeContext]()
    while steps[-1].get_name(0) not in context.scope.lowered:
        step = steps[-1].get_producer(0, *RESHAPE_OPS, "Transpose", "Identity", *_QDQ_OPS)
        if not step or step.scope.get_variable_inputs(step.node) != [step.get_name(0)]:
            raise Unsupported("its input is not quantized")
        steps.append(step)
        quantizers += [step] * (step.op_type == "DequantizeLinear")
    tensor = steps[-1].get_tensor()
    if not all(_preserves_values(quantizer, tensor) for quantizer in quantizers):
        raise Unsupported("its input is quantized again between reshapes")
    frame = np.arange(math.prod(tensor.frame_shape)).reshape(tensor.frame_shape)
    indices = tensor.layout.to_model(frame)
    for step in reversed(steps):
        if step.op_type == "Transpose":
            indices = indices.transpose(step.get_attribute("perm"))
        elif step.op_type in RESHAPE_OPS:
            indices = indices.reshape(step.probe().shape)
    if not tensor.layout.flat and indices.ndim == len(tensor.shape) and len(indices) == 1:
        context.is_size_dependent, result = True, tensor.layout.to_frame(indices)
        if np.array_equal(frame[channels := result[:, 0, 0] // frame[0].size], result):
            return select_channels(context, tensor, channels)
        block = tuple(max(1, result.shape[axis] // frame.shape[axis]) for axis in (1, 2))
        for order in ("CRD", "DCR") if len(frame) % math.prod(block) == 0 else ():
            if np.array_equal(Upsample(block, order, tensor.groups[0].int_range)(frame), result):
                return defer_depth_to_space(context, tensor, block, order)
    raise Unsupported("it mixes the channel axis with spatial axes")


def _preserves_values(quantizer: NodeContext, tensor: LoweredTensor) -> bool:
    """Return whether the QCDQ sequence that ends at `quantizer` leaves `tensor` unchanged."""
    expected, actual = tensor.get_uniform_quantization(), describe_host_result(quantizer)
    if not (expected and actual):
        return False
    scale, zero_point, int_range = expected
    has_same_grid = (actual.scale == scale).all() and (actual.zero_point == zero_point).all()
    return bool(has_same_grid) and actual.int_range | int_range == actual.int_range

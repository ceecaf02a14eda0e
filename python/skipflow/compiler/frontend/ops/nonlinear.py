"""Activation functions. Each is fused into the quantizer that follows it."""

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine, Clamp, LeakyRelu, Round, Sigmoid
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.arithmetic import apply_affine
from skipflow.compiler.frontend.values import LoweredTensor, Unsupported

_HARD_SWISH = Sigmoid((float(np.float32(1 / 6)), 0.5), is_swish=True)
_NARROW_BITS = 8  # a wider accumulator is expected to have a quantizer after its Relu


def _lower_relu(context: NodeContext) -> LoweredTensor:
    """Lower Relu. On a quantized input it only clamps the integers, so its result is quantized."""
    source = context.get_tensor()
    tensor, (group, *others) = source.append(Clamp(0, np.inf)), source.groups
    is_narrow = group.int_range.bits <= _NARROW_BITS or not context.builder.is_accumulator(group)
    is_quantized = not others and group.is_quantized and is_narrow
    if not is_quantized or (zero_points := group.zero_points) is None:
        return tensor
    tensor = tensor.append(Affine(1 / group.affine.slopes, zero_points)).append(Round())
    return context.builder.quantize(tensor, group.int_range, group.affine)


def _lower_clip(context: NodeContext) -> LoweredTensor:
    tensor = context.get_tensor()
    low = context.get_constant(1, context.get_attribute("min", -np.inf)).item()
    high = context.get_constant(2, context.get_attribute("max", np.inf)).item()
    if not low <= high:
        raise Unsupported(f"its minimum {low} exceeds its maximum {high}")
    return tensor.append(Clamp(low, high))


def _lower_leaky_relu(context: NodeContext) -> LoweredTensor:
    tensor = context.get_tensor()
    slopes = context.get_floats(1, _get_float32(context, "alpha", 0.01))
    return tensor.append(LeakyRelu(tensor.to_per_channel(slopes)))


def _lower_hard_sigmoid(context: NodeContext) -> LoweredTensor:
    alpha, beta = _get_float32(context, "alpha", 0.2), _get_float32(context, "beta", 0.5)
    if not (alpha > 0 and 0 <= beta <= 1):
        raise Unsupported("its alpha is not positive, or its beta is not from 0 to 1")
    return context.get_tensor().append(Sigmoid((alpha, beta)))


def _lower_tanh(context: NodeContext) -> LoweredTensor:
    """Lower tanh(x) as 2 * sigmoid(2 * x) - 1."""
    return apply_affine(apply_affine(context.get_tensor(), 2, 0).append(Sigmoid()), 2, -1)


def _get_float32(context: NodeContext, name: str, default: float) -> float:
    return float(np.float32(context.get_attribute(name, default)))


LOWERINGS = {
    "Relu": _lower_relu,
    "Clip": _lower_clip,
    **dict.fromkeys(("LeakyRelu", "PRelu"), _lower_leaky_relu),
    "Sigmoid": lambda context: context.get_tensor().append(Sigmoid()),
    "Tanh": _lower_tanh,
    "HardSigmoid": _lower_hard_sigmoid,
    "HardSwish": lambda context: context.get_tensor().append(_HARD_SWISH),
}

"""Arithmetic with constants, batch norm, and the sum or product of two tensors."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine, Sigmoid, to_fractions
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.products import multiply_groups, remove_zero_point
from skipflow.compiler.frontend.values import ChannelGroup, LoweredTensor, Unsupported
from skipflow.ir.integers import Shape
from skipflow.ir.resample import Upsample

_SQRT_FRACTION_BITS = 128  # the precision of a batch norm's irrational square root
_Operand = np.ndarray | int


def apply_affine(tensor: LoweredTensor, gain: _Operand, offset: _Operand) -> LoweredTensor:
    """Return `tensor * gain + offset`. Each operand is exact, and a scalar or per channel."""
    zeros = to_fractions(np.zeros(tensor.frame_shape[0]))
    return tensor.append(Affine(zeros + gain, zeros + offset))


def _lower_binary(context: NodeContext) -> LoweredTensor:
    op_type, is_swapped = context.op_type, context.is_constant(0)
    if op_type == "Div" and not context.is_constant(1):
        raise Unsupported("it divides by an activation")
    if not (is_swapped or context.is_constant(1)):
        return (op_type == "Mul" and _lower_swish(context)) or _lower_two_tensors(context)
    tensor = context.get_tensor(int(is_swapped))
    operand = tensor.to_per_channel(context.get_fractions(int(not is_swapped)))
    if op_type == "Add":
        return apply_affine(tensor, 1, operand)
    if op_type == "Sub":
        sign = -1 if is_swapped else 1
        return apply_affine(tensor, sign, -sign * operand)
    if op_type == "Div" and not operand.all():
        context.reject("it divides by zero; check the trained model")
    return apply_affine(tensor, operand if op_type == "Mul" else 1 / operand, 0)


def _lower_two_tensors(context: NodeContext) -> LoweredTensor:
    """Lower an Add, Sub or Mul of two activations. Either may be broadcast along any axis."""
    if len(context.get_shape(0)) != len(context.get_shape(1)):
        raise Unsupported("its inputs differ in rank")
    first, second, *_ = context.get_tensors()
    is_broadcast = first.frame_shape != second.frame_shape
    if first.layout != second.layout or (is_broadcast and first.layout.flat):
        raise Unsupported("its inputs differ in layout")
    if is_broadcast:
        context.probe()  # checks that the shapes are compatible
    builder, shape = context.builder, tuple(map(max, first.frame_shape, second.frame_shape))
    second = apply_affine(second, -1 if context.op_type == "Sub" else 1, 0)
    groups = [*map(builder.materialize, (first, second))]
    if context.op_type == "Mul":
        groups = [remove_zero_point(builder, group) for group in groups]
    left, right = (_broadcast_group(context, group, shape) for group in groups)
    if context.op_type == "Mul":
        return first.with_groups(multiply_groups(builder, left, right))
    return first.with_groups(builder.add_groups(left, right))


def _broadcast_group(context: NodeContext, group: ChannelGroup, shape: Shape) -> ChannelGroup:
    """Return `group` with each axis of length 1 repeated to its length in `shape`."""
    block = tuple(shape[axis] // group.shape[axis] for axis in (1, 2))
    if block != (1, 1):
        context.is_size_dependent = True
        op = Upsample(block, "", group.int_range)
        group = context.builder.apply_op(op, group.chain, context.add_origin(group))
    indices = np.arange(shape[0]) % group.shape[0]
    return context.add_origin(context.builder.select_channels(context.add_origin(group), indices))


def _lower_swish(context: NodeContext) -> LoweredTensor | None:
    """Lower x * Sigmoid(x), which is how SiLU is exported, or x * HardSigmoid(x)."""
    for index in (0, 1):
        sigmoid = context.get_producer(index, "Sigmoid", "HardSigmoid")
        if sigmoid and sigmoid.get_name(0) == context.get_name(1 - index):
            tensor, groups = context.get_tensor(index), []
            for group in tensor.groups:
                *inner, last = group.chain
                is_pooled = any(op.compares_values for op in group.deferred_ops)
                if isinstance(last, Sigmoid) and not is_pooled:
                    groups.append(replace(group, chain=(*inner, replace(last, is_swish=True))))
            if len(groups) == len(tensor.groups):
                return tensor.with_groups(*groups)
    return None


def _lower_batch_norm(context: NodeContext) -> LoweredTensor:
    tensor, shape = context.get_tensor(), (-1, *[1] * (len(context.get_shape()) - 2))
    parameters = (context.get_fractions(index).reshape(shape) for index in range(1, 5))
    gamma, beta, mean, variance = map(tensor.to_per_channel, parameters)
    variance = variance + Fraction(float(np.float32(context.get_attribute("epsilon", 1e-5))))
    if context.get_attribute("training_mode", 0) or min(variance) <= 0:
        context.reject("it has no usable running statistics; export the model in eval mode")
    gain = gamma / np.array([*map(_compute_sqrt, variance)])
    return apply_affine(tensor, gain, beta - mean * gain)


def _compute_sqrt(value: Fraction) -> Fraction:
    """Return the square root, which is exact if it is rational."""
    radicand = value.numerator * value.denominator << 2 * _SQRT_FRACTION_BITS
    return Fraction(math.isqrt(radicand), value.denominator << _SQRT_FRACTION_BITS)


LOWERINGS = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _lower_binary),
    "Neg": lambda context: apply_affine(context.get_tensor(), -1, 0),
    "BatchNormalization": _lower_batch_norm,
}

"""Multiplies two quantized tensors exactly."""

import numpy as np

from skipflow.compiler.frontend.builder import GraphBuilder
from skipflow.compiler.frontend.elementwise import Affine, to_fractions
from skipflow.compiler.frontend.values import MAX_INPUT_BITS, ChannelGroup, Unsupported
from skipflow.ir.integers import IntRange
from skipflow.ir.multiply import Multiply
from skipflow.ir.requant import Requant

_MAX_OPERAND_BITS = 2 * MAX_INPUT_BITS - 1  # so that a product fits the limit of a sum


def remove_zero_point(builder: GraphBuilder, group: ChannelGroup) -> ChannelGroup:
    """Return `group` with integers that are proportional to its values, or raise `Unsupported`."""
    affine = group.affine
    if affine.offsets.any():
        is_constant = affine.slopes == 0
        # A zero-point of n / d becomes d * integer - n. A constant channel becomes 1.
        points = np.where(
            is_constant, -1, -affine.offsets / np.where(is_constant, 1, affine.slopes)
        )
        gains, shifts = np.array([point.as_integer_ratio()[::-1] for point in points], object).T
        slopes = np.where(is_constant, affine.offsets, affine.slopes / gains)
        gains = gains * ~is_constant
        bounds = [gains * bound - shifts for bound in (group.int_range.low, group.int_range.high)]
        int_range = IntRange(bounds[0].min(), bounds[1].max())
        if int_range.signed_bits > MAX_INPUT_BITS + 2:
            raise Unsupported("it multiplies two activations, of which one is not quantized")
        op = Requant((*to_fractions(gains),), (*to_fractions(-shifts),), group.int_range, int_range)
        group = builder.apply_op(op, (Affine(slopes, 0 * slopes),), group)
    if group.int_range.signed_bits > _MAX_OPERAND_BITS:
        raise Unsupported("it multiplies two activations, of which one is not quantized")
    return group


def multiply_groups(
    builder: GraphBuilder, first: ChannelGroup, second: ChannelGroup
) -> ChannelGroup:
    """Emit the product of two results of `remove_zero_point`."""
    if second.int_range.bits > first.int_range.bits:  # the kernel has a stage for each bit of it
        first, second = second, first
    slopes = first.affine.slopes * second.affine.slopes
    op = Multiply((first.int_range, second.int_range))
    return builder.apply_op(op, (Affine(slopes, 0 * slopes),), first, second)

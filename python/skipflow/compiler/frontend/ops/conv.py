"""Convolutions, and fully connected layers, which are lowered to convolutions."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine, to_fractions
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.arithmetic import apply_affine
from skipflow.compiler.frontend.ops.quantizers import MAX_BITS
from skipflow.compiler.frontend.ops.windows import Geometry, flatten_spatial, read_geometry
from skipflow.compiler.frontend.values import (
    MAX_INPUT_BITS,
    ChannelGroup,
    LoweredTensor,
    Unsupported,
)
from skipflow.ir.conv import Conv
from skipflow.ir.integers import IntRange
from skipflow.ir.layout import Layout

_MAX_SCALE_COUNT = 16  # the input channels of each scale need their own convolution


def _lower_conv(context: NodeContext) -> LoweredTensor:
    source, outer_pads = _absorb_pad(context)
    tensor = source.get_feature_map()
    weights, scales = read_weights(context)
    groups, (channel_count, *size) = context.get_attribute("group", 1), tensor.frame_shape
    has_same_rank = weights.ndim == len(context.get_shape())
    if not has_same_rank or weights.shape[1] * groups != channel_count or len(weights) % groups:
        _reject_weights(context, f"{channel_count} input channels in {groups} groups")
    size = [size[axis] + sum(outer_pads[axis::2]) for axis in (0, 1)]
    geometry = read_geometry(context, weights.shape[2:], size)
    geometry = geometry._replace(pads=tuple(np.add(geometry.pads, outer_pads).tolist()))
    weights = weights.reshape(*weights.shape[:2], *geometry.kernel)
    return add_bias(context, convolve_tensor(context, tensor, weights, scales, geometry))


def convolve_tensor(
    context: NodeContext,
    tensor: LoweredTensor,
    weights: np.ndarray,
    scales: np.ndarray,
    geometry: Geometry,
) -> LoweredTensor:
    """Emit the convolutions of a node that may have groups.

    Args:
        context: The node.
        tensor: Its input.
        weights: Integers, [outputs, inputs in a group, kernel height, kernel width].
        scales: The scale of each output channel's weights.
        geometry: The window.

    Raises:
        Unsupported: The input is not quantized, or has too many scales.
    """
    inputs, groups = _materialize_input(context, tensor), context.get_attribute("group", 1)

    def convolve_range(first: int, stop: int) -> ChannelGroup:
        """Emit one convolution for the Conv's groups from `first` up to `stop`."""
        channels = np.arange(first * weights.shape[1], stop * weights.shape[1])
        rows = slice(first * len(weights) // groups, stop * len(weights) // groups)
        selected = context.builder.select_channels(inputs, channels)
        return _emit_conv(context, selected, weights[rows], scales[rows], geometry, stop - first)

    try:
        results = [convolve_range(0, groups)]
    except Unsupported:
        # Groups whose input scales differ, as after a concatenation, need separate convolutions.
        labels, width = _label_scales(inputs, geometry), weights.shape[1]
        changes = (1 + np.flatnonzero(np.diff(labels))).tolist()
        if groups == 1 or len(changes) >= _MAX_SCALE_COUNT:
            raise
        bounds = {(channel + offset) // width for channel in changes for offset in (0, width - 1)}
        results = [convolve_range(*pair) for pair in pairwise(sorted({0, groups, *bounds}))]
    return tensor.with_groups(*results)


def add_bias(context: NodeContext, tensor: LoweredTensor) -> LoweredTensor:
    """Return the result `tensor` of a convolution plus the node's bias, if it has one."""
    if not context.get_name(2):
        return tensor
    if context.get_shape(2) != (expected := tensor.frame_shape[:1]):
        context.reject(
            f"its bias {context.get_name(2)!r} has shape {context.get_shape(2)}, expected "
            f"{expected}; fix the model and export it again"
        )
    return apply_affine(tensor, 1, context.get_fractions(2))


def _lower_matmul(context: NodeContext) -> LoweredTensor:
    """Lower Gemm or MatMul: to one window over a flattened frame, or else to a 1x1 convolution."""
    rank = len(context.get_shape())
    tensor = context.get_tensor(0, Layout("C", True) if rank == 2 else Layout("HWC"[1 - rank :]))
    if context.get_attribute("transA", 0) or len(context.get_shape(1)) != 2:
        raise Unsupported("it is not a fully connected layer")
    is_transposed = context.get_attribute("transB", 0)
    weights, scales = read_weights(context, np.asarray if is_transposed else np.transpose)
    if weights.shape[1] != context.get_shape()[-1]:
        _reject_weights(context, f"an input of shape {context.get_shape()}")
    inputs, layout = _materialize_input(context, tensor), tensor.layout
    filters = weights[..., None, None]
    if layout.flat:
        unflattened = Layout(layout.axes)
        rows = weights.reshape(len(weights), *unflattened.to_model_shape(inputs.shape))
        inputs, layout = flatten_spatial(context, inputs), Layout("C")
        filters = np.stack([unflattened.to_frame(row) for row in rows]).reshape(-1, *inputs.shape)
    result = _emit_conv(context, inputs, filters, scales, Geometry(filters.shape[2:]))
    tensor = LoweredTensor((result,), layout)
    bias = tensor.to_per_channel(context.get_fractions(2)) if context.get_name(2) else 0
    alpha, beta = (to_fractions(context.get_attribute(name, 1)) for name in ("alpha", "beta"))
    return apply_affine(tensor, alpha, beta * bias)


def _reject_weights(context: NodeContext, expected: str) -> None:
    actual = f"its weights {context.get_name(1)!r} have shape {context.get_shape(1)}"
    context.reject(f"{actual}, which does not fit {expected}; fix the model and export it again")


def _absorb_pad(context: NodeContext) -> tuple[NodeContext, tuple[int, ...]]:
    """Return a preceding Pad node and its pads, if it only adds spatial zeros; else the Conv."""
    pad = context.get_producer(0, "Pad")
    has_constants = pad and all(name in pad.scope.constants for name in pad.node.input[1:] if name)
    if pad and has_constants and pad.get_attribute("mode", "constant") == "constant":
        pads = pad.get_constant(1, pad.get_attribute("pads", [])).reshape(2, -1)
        has_all_axes = pads.shape[1] == len(context.get_shape()) and not pad.get_name(3)
        is_spatial = has_all_axes and pads.min() >= 0 and not pads[:, :2].any()
        if is_spatial and not pad.get_constant(2, pad.get_attribute("value", 0)).any():
            return pad, tuple(pads[:, -2:].ravel().tolist())
    return context, (0, 0, 0, 0)


def read_weights(
    context: NodeContext, rearrange: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the integer weights, and each output channel's scale.

    `rearrange` makes the output channels the first axis of an array with the weights' shape.
    """
    context.get_floats(1)  # checks that they are constant and finite
    _, weights, scales = context.scope.constants[context.get_name(1)]
    if weights is None or scales is None:
        raise Unsupported("its weights are not quantized")
    weights, scales = rearrange(weights), rearrange(scales)
    if np.abs(weights).max() >= 2**MAX_BITS:
        raise Unsupported(f"its weights have more than {MAX_BITS} bits")
    scales = scales.reshape(len(scales), -1)
    if np.ptp(scales, axis=1).any():
        raise Unsupported("its weights have several scales per output channel")
    return weights.astype(IntRange(int(weights.min()), int(weights.max())).dtype), to_fractions(
        scales[:, 0]
    )


def _materialize_input(context: NodeContext, tensor: LoweredTensor) -> ChannelGroup:
    if not (inputs := context.builder.materialize(tensor)).is_quantized:
        raise Unsupported(f"its input is not quantized to {MAX_INPUT_BITS} bits or fewer")
    return inputs


def _label_scales(inputs: ChannelGroup, geometry: Geometry) -> np.ndarray:
    """Number the distinct pairs of a scale and a pad value, and return each channel's number."""
    keys = zip(inputs.affine.slopes, inputs.affine.offsets * any(geometry.pads), strict=True)
    labels: dict[tuple, int] = {}
    return np.array([labels.setdefault(key, len(labels)) for key in keys])


def _emit_conv(
    context: NodeContext,
    inputs: ChannelGroup,
    weights: np.ndarray,
    scales: np.ndarray,
    geometry: Geometry,
    groups: int = 1,
) -> ChannelGroup:
    """Emit a Conv. Input channels with different scales are convolved apart and added."""
    builder, affine = context.builder, inputs.affine
    labels = _label_scales(inputs, geometry)
    if groups == 1 and 0 < labels.max() < _MAX_SCALE_COUNT:
        terms = []
        for label in range(labels.max() + 1):
            selected = builder.select_channels(inputs, channels := np.flatnonzero(labels == label))
            terms.append(_emit_conv(context, selected, weights[:, channels], scales, geometry))
        return reduce(builder.add_groups, terms)
    slopes = affine.slopes.reshape(groups, -1)
    if (slopes != slopes[:, :1]).any() or not slopes.all():
        raise Unsupported("its input channels have too many different scales")
    pad_value = inputs.get_pad_value(any(geometry.pads))
    op = Conv(weights, geometry.pads, pad_value, inputs.int_range, *geometry[2:], groups)
    weight_sums = weights.sum(axis=(2, 3)).reshape(groups, -1, weights.shape[1])
    offsets = np.zeros(len(weights), object)
    for offset in set(affine.offsets) - {0}:  # sum the integers first, because fractions are slow
        mask = (affine.offsets == offset).reshape(groups, 1, -1)
        offsets += (weight_sums * mask).sum(axis=-1).ravel().astype(object) * offset
    chain = (Affine(slopes[:, 0].repeat(len(weights) // groups) * scales, offsets * scales),)
    return builder.apply_op(op, chain, inputs.add_origins(context.origin))


LOWERINGS = {"Conv": _lower_conv, "Gemm": _lower_matmul, "MatMul": _lower_matmul}

"""Ops that select channels or pixels: Split, Slice, Gather, and Pad of the channel axis."""

from dataclasses import astuple
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine, to_fractions
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.values import DeferredOp, LoweredTensor, Unsupported
from skipflow.ir.channels import GatherChannels
from skipflow.ir.resample import Crop


def get_axis_name(tensor: LoweredTensor, axis: int) -> str:
    """Return "C", "H" or "W" for an ONNX axis of `tensor`, or raise `Unsupported`."""
    if tensor.layout.flat or not axis % len(tensor.shape):
        raise Unsupported(f"its axis {axis} is the batch axis or a flattened axis")
    return tensor.layout.axes[axis % len(tensor.shape) - 1]


def select_channels(
    context: NodeContext, tensor: LoweredTensor, indices: np.ndarray
) -> LoweredTensor:
    """Return the channels of `tensor` that `indices` lists, in that order."""
    owners = np.searchsorted([span.stop for _, span in tensor.spans], indices, "right")
    if (np.diff(owners) < 0).any():
        tensor, owners = tensor.with_groups(context.builder.materialize(tensor)), 0 * owners
    groups = [
        context.builder.select_channels(group, indices[owners == index] - span.start)
        for index, (group, span) in enumerate(tensor.spans)
        if index in owners
    ]
    return tensor.with_groups(*groups)


def crop_tensor(
    context: NodeContext, tensor: LoweredTensor, margins: tuple[int, ...], strides: tuple[int, ...]
) -> LoweredTensor:
    """Return `tensor` after a `Crop`, which is deferred if the tensor is not quantized."""
    if not any(margins) and strides == (1, 1):
        return tensor
    groups = []
    for group in tensor.groups:
        deferred = DeferredOp(partial(Crop, margins, strides), np.arange(group.frame_shape[0]))
        groups.append(context.builder.defer_op(context.add_origin(group), deferred))
    return tensor.with_groups(*groups)


def _select_ranges(
    context: NodeContext, tensor: LoweredTensor, ranges: dict[str, range]
) -> LoweredTensor:
    """Return the elements of `tensor` in `ranges`, whose keys are "C", "H" or "W"."""
    if not all(ranges.values()):
        raise Unsupported("its result is empty")
    sizes = tensor.frame_shape[1:]
    spatial = [ranges.get(name, range(size)) for name, size in zip("HW", sizes, strict=True)]
    if min(indices.step for indices in spatial) < 0:
        raise Unsupported("it reverses a spatial axis")
    if "C" in ranges:
        tensor = select_channels(context, tensor, np.array(ranges["C"]))
    pairs = [*zip(spatial, sizes, strict=True)]
    margins = (*(axis.start for axis in spatial), *(size - axis.stop for axis, size in pairs))
    strides = tuple(min(axis.step, size) for axis, size in pairs)
    return crop_tensor(context, tensor, margins, strides)


def _lower_split(context: NodeContext) -> list[LoweredTensor]:
    tensor, axis = context.get_tensor(), context.get_attribute("axis", 0)
    name = get_axis_name(tensor, axis)
    context.get_constant(1, [])  # checks that the sizes are constant
    context.is_size_dependent = name != "C"
    sizes = [context.probe(index).shape[axis] for index in range(len(context.node.output))]
    bounds = pairwise([0, *accumulate(sizes)])
    return [_select_ranges(context, tensor, {name: range(*pair)}) for pair in bounds]


def _lower_slice(context: NodeContext) -> LoweredTensor:
    tensor = context.get_tensor()
    starts, ends = (
        context.get_constant(index, context.get_attribute(name)).tolist()
        for index, name in enumerate(("starts", "ends"), 1)
    )
    axes = context.get_constant(3, context.get_attribute("axes", range(len(starts)))).tolist()
    steps = context.get_constant(4, [1] * len(starts)).tolist()
    shape, ranges = context.probe().shape, {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = tensor.shape[axis]
        indices = range(size)[start:end:step]
        if len(indices) != shape[axis]:  # ONNX clamps a negative step's start to 0, Python to -1
            raise Unsupported("its start is outside its input")
        if indices == range(size) and axis % len(shape) == 0:
            continue
        ranges[name := get_axis_name(tensor, axis)] = indices
        # A crop's margins are the same at every frame size.
        context.is_size_dependent |= name != "C" and (start < 0 or 0 <= end < size)
    return _select_ranges(context, tensor, ranges)


def _lower_gather(context: NodeContext) -> LoweredTensor:
    if context.is_constant(0):
        raise Unsupported("it looks up a constant table")
    tensor, axis = context.get_tensor(), context.get_attribute("axis", 0)
    name, indices = get_axis_name(tensor, axis), context.get_constant(1)
    if context.probe().size == 0 or indices.ndim != 1:
        raise Unsupported("its indices are not a vector")
    indices = indices % tensor.shape[axis]
    if name == "C":
        return select_channels(context, tensor, indices)
    step, *others = set(np.diff(indices).tolist()) or {1}
    if others or step < 1:
        raise Unsupported("its indices of a spatial axis are not evenly spaced and ascending")
    context.is_size_dependent = True
    return _select_ranges(context, tensor, {name: range(indices[0], indices[-1] + 1, step)})


def _lower_pad(context: NodeContext) -> LoweredTensor:
    """Lower a Pad that appends constant channels. A Conv absorbs spatial padding."""
    rank = len(context.get_shape())
    pads = np.zeros((2, rank), int)
    listed = context.get_constant(1, context.get_attribute("pads"))
    if listed.size != 2 * len(axes := context.get_constant(3, range(rank))):
        context.probe()  # rejects the node
    pads[:, axes] = listed.reshape(2, -1)
    if context.get_attribute("mode", "constant") != "constant" or pads.any(axis=0).sum() != 1:
        raise Unsupported("it does not pad exactly one axis with a constant")
    tensor, axis = context.get_tensor(), int(pads.any(axis=0).argmax())
    if get_axis_name(tensor, axis) != "C" or pads.min() < 0:
        raise Unsupported("it pads a spatial axis, or has negative pads")
    if not np.isfinite(value := context.get_constant(2, context.get_attribute("value", 0))).all():
        raise Unsupported("its constant is not finite")
    group = context.builder.materialize(tensor)
    sources = np.pad(np.arange(group.shape[0]), pads[:, axis], constant_values=-1)
    # A constant channel has the last channel's scale, and the integer nearest to its value.
    affine, (low, high) = group.affine.select_channels(sources), astuple(group.int_range)
    constant, slope, offset = to_fractions(value).item(), affine.slopes[-1], affine.offsets[-1]
    fill_value = min(max(round((constant - offset) / slope) if slope else 0, low), high)
    offsets = np.where(sources < 0, constant - slope * fill_value, affine.offsets)
    op = GatherChannels((*sources.tolist(),), fill_value, group.int_range)
    chain = (Affine(affine.slopes, offsets),)
    return tensor.with_groups(context.builder.apply_op(op, chain, context.add_origin(group)))


LOWERINGS = {
    "Split": _lower_split,
    "Slice": _lower_slice,
    "Gather": _lower_gather,
    "Pad": _lower_pad,
}

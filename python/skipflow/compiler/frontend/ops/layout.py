"""Ops that only change a tensor's layout, and Concat."""

from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import permutations

from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.selection import get_axis_name
from skipflow.compiler.frontend.ops.shuffle import RESHAPE_OPS, lower_shuffle
from skipflow.compiler.frontend.values import HostQuantizedTensor, LoweredTensor, Unsupported
from skipflow.ir.layout import Layout

_INDEXING_OPS = ("Identity", "Transpose", "Slice", "Split", "Gather", "Tile", "Expand")
_RESAMPLING_OPS = ("MaxPool", "GlobalMaxPool", "DepthToSpace", "SpaceToDepth")


def is_data_movement(context: NodeContext) -> bool:
    """Return whether every element of the node's outputs is an element of its first input."""
    mode = context.get_attribute("mode", "")
    return (
        context.op_type in RESHAPE_OPS + _INDEXING_OPS + _RESAMPLING_OPS
        or (context.op_type in ("Resize", "Upsample") and mode in ("", "nearest"))
        or (context.op_type == "Im2Col" and not any(context.get_attribute("pad_amount", ())))
        or (context.op_type == "Pad" and mode in ("reflect", "edge", "wrap"))
    )


def _lower_transpose(context: NodeContext) -> LoweredTensor | HostQuantizedTensor:
    """Lower Transpose, or Identity, whose permutation is the identity."""
    identity = list(range(len(context.get_shape())))
    default = identity[::-1] if context.op_type == "Transpose" else identity
    permutation = list(context.get_attribute("perm", default))
    if sorted(permutation) != identity or permutation[:1] != [0]:
        raise Unsupported("it moves the batch axis")
    if host := context.scope.host_quantized.get(context.get_name(0)):
        composed = tuple(host.permutation[axis] for axis in permutation)
        return replace(host, permutation=composed, origins=(*host.origins, context.origin))
    if (tensor := context.get_tensor()).layout.flat:
        return tensor
    axes = "".join(tensor.layout.axes[axis - 1] for axis in permutation[1:])
    return replace(tensor, layout=Layout(axes))


def _lower_reshape(context: NodeContext) -> LoweredTensor:
    context.get_constant(1, [])  # checks that the shape or axes are constant
    if context.get_name(0) not in context.scope.lowered:
        with suppress(Unsupported):
            return lower_shuffle(context)
    tensor, shape = context.get_tensor(), context.probe().shape
    context.is_size_dependent = True

    def squeeze_axes(axes: str) -> list[str]:
        return [axis for axis in axes if tensor.frame_shape["CHW".index(axis)] > 1]

    rank = len(shape) - 1
    for axes in ("CHW"[:rank], "CW", *map("".join, permutations("CHW", max(0, rank)))):
        has_shape = "C" in axes and Layout(axes).to_model_shape(tensor.frame_shape) == shape
        if has_shape and squeeze_axes(axes) == squeeze_axes(tensor.layout.axes):
            return replace(tensor, layout=Layout(axes))
    if (flat := replace(tensor, layout=Layout(tensor.layout.axes, flat=True))).shape != shape:
        raise Unsupported("it mixes the channel axis with spatial axes")
    return flat


def _lower_concat(context: NodeContext) -> LoweredTensor:
    tensors = context.get_tensors()
    if get_axis_name(tensors[0], axis := context.get_attribute("axis", 1)) != "C":
        raise Unsupported(f"its axis {axis} is not the channel axis")
    if len({(tensor.layout, tensor.frame_shape[1:]) for tensor in tensors}) > 1:
        raise Unsupported("its inputs differ in size or layout")
    groups = [group for tensor in tensors for group in tensor.groups]
    if all(group.is_quantized for group in groups):
        groups = [reduce(context.builder.concatenate, groups)]
    return tensors[0].with_groups(*groups)


LOWERINGS = {
    **dict.fromkeys(("Transpose", "Identity"), _lower_transpose),
    **dict.fromkeys(RESHAPE_OPS, _lower_reshape),
    "Concat": _lower_concat,
}

"""Pooling, upsampling and depth-to-space."""

import math
from functools import partial

import numpy as np

from skipflow.compiler.frontend.elementwise import Affine
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.windows import Geometry, flatten_spatial, read_geometry
from skipflow.compiler.frontend.values import ChannelGroup, DeferredOp, LoweredTensor, Unsupported
from skipflow.ir.integers import MAX_SUM_MAGNITUDE, IntRange
from skipflow.ir.layout import Layout
from skipflow.ir.pool import Pool
from skipflow.ir.resample import Upsample
from skipflow.ir.window import Window


def _read_pool_geometry(context: NodeContext, tensor: LoweredTensor) -> Geometry:
    """Read a pool's attributes. `ceil_mode` becomes extra padding at the bottom and right."""
    size = tensor.frame_shape[1:]
    geometry = read_geometry(context, context.get_attribute("kernel_shape", []), size)
    if max(geometry.dilations) > 1 or any(context.node.output[1:]):
        raise Unsupported("it is dilated, or outputs indices")
    if not context.get_attribute("ceil_mode", 0):
        return geometry
    context.is_size_dependent = True
    window, output_size = Window.from_attributes(*geometry), (1, *context.probe().shape[2:])[-2:]
    end_pads = tuple(
        axis.pad_end + max(0, output_size[index] * axis.stride - axis.size_offset - size[index])
        for index, axis in enumerate((window.height_axis, window.width_axis))
    )
    if context.op_type != "MaxPool" and end_pads != geometry.pads[2:]:
        raise Unsupported("ceil_mode makes its last windows smaller than the others")
    return geometry._replace(pads=geometry.pads[:2] + end_pads)


def _create_max_pool(geometry: Geometry, int_range: IntRange) -> Pool:
    return Pool(True, *geometry[:3], int_range.low, int_range)


def _defer_per_channel(context: NodeContext, tensor: LoweredTensor, op: partial) -> LoweredTensor:
    """Defer a max pool or an upsampling, which `op` creates for a given input range."""
    groups = []
    for group in tensor.groups:
        deferred = DeferredOp(op, np.arange(group.frame_shape[0]), context.op_type == "MaxPool")
        groups.append(context.builder.defer_op(group, deferred))
    return tensor.with_groups(*groups)


def _lower_max_pool(context: NodeContext) -> LoweredTensor:
    tensor = context.get_feature_map()
    geometry = _read_pool_geometry(context, tensor)
    return _defer_per_channel(context, tensor, partial(_create_max_pool, geometry))


def _lower_average_pool(context: NodeContext) -> LoweredTensor:
    tensor = context.get_feature_map()
    geometry = _read_pool_geometry(context, tensor)
    if any(geometry.pads) and not context.get_attribute("count_include_pad", 0):
        raise Unsupported("it is padded, and count_include_pad is 0")
    return tensor.with_groups(_emit_average(context, context.builder.materialize(tensor), geometry))


def _emit_average(context: NodeContext, group: ChannelGroup, geometry: Geometry) -> ChannelGroup:
    """Emit a sum pool. The division by the window size goes into the chain."""
    pad_value = group.get_pad_value(True) if any(geometry.pads) else group.int_range.low
    op = Pool(False, *geometry[:3], pad_value, group.int_range)
    if op.output_range.magnitude > MAX_SUM_MAGNITUDE:
        raise Unsupported("its input is too wide to add; quantize it")
    affine = Affine(group.affine.slopes / math.prod(geometry.kernel), group.affine.offsets)
    return context.builder.apply_op(op, (affine,), group)


def _lower_global_pool(context: NodeContext) -> LoweredTensor:
    tensor = context.get_feature_map()
    layout, rank = tensor.layout, len(context.get_shape())
    if context.op_type == "ReduceMean":
        axes = context.get_constant(1, context.get_attribute("axes", []))
        if sorted(axes % rank) != list(range(2, rank)):
            raise Unsupported("it does not average over exactly the spatial axes")
        layout = layout if context.get_attribute("keepdims", 1) else Layout("C")
    group = flatten_spatial(context, context.builder.materialize(tensor))
    geometry = Geometry(group.shape[1:])
    if context.op_type != "GlobalMaxPool":
        return LoweredTensor((_emit_average(context, group, geometry),), layout)
    group = context.builder.make_increasing(context.add_origin(group))
    op = _create_max_pool(geometry, group.int_range)
    return tensor.with_groups(context.builder.apply_op(op, group.chain, group))


def _lower_resize(context: NodeContext) -> LoweredTensor:
    if (mode := context.get_attribute("mode", "nearest")) != "nearest":
        raise Unsupported(f"its mode is {mode!r}, not 'nearest'")
    is_lowered = context.get_name(0) in context.scope.lowered
    tensor = context.get_tensor() if is_lowered else context.get_feature_map()
    if not all(name in context.scope.constants for name in context.node.input[1:] if name):
        raise Unsupported("its size is not a constant")
    # Resize has many coordinate mappings. Running it on pixel indices shows whether this one
    # replicates each pixel into a block.
    size = tensor.frame_shape[1:]
    indices = np.arange(math.prod(size), dtype=np.float32).reshape(size)
    frame = np.broadcast_to(indices, tensor.frame_shape)
    result = context.scope.probe_node(context.node, 0, tensor.layout.to_model(frame))
    if tensor.layout.flat or result.shape[0] != 1 or indices.size > 2**24:
        raise Unsupported("it does not upsample a single frame of at most 2**24 pixels")
    result = tensor.layout.to_frame(result)
    block = tuple(max(1, result.shape[axis] // frame.shape[axis]) for axis in (1, 2))
    if not np.array_equal(Upsample(block, "", tensor.groups[0].int_range)(frame), result):
        raise Unsupported("it does not upsample by integer factors")
    mapping = context.get_attribute("coordinate_transformation_mode", "half_pixel")
    scales = context.get_constant(len(context.node.input) - 1)
    has_integer_scales = scales.dtype.kind == "f" and not (scales % 1).any()
    context.is_size_dependent = not (has_integer_scales and mapping in ("asymmetric", "half_pixel"))
    return _defer_per_channel(context, tensor, partial(Upsample, block, ""))


def _lower_depth_to_space(context: NodeContext) -> LoweredTensor:
    tensor = context.get_feature_map()
    context.probe()  # checks the attributes
    block = (context.get_attribute("blocksize"),) * 2
    return defer_depth_to_space(context, tensor, block, context.get_attribute("mode", "DCR"))


def defer_depth_to_space(
    context: NodeContext, tensor: LoweredTensor, block: tuple[int, ...], order: str
) -> LoweredTensor:
    """Return `tensor` after an `Upsample`, which is deferred if the tensor is not quantized."""
    splits_block = any(group.frame_shape[0] % math.prod(block) for group in tensor.groups)
    if len(tensor.groups) > 1 and (order == "DCR" or splits_block):
        tensor = tensor.with_groups(context.builder.materialize(tensor))
    create_op, groups = partial(Upsample, block, order), []
    for group in tensor.groups:
        sources = create_op(group.int_range).get_source_channels(group.frame_shape[0])
        deferred = DeferredOp(create_op, np.argsort(sources, axis=None) % sources.shape[2])
        groups.append(context.builder.defer_op(context.add_origin(group), deferred))
    return tensor.with_groups(*groups)


LOWERINGS = {
    "MaxPool": _lower_max_pool,
    "AveragePool": _lower_average_pool,
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool", "ReduceMean"), _lower_global_pool),
    **dict.fromkeys(("Resize", "Upsample"), _lower_resize),
    "DepthToSpace": _lower_depth_to_space,
}

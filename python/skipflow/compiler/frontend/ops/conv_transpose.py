"""ConvTranspose, as a convolution, a depth-to-space and a crop.

Along one axis, output q * stride + p is the sum over t of input[q - t] * weight[t * stride + p].
So each phase p is a convolution with stride 1, and the phases are interleaved afterwards. No
multiplication has an inserted zero as its activation.
"""

from typing import NamedTuple

import numpy as np

from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.conv import add_bias, convolve_tensor, read_weights
from skipflow.compiler.frontend.ops.selection import crop_tensor
from skipflow.compiler.frontend.ops.spatial import defer_depth_to_space
from skipflow.compiler.frontend.ops.windows import Geometry
from skipflow.compiler.frontend.values import LoweredTensor


class _AxisPlan(NamedTuple):
    """The convolution and the crop along one axis."""

    taps: np.ndarray  # [phase, convolution tap]: the index of a transposed tap, or -1 for none
    dilation: int
    pad_begin: int
    pad_end: int
    margin_begin: int
    margin_end: int


def _plan_axis(kernel: int, stride: int, dilation: int, first: int, excess: int) -> _AxisPlan:
    """Plan one axis.

    Args:
        kernel: The number of transposed taps.
        stride: The transposed convolution's stride.
        dilation: Its dilation.
        first: The index, without padding, of the first output.
        excess: The number of outputs minus `stride` times the number of inputs.
    """
    offsets, phases = np.divmod(np.arange(kernel) * dilation, stride)
    spacing = int(np.gcd.reduce(offsets)) or 1
    reach = int(offsets[-1])
    taps = np.full((stride, reach // spacing + 1), -1)
    taps[phases, (reach - offsets) // spacing] = np.arange(kernel)
    omitted = min(first // stride, reach)  # leading values of q that no output needs
    pad_end = max(0, -(-(first + excess) // stride))
    margins = first - omitted * stride, pad_end * stride - first - excess
    return _AxisPlan(taps, spacing, reach - omitted, pad_end, *margins)


def _plan_axes(context: NodeContext, size: tuple[int, ...]) -> list[_AxisPlan]:
    """Plan the height and width axes, for an input whose (height, width) is `size`."""
    rank, output_size = len(context.get_shape()) - 2, (1, *context.probe().shape[2:])[-2:]

    def read_pair(name: str, default: int) -> tuple[int, ...]:
        return (default, *context.get_attribute(name, [default] * rank)[:rank])[-2:]

    kernel, auto_pad = (1, *context.get_shape(1)[2:])[-2:], context.get_attribute("auto_pad", "")
    strides, dilations = read_pair("strides", 1), read_pair("dilations", 1)
    firsts, output_pads = [*read_pair("pads", 0)], read_pair("output_padding", 0)
    context.is_size_dependent = context.get_attribute("output_shape") is not None
    plans = []
    for axis, stride in enumerate(strides):
        excess = output_size[axis] - stride * size[axis]
        if context.is_size_dependent or auto_pad.startswith("SAME"):
            extent = (kernel[axis] - 1) * dilations[axis] + 1
            total = max(0, extent + output_pads[axis] - stride - excess)
            firsts[axis] = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        plans.append(_plan_axis(kernel[axis], stride, dilations[axis], firsts[axis], excess))
    return plans


def _lower_conv_transpose(context: NodeContext) -> LoweredTensor:
    tensor, groups = context.get_feature_map(), context.get_attribute("group", 1)
    rows, columns = plans = _plan_axes(context, tensor.frame_shape[1:])

    def swap_channel_axes(array: np.ndarray) -> np.ndarray:
        """Return [input, output in a group, ...] as [output, input in a group, height, width]."""
        grouped = array.reshape(groups, -1, array.shape[1], *(1, *array.shape[2:])[-2:])
        return np.concatenate(grouped.swapaxes(1, 2))

    weights, scales = read_weights(context, swap_channel_axes)
    weights = np.pad(weights, [(0, 0), (0, 0), (0, 1), (0, 1)])  # tap -1 is zero
    weights = weights[:, :, rows.taps[:, None, :, None], columns.taps[None, :, None, :]]
    weights = np.moveaxis(weights, 1, 3)  # [output, row phase, column phase, input, height, width]
    weights = weights.reshape(-1, *weights.shape[3:])
    block = len(rows.taps), len(columns.taps)
    _, dilations, pad_begin, pad_end, margin_begin, margin_end = zip(*plans, strict=True)
    geometry = Geometry(weights.shape[2:], pad_begin + pad_end, dilations=dilations)
    tensor = convolve_tensor(context, tensor, weights, scales.repeat(np.prod(block)), geometry)
    if block != (1, 1):
        tensor = defer_depth_to_space(context, tensor, block, "CRD")
    return add_bias(context, crop_tensor(context, tensor, margin_begin + margin_end, (1, 1)))


LOWERINGS = {"ConvTranspose": _lower_conv_transpose}

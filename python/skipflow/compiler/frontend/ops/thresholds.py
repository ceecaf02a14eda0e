"""FINN-ONNX's MultiThreshold, which counts the thresholds that each value reaches."""

from typing import NamedTuple

import numpy as np

from skipflow.compiler.frontend import bipolar
from skipflow.compiler.frontend.elementwise import Affine, CountThresholds, to_fractions
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.values import (
    MAX_INPUT_BITS,
    HostQuantizedTensor,
    LoweredTensor,
    Unsupported,
)
from skipflow.ir.integers import IntRange
from skipflow.ir.layout import Layout

_MAX_THRESHOLD_COUNT = 255  # of a table in hardware
_DEFAULT_LAYOUTS = {3: "NWC"}  # by rank; qonnx assumes that any other has its channels on axis 1


class _Encoding(NamedTuple):
    """The output is `integer * scale + bias`. The integers are evenly spaced over `int_range`."""

    scale: float
    bias: float
    int_range: IntRange


def _read_encoding(context: NodeContext) -> _Encoding:
    if (thresholds := context.get_constant(1)).ndim != 2 or not thresholds.size:
        context.reject(f"its thresholds have shape {thresholds.shape}, expected (channels, count)")
    scale, bias = context.get_attribute("out_scale", 1.0), context.get_attribute("out_bias", 0.0)
    is_bipolar = bias or context.get_attribute("out_dtype") == "BIPOLAR"
    if thresholds.shape[1] == 1 and is_bipolar and bipolar.requires_zero(context):
        return _Encoding(scale / 2, bias + scale / 2, IntRange(-1, 1))
    return _Encoding(scale, bias, IntRange(0, thresholds.shape[1]))


def _lower_multi_threshold(context: NodeContext) -> LoweredTensor:
    scale, bias, int_range = _read_encoding(context)
    scope, source = context.scope, context.get_name(0)
    if _is_flattened(context) and (source not in scope.lowered or scope.is_input_stream(source)):
        raise Unsupported("the host regroups its result for a fully connected layer")
    tensor = context.get_tensor(0, None if source in scope.lowered else _read_layout(context))
    thresholds, shape = np.sort(context.get_constant(1).astype(np.float64)), context.get_shape()
    if (count := thresholds.shape[1]) > _MAX_THRESHOLD_COUNT:
        raise Unsupported(f"it has more than {_MAX_THRESHOLD_COUNT} thresholds")
    row_shape = (-1, *[1] * (len(shape) - 1 - _find_channel_axis(context)))
    rows = tensor.to_per_channel(np.arange(len(thresholds)).reshape(row_shape))
    ones = to_fractions(np.ones(len(rows)))
    tensor = tensor.append(CountThresholds(thresholds[rows]))
    step = (int_range.high - int_range.low) // count
    tensor = tensor.append(Affine(ones * step, ones * int_range.low))
    affine = Affine(ones * to_fractions(scale), ones * to_fractions(bias))
    return context.builder.quantize(tensor, int_range, affine)


def _is_flattened(context: NodeContext) -> bool:
    consumers = context.scope.consumers[context.node.output[0]]
    is_reshaped = {node.op_type for node in consumers} in ({"Flatten"}, {"Reshape"})
    return is_reshaped or len(context.get_shape()) == 2


def _find_channel_axis(context: NodeContext) -> int:
    layout = context.get_attribute("data_layout") or _DEFAULT_LAYOUTS.get(len(context.get_shape()))
    return layout.index("C") if layout and "C" in layout else 1


def _read_layout(context: NodeContext) -> Layout | None:
    """Return the layout of an input whose channels are last, or None for the default layout."""
    rank = len(context.get_shape())
    return Layout("HWC"[1 - rank :]) if _find_channel_axis(context) == rank - 1 > 0 else None


def describe_host_result(context: NodeContext) -> HostQuantizedTensor | None:
    """Describe the result of a MultiThreshold on the host."""
    if context.op_type != "MultiThreshold" or not context.is_constant(1):
        return None
    scale, bias, int_range = _read_encoding(context)
    if not scale or int_range.bits > MAX_INPUT_BITS:
        return None
    parameters = np.array(scale), np.array(-bias / scale), int_range
    return context.scope.describe_tensor(context.node.output[0], *parameters)


LOWERINGS = {"MultiThreshold": _lower_multi_threshold}

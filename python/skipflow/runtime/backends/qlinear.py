"""Runs a convolution and its requantizer as ONNX Runtime's QLinearConv, where that is exact.

QLinearConv adds an integer bias to an integer sum, multiplies by a float32 scale, and rounds with
ties to even. That equals `Requant` if each scale is a power of two and the sum fits the mantissa.
Its 8-bit kernels are about four times as fast as the golden model's float matrix products.
"""

from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from skipflow.ir.conv import Conv
from skipflow.ir.integers import IntRange
from skipflow.ir.requant import Requant
from skipflow.util.parallel import map_spans

_MAX_EXACT_FLOAT = 2**24
# Without VNNI, the kernel for signed weights adds two products in a saturating int16.
_MAX_SIGNED_PRODUCT = 2**14 - 1
_MIN_SLOPE, _MAX_SLOPE = 2.0**-40, 2.0**6  # scaled sums stay normal floats that fit an int32
_STRIP_ELEMENTS = 500_000  # of the input or the output, so that a strip stays in cache
_CACHED_LAYER_COUNT = 256


@lru_cache(_CACHED_LAYER_COUNT)
def is_supported(conv: Conv, requant: Requant) -> bool:
    """Return whether ONNX Runtime is installed, and would equal `requant(conv(frame))`."""
    ranges = (conv.input_range, requant.output_range)
    return (
        conv.groups == 1
        and all(value_range.high + _get_zero_point(value_range) <= 255 for value_range in ranges)
        and all(_get_zero_point(value_range) <= 255 for value_range in ranges)
        and 0 <= conv.pad_value + _get_zero_point(conv.input_range) <= 255
        and -128 <= conv.weights.min() <= conv.weights.max() <= 127
        and all(
            _MIN_SLOPE <= slope <= _MAX_SLOPE
            and (slope.numerator * slope.denominator).bit_count() == 1
            and (offset / slope).denominator == 1
            and abs(offset / slope) + conv.output_range.magnitude <= _MAX_EXACT_FLOAT
            for slope, offset in zip(requant.slopes, requant.offsets, strict=True)
        )
        and find_spec("onnxruntime") is not None
    )


def run_qlinear_conv(conv: Conv, requant: Requant, frame: np.ndarray) -> np.ndarray:
    """Return `requant(conv(frame))` for ops that `is_supported` accepts, stored channels-last."""
    session = _create_session(conv, requant)
    axis, output_range = conv.window.height_axis, requant.output_range
    input_zero, output_zero = _get_zero_point(conv.input_range), _get_zero_point(output_range)
    (channels, height, width), (top, left, bottom, right) = frame.shape, conv.pads
    padded_shape = (1, top + height + bottom, left + width + right, channels)
    padded = np.full(padded_shape, conv.pad_value + input_zero, np.uint8)
    interior = padded[0, top : top + height, left : left + width]
    np.add(frame.transpose(1, 2, 0), input_zero, out=interior, casting="unsafe")
    output_channels, *output_size = conv.infer_shape(frame.shape)
    result = np.empty((*output_size, output_channels), output_range.dtype)

    def convolve_strip(start: int, stop: int) -> None:
        rows = padded[:, start * axis.stride : (stop - 1) * axis.stride + axis.extent]
        (outputs,) = session.run(None, {"input": rows})
        np.subtract(outputs[0], output_zero, out=result[start:stop], dtype=result.dtype)

    row_elements = max(padded[0, 0].size, result[0].size)
    map_spans(convolve_strip, len(result), max(1, _STRIP_ELEMENTS // row_elements))
    return result.transpose(2, 0, 1)


def _get_zero_point(value_range: IntRange) -> int:
    """Return the offset that makes every value of `value_range` unsigned."""
    return max(0, -value_range.low)


@lru_cache(_CACHED_LAYER_COUNT)
def _create_session(conv: Conv, requant: Requant) -> Any:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    input_zero, output_zero = map(_get_zero_point, (conv.input_range, requant.output_range))
    weights: np.ndarray = conv.weights.astype(np.int8)
    weight_zero: np.ndarray = np.zeros((), np.int8)
    max_input = max(conv.input_range.high, conv.pad_value) + input_zero
    if max_input * int(np.abs(conv.weights, dtype=np.int16).max()) > _MAX_SIGNED_PRODUCT:
        weights, weight_zero = weights.view(np.uint8) ^ np.uint8(128), np.array(128, np.uint8)
    biases = [offset / slope for slope, offset in zip(requant.slopes, requant.offsets, strict=True)]
    operands: dict[str, np.ndarray] = {  # in the order of QLinearConv's inputs
        "input_scale": np.array(1, np.float32),
        "input_zero": np.array(input_zero, np.uint8),
        "weights": weights,
        "weight_scales": np.array(requant.slopes, np.float32),
        "weight_zero": weight_zero,
        "output_scale": np.array(1, np.float32),
        "output_zero": np.array(output_zero, np.uint8),
        "biases": np.array([*map(int, biases)], np.int32),
    }
    limits: dict[str, np.ndarray] = {
        "low": np.array(requant.output_range.low + output_zero, np.uint8),
        "high": np.array(requant.output_range.high + output_zero, np.uint8),
    }
    window: dict[str, Any] = {"strides": conv.strides, "dilations": conv.dilations}
    nodes = [  # ONNX Runtime computes channels-last, and removes both transpositions
        helper.make_node("Transpose", ["input"], ["planes"], perm=(0, 3, 1, 2)),
        helper.make_node("QLinearConv", ["planes", *operands], ["sums"], **window),
        helper.make_node("Transpose", ["sums"], ["pixels"], perm=(0, 2, 3, 1)),
        helper.make_node("Clip", ["pixels", *limits], ["output"]),
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.UINT8, [1, None, None, channels])]
        for name, channels in (("input", weights.shape[1]), ("output", len(weights)))
    )
    constants = [
        numpy_helper.from_array(value, name) for name, value in (operands | limits).items()
    ]
    graph = helper.make_graph(nodes, "layer", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # `map_spans` runs the strips in parallel
    options.enable_cpu_mem_arena = False  # otherwise each layer retains its largest strip
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )

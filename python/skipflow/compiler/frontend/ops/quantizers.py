"""QONNX's Quant and Trunc, and QCDQ's QuantizeLinear, Clip and DequantizeLinear."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from skipflow.compiler.frontend import bipolar, values
from skipflow.compiler.frontend.datatypes import get_dtype_range
from skipflow.compiler.frontend.elementwise import ROUNDING_MODES, Affine, Round, to_fractions
from skipflow.compiler.frontend.load import QUANTIZERS
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.values import HostQuantizedTensor, LoweredTensor, Unsupported
from skipflow.ir.integers import IntRange

MAX_BITS = values.MAX_INPUT_BITS  # of weights, and of the activations that the hardware produces
_QUANTIZER_OPS = (*QUANTIZERS, "BipolarQuant", "DequantizeLinear")


class _Quantizer(NamedTuple):
    nodes: list[NodeContext]  # in order; the first reads the float tensor
    scale: np.ndarray
    zero_point: np.ndarray
    int_range: IntRange
    rounding: Round | None  # None for a bipolar quantizer
    post_offset: np.ndarray | int = 0  # the part of the zero-point that is added after rounding
    #: The scale and zero-point that convert the integers to floats, if they are not those above.
    output_parameters: list[np.ndarray] | None = None


def _read_bit_width(context: NodeContext, index: int) -> int:
    bits, *others = np.unique(context.get_floats(index))
    if others or bits != int(bits) or not 1 <= bits <= 62:
        raise Unsupported("its bit width is not a single integer from 1 to 62")
    return int(bits)


def _read_scale(context: NodeContext, index: int = 1) -> np.ndarray:
    if not (scale := context.get_floats(index)).all():
        context.reject("its scale is zero; check the trained model")
    return scale


def _read_rounding(context: NodeContext, default: str) -> Round:
    if (mode := context.get_attribute("rounding_mode", default).upper()) not in ROUNDING_MODES:
        context.reject(f"its rounding_mode is {mode!r}; use one of {', '.join(ROUNDING_MODES)}")
    return Round(mode)


def _read_range(context: NodeContext, index: int) -> IntRange:
    signed, narrow = context.get_attribute("signed", 1), context.get_attribute("narrow", 0)
    return IntRange.from_bit_width(_read_bit_width(context, index), bool(signed), bool(narrow))


def _is_bipolar(context: NodeContext) -> bool:
    """Return whether a QONNX quantizer outputs only the sign of its input."""
    if context.op_type == "BipolarQuant":
        return True
    return _read_bit_width(context, 3) == 1 and bool(context.get_attribute("signed"))


def _read_quantizer(context: NodeContext) -> _Quantizer:
    if context.op_type == "DequantizeLinear":
        return _read_qcdq(context)
    scale = _read_scale(context)
    if _is_bipolar(context):
        return _Quantizer([context], *bipolar.choose_encoding(context, scale), None)
    zero_point, int_range = context.get_floats(2), _read_range(context, 3)
    return _Quantizer([context], scale, zero_point, int_range, _read_rounding(context, "ROUND"))


def _read_linear_parameters(context: NodeContext) -> list[np.ndarray]:
    """Return the scale and zero-point of a (De)QuantizeLinear node, shaped for broadcasting."""
    if context.get_attribute("block_size", 0):
        raise Unsupported("it uses blocked quantization")
    rank = len(context.get_shape())
    shape = (-1, *[1] * (rank - 1 - context.get_attribute("axis", 1) % max(1, rank)))
    parameters = _read_scale(context), context.get_floats(2, 0)
    return [array.reshape(shape if array.size > 1 else ()) for array in parameters]


def _read_qcdq(context: NodeContext) -> _Quantizer:
    """Read the QuantizeLinear, optional Clip and DequantizeLinear that end at `context`."""
    clip, quantize = context.get_producer(0, "Clip"), _find_quantize(context)
    if not quantize:
        raise Unsupported("no QuantizeLinear precedes it")
    scale, zero_point = parameters = _read_linear_parameters(quantize)
    output_parameters = _read_linear_parameters(context)
    is_inverse = all(map(np.array_equal, parameters, output_parameters))
    dtype = context.scope.dtypes[quantize.node.output[0]]
    if not (int_range := get_dtype_range(dtype)):
        raise Unsupported(f"its type is {dtype.name}, not an integer type")
    if clip:
        low, high = clip.get_constant(1, int_range.low), clip.get_constant(2, int_range.high)
        int_range = IntRange(low.item(), high.item())
    nodes = [node for node in (quantize, clip, context) if node]
    # Ties round to even before the zero-point is added, so only its even part may be added earlier.
    quantizer = _Quantizer(nodes, scale, zero_point, int_range, Round(), zero_point % 2)
    return quantizer if is_inverse else quantizer._replace(output_parameters=output_parameters)


def _lower_dequantize(context: NodeContext) -> LoweredTensor | HostQuantizedTensor:
    """Lower DequantizeLinear: with its QuantizeLinear, or else as an affine map of integers."""
    if _find_quantize(context):
        return _lower_quantizer(context)
    parameters, tensor = _read_linear_parameters(context), context.get_tensor()
    return tensor.append(_build_dequantizer(tensor, parameters))


def _find_quantize(context: NodeContext) -> NodeContext | None:
    return (context.get_producer(0, "Clip") or context).get_producer(0, "QuantizeLinear")


def _build_dequantizer(tensor: LoweredTensor, parameters: list[np.ndarray]) -> Affine:
    scales, zero_points = (to_fractions(tensor.to_per_channel(array)) for array in parameters)
    return Affine(scales, -zero_points * scales)


def _lower_quantizer(context: NodeContext) -> LoweredTensor | HostQuantizedTensor:
    quantizer = _read_quantizer(context)
    nodes, scale, zero_point, int_range, rounding, post_offset, output_parameters = quantizer
    source, origins = nodes[0].get_name(0), tuple(node.origin for node in nodes)
    # An integer input's normalization and quantizer stay on the host, as a float input's do.
    if not (tensor := context.scope.lowered.get(source)) or context.scope.is_input_stream(source):
        is_too_wide = int_range.bits > values.MAX_INPUT_BITS
        is_half_even = rounding and rounding.is_half_even and not np.any(post_offset)
        if not is_half_even or is_too_wide or output_parameters:
            raise Unsupported("its input is not quantized")
        axes = tuple(range(len(nodes[0].get_shape())))
        return HostQuantizedTensor(source, scale, zero_point, int_range, axes, origins)
    if int_range.bits > MAX_BITS:
        raise Unsupported(f"it has more than {MAX_BITS} bits")
    tensor = tensor.with_groups(*(group.add_origins(*origins) for group in tensor.groups))
    parameters = map(tensor.to_per_channel, (scale, zero_point, np.asarray(post_offset)))
    scales, zero_points, post_offsets = map(to_fractions, parameters)
    functions = (
        (Affine(1 / scales, zero_points - post_offsets), rounding)
        if rounding
        else bipolar.build_chain(context, scales, zero_points, int_range)
    )
    for function in functions:
        tensor = tensor.append(function, in_quantizer=True)
    if post_offsets.any():
        tensor = tensor.append(Affine(scales / scales, post_offsets))
    dequantizer = _build_dequantizer(tensor, output_parameters or [scale, zero_point])
    return context.builder.quantize(tensor, int_range, dequantizer)


def _lower_trunc(context: NodeContext) -> LoweredTensor:
    """Lower Trunc, which rounds to integers and then drops low bits. Only version 2 clamps."""
    tensor = context.get_tensor()
    parameters = map(tensor.to_per_channel, (_read_scale(context), context.get_floats(2)))
    scales, zero_points = map(to_fractions, parameters)
    if context.get_name(5):  # version 2
        int_range = _read_range(context, 5)
        output_scales = to_fractions(tensor.to_per_channel(_read_scale(context, 4)))
        divisors = to_fractions(2 ** np.rint(np.log2((output_scales / scales).astype(float))))
        affine = Affine(output_scales, -zero_points / divisors * output_scales)
    else:
        dropped_bits = _read_bit_width(context, 3) - _read_bit_width(context, 4)
        divisors = to_fractions(np.full(len(scales), 2.0**dropped_bits))
        group = context.builder.materialize(tensor)
        bounds = np.array([[group.int_range.low], [group.int_range.high]], object)
        bounds = (group.affine(bounds, np.arange(len(scales))) / scales + zero_points) / divisors
        int_range = IntRange(int(bounds.min() // 1), int(-(-bounds.max() // 1)))
        affine = Affine(scales, -zero_points * scales)
    if int_range.bits > MAX_BITS + 1:
        raise Unsupported(f"it has more than {MAX_BITS} bits")
    rounding = _read_rounding(context, "FLOOR")
    tensor = tensor.append(Affine(1 / scales, zero_points)).append(Round())
    tensor = tensor.append(Affine(1 / divisors, 0 * divisors)).append(rounding)
    return context.builder.quantize(tensor, int_range, affine)


def describe_host_result(context: NodeContext) -> HostQuantizedTensor | None:
    """Describe the result of a quantizer on the host, which quantizing again leaves unchanged.

    Raises:
        Unsupported: The node quantizes, but not to integers that the hardware accepts.
    """
    if context.op_type == "FloatQuant":
        raise Unsupported("it quantizes to a floating-point type")
    if context.op_type not in _QUANTIZER_OPS:
        return None
    if not all(map(context.is_constant, range(1, len([*filter(None, context.node.input)])))):
        raise Unsupported("its scale or zero-point is computed at run time")
    if context.op_type == "DequantizeLinear" and not _find_quantize(context):
        dtype = context.scope.dtypes[context.get_name(0)]
        if not (int_range := get_dtype_range(dtype)):
            raise Unsupported(f"its type is {dtype.name}, not an integer type")
        scale, zero_point = _read_linear_parameters(context)
    else:
        quantizer = _read_quantizer(context)
        scale, zero_point = quantizer.output_parameters or (quantizer.scale, quantizer.zero_point)
        int_range = quantizer.int_range
    if int_range.bits > values.MAX_INPUT_BITS:
        raise Unsupported(f"it has more than {values.MAX_INPUT_BITS} bits")
    return context.scope.describe_tensor(context.node.output[0], scale, zero_point, int_range)


def decompose_constant(context: NodeContext, array: np.ndarray) -> values.Constant | None:
    """If the node is a quantizer, return its result `array` with its integers and scales."""
    if context.op_type in _QUANTIZER_OPS:
        with suppress(Unsupported):
            if context.is_constant(0):
                context.get_floats(0)  # checks that the values are finite
            is_qcdq = context.op_type == "DequantizeLinear"
            scale = _read_linear_parameters(context)[0] if is_qcdq else _read_scale(context)
            scales = np.broadcast_to(scale, array.shape)
            integers, tolerance = np.rint(array / scales), max(1e-6, np.finfo(array.dtype).eps)
            if np.allclose(integers * scales, array, rtol=tolerance, atol=0):
                return values.Constant(array, integers.astype(np.int64), scales)
    return None


LOWERINGS = {
    **dict.fromkeys(_QUANTIZER_OPS, _lower_quantizer),
    "DequantizeLinear": _lower_dequantize,
    "Trunc": _lower_trunc,
}

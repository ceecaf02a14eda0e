"""Rewrites FINN-ONNX's matrix and pooling ops, and qonnx's channels-last ops, as standard ops."""

import math

import numpy as np

from skipflow.compiler.frontend.datatypes import to_integer_constant
from skipflow.compiler.frontend.rewrites.writer import NodeWriter
from skipflow.compiler.frontend.values import Constant
from skipflow.ir.host import QONNX_DOMAIN

_CHANNELS_LAST_DOMAIN = "qonnx.custom_op.channels_last"


def rewrite_node(writer: NodeWriter) -> None:
    """Add the replacement of the writer's node, if it is one of this module's ops."""
    is_channels_last = writer.node.domain == _CHANNELS_LAST_DOMAIN
    if rewrite := _rewrite_channels_last if is_channels_last else _REWRITES.get(writer.op_type):
        rewrite(writer)
    if writer.nodes:
        writer.finish()


def _rewrite_channels_last(writer: NodeWriter) -> None:
    rank, inputs = len(writer.get_shape()), [*writer.node.input]
    for index in (0, 1) if writer.op_type == "Conv" else (0,):
        inputs[index] = writer.move_channels_first(inputs[index], rank)
    op_type = writer.op_type.removesuffix("NHWC")
    writer.move_channels_last(
        writer.add_main_node(op_type, *inputs, **writer.get_attributes()), rank
    )


def _rewrite_quant_avg_pool(writer: NodeWriter) -> None:
    """Rewrite as each window's sum, truncated from the accumulator's width to `obits`."""
    names = ("kernel", "stride", "ibits", "obits")
    kernel, stride, input_bits, output_bits = (writer.get_attribute(name, 1) for name in names)
    sum_bits = ((2**input_bits - 1) * kernel**2).bit_length()

    def add_scalar(value: int) -> str:
        return writer.add_constant(np.array(value, np.float32))

    name = writer.get_name(0)
    if is_channels_last := writer.get_attribute("data_layout") == "NHWC":
        name = writer.move_channels_first(name, 4)
    name = writer.add_main_node(
        "AveragePool", name, kernel_shape=[kernel] * 2, strides=[stride] * 2
    )
    name = writer.add_node("Mul", name, add_scalar(kernel**2))
    parameters = map(add_scalar, (1, 0, sum_bits, min(sum_bits, output_bits)))
    name = writer.add_node("Trunc", name, *parameters, domain=QONNX_DOMAIN, rounding_mode="FLOOR")
    if is_channels_last:
        writer.move_channels_last(name, 4)


def _rewrite_xnor_matmul(writer: NodeWriter) -> None:
    """Rewrite with xnor(x, w) = x * (2 * w - 1) + (1 - w)."""
    if writer.is_constant(1) and (weights := writer.get_constant(1)).ndim == 2:
        bipolar_weights = writer.add_constant(to_integer_constant(2 * weights - 1))
        products = writer.add_main_node("MatMul", writer.get_name(0), bipolar_weights)
        writer.add_node("Add", products, writer.add_constant((1 - weights).sum(axis=0)))


def _rewrite_im2col_matmul(writer: NodeWriter) -> None:
    """Rewrite a MatMul of an Im2Col's windows as the convolution that it was lowered from."""
    im2col = writer.get_producer(0, "Im2Col")
    if not (im2col and writer.is_constant(1)):
        return
    matrix, source = writer.scope.constants[writer.get_name(1)], im2col.get_name(0)
    window_shape = (*im2col.get_attribute("kernel_size"), im2col.get_shape()[-1])
    if matrix.array.ndim != 2 or len(matrix.array) != math.prod(window_shape):
        return
    weights = matrix.rearrange(lambda array: array.reshape(*window_shape, -1).transpose(3, 2, 0, 1))
    weights, groups = _extract_depthwise_weights(weights)
    pads = im2col.get_attribute("pad_amount", [0] * 4)
    # A pad value p is zero padding of x - p, and each output then lacks p * sum(weights).
    if pad_value := im2col.get_attribute("pad_value", 0) * any(pads):
        source = writer.add_node("Sub", source, writer.add_constant(np.array(pad_value, "float32")))
    name = writer.add_main_node(
        "Conv",
        writer.move_channels_first(source, 4),
        writer.add_constant(weights),
        *([writer.add_constant(_sum_filters(weights, pad_value))] if pad_value else []),
        group=groups,
        pads=pads,
        strides=im2col.get_attribute("stride"),
        dilations=im2col.get_attribute("dilations", [1, 1]),
    )
    writer.move_channels_last(name, 4)


def _extract_depthwise_weights(weights: Constant) -> tuple[Constant, int]:
    """Return the weights and the group count. FINN stores a depthwise layer as a sparse matrix."""
    output_count, channel_count = weights.array.shape[:2]
    outputs = np.arange(output_count)
    inputs = outputs * channel_count // output_count
    diagonal = weights.rearrange(lambda array: array[outputs, inputs][:, None])
    is_diagonal = np.count_nonzero(diagonal.array) == np.count_nonzero(weights.array)
    is_depthwise = is_diagonal and output_count % channel_count == 0
    return (diagonal, channel_count) if is_depthwise else (weights, 1)


def _sum_filters(weights: Constant, gain: int) -> Constant:
    """Return `gain` times the sum of each output channel's weights, exactly if it has one scale."""
    array, integers, scales = weights
    sums = array.sum(axis=(1, 2, 3)) * gain
    if integers is None or scales is None or np.ptp(scales, axis=(1, 2, 3)).any():
        return Constant(sums)
    return Constant(sums, integers.sum(axis=(1, 2, 3)) * gain, scales[:, 0, 0, 0])


_REWRITES = {
    "MaxPoolNHWC": _rewrite_channels_last,
    "QuantAvgPool2d": _rewrite_quant_avg_pool,
    "XnorPopcountMatMul": _rewrite_xnor_matmul,
    "MatMul": _rewrite_im2col_matmul,
    "DebugMarker": lambda writer: writer.add_main_node("Identity", writer.get_name(0)),
}

"""Rewrites ops on integer tensors (ONNX Runtime's QOperator format) in the QDQ format.

Each becomes its float op between DequantizeLinear and QuantizeLinear. Those are ONNX Runtime's own
versions of the two ops, which have a scale for each channel in every opset.
"""

from typing import Any

import numpy as np
from onnx import TensorProto

from skipflow.compiler.frontend.load import ORT_DOMAIN
from skipflow.compiler.frontend.node_context import NodeContext
from skipflow.compiler.frontend.ops.layout import is_data_movement
from skipflow.compiler.frontend.rewrites.writer import NodeWriter
from skipflow.compiler.frontend.values import Unsupported

_FLOAT32_INTEGER_LIMIT = 2**24
#: The ops whose inputs are a tensor, scale and zero-point for each operand, and then the output's
#: scale and zero-point. The values are the operand counts.
_ELEMENTWISE_OPS = {
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), 2),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu"), 1),
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool"), 1),
}


def rewrite_node(writer: NodeWriter) -> None:
    """Add the replacement of the writer's node, if it is one of this module's ops."""
    if writer.op_type != "QuantizeLinear" and not writer.scope.get_variable_inputs(writer.node):
        return
    if writer.op_type in _ELEMENTWISE_OPS:
        _rewrite_elementwise(writer)
    else:
        _REWRITES.get(writer.op_type, _rewrite_integer_data_movement)(writer)
    if writer.nodes:
        writer.finish()


def _get_parameters(writer: NodeWriter, *indices: int) -> list[str]:
    """Return the names of scales or zero-points, which must be constants or omitted."""
    if not all(writer.is_constant(index) for index in indices if writer.get_name(index)):
        raise Unsupported("its scale or zero-point is computed at run time")
    return [*map(writer.get_name, indices)]


def _add_dequantize(writer: NodeWriter, *inputs: str, axis: int = 1) -> str:
    return writer.add_node("DequantizeLinear", *filter(None, inputs), domain=ORT_DOMAIN, axis=axis)


def _dequantize_operand(writer: NodeWriter, index: int, axis: int = 1) -> str:
    """Dequantize input `index`, which its scale and its zero-point follow."""
    parameters = _get_parameters(writer, index + 1, index + 2)
    return _add_dequantize(writer, writer.get_name(index), *parameters, axis=axis)


def _dequantize_bias(writer: NodeWriter, index: int) -> list[str]:
    """Return the bias at `index`, if any. Its scale is the product of the two operands' scales."""
    if not writer.get_name(index):
        return []
    bias = writer.add_node("Cast", writer.get_name(index), to=TensorProto.FLOAT)
    return [writer.add_node("Mul", bias, writer.add_node("Mul", *_get_parameters(writer, 1, 4)))]


def _quantize_result(writer: NodeWriter, name: str, index: int, operand_index: int = 0) -> None:
    """Quantize with the scale at `index` and the zero-point after it, by default of one type."""
    scale, zero_point = _get_parameters(writer, index, index + 1)
    dtype = writer.scope.dtypes[writer.get_name(operand_index)]
    zero_point = zero_point or writer.add_constant(np.zeros((), dtype))
    writer.add_node("QuantizeLinear", name, scale, zero_point, domain=ORT_DOMAIN)


def _add_float_op(writer: NodeWriter, op_type: str, first: str, *others: str) -> str:
    """Add `op_type` with the replaced node's attributes, of which one selects the layout."""
    attributes, rank = writer.get_attributes("channels_last"), len(writer.get_shape())
    if not writer.get_attribute("channels_last", 0):
        return writer.add_main_node(op_type, first, *others, **attributes)
    first = writer.move_channels_first(first, rank)
    result = writer.add_main_node(op_type, first, *others, **attributes)
    return writer.move_channels_last(result, rank)


def _rewrite_elementwise(writer: NodeWriter) -> None:
    scale_index = 3 * _ELEMENTWISE_OPS[writer.op_type]
    operands = [_dequantize_operand(writer, index) for index in range(0, scale_index, 3)]
    result = _add_float_op(writer, writer.op_type.removeprefix("QLinear"), *operands)
    _quantize_result(writer, result, scale_index)


def _rewrite_concat(writer: NodeWriter) -> None:
    operands = [_dequantize_operand(writer, index) for index in range(2, len(writer.node.input), 3)]
    _quantize_result(writer, _add_float_op(writer, "Concat", *operands), 0, operand_index=2)


def _rewrite_conv(writer: NodeWriter) -> None:
    operands = _dequantize_operand(writer, 0), _dequantize_operand(writer, 3, axis=0)
    result = _add_float_op(writer, "Conv", *operands, *_dequantize_bias(writer, 8))
    _quantize_result(writer, result, 6)


def _rewrite_matmul(writer: NodeWriter) -> None:
    _require_vector_parameters(writer, scalars=(1, 2, 6, 7), vectors=(4, 5))
    operands = _dequantize_operand(writer, 0), _dequantize_operand(writer, 3, axis=-1)
    _quantize_result(writer, writer.add_main_node("MatMul", *operands), 6)


def _rewrite_gemm(writer: NodeWriter) -> None:
    """Rewrite QGemm. Its alpha also scales the bias, and without an output scale it is float."""
    weights = _dequantize_operand(writer, 3, axis=1 - writer.get_attribute("transB", 0))
    bias = _dequantize_bias(writer, 6) or [writer.add_constant(np.zeros(1, np.float32))]
    attributes: dict[str, Any] = {"beta": writer.get_attribute("alpha", 1.0)}
    attributes |= writer.get_attributes()
    operands = _dequantize_operand(writer, 0), weights, *bias
    result = writer.add_main_node("Gemm", *operands, **attributes)
    if writer.get_name(7):
        _quantize_result(writer, result, 7)


def _rewrite_integer_product(writer: NodeWriter) -> None:
    """Rewrite ConvInteger or MatMulInteger, whose int32 sums are usually cast to float next."""
    _require_vector_parameters(writer, scalars=(2,), vectors=(3,))
    op_type = writer.op_type.removesuffix("Integer")
    axis = 0 if op_type == "Conv" else -1
    weights = np.moveaxis(writer.get_constant(1).astype(np.int64), axis, -1)
    weights = np.abs(weights - writer.get_constant(3, 0)).reshape(-1, weights.shape[-1])
    if 255 * weights.sum(axis=0).max() > _FLOAT32_INTEGER_LIMIT and not _is_cast_to_float(writer):
        raise Unsupported("the host needs its sums as int32, which float32 cannot hold")
    operands = []
    for index in (0, 1):
        scale = writer.add_constant(np.ones(writer.get_constant(index + 2, 0).shape, np.float32))
        inputs = writer.get_name(index), scale, writer.get_name(index + 2)
        operands.append(_add_dequantize(writer, *inputs, axis=axis))
    writer.add_node("Cast", _add_float_op(writer, op_type, *operands), to=TensorProto.INT32)


def _is_cast_to_float(context: NodeContext) -> bool:
    """Return whether a node's output, after any additions, is only ever converted to float32."""
    scope = context.scope
    consumers = [NodeContext(scope, node) for node in scope.consumers[context.node.output[0]]]
    is_output = any(info.name == context.node.output[0] for info in scope.model.graph.output)
    return not is_output and all(
        consumer.op_type == "DequantizeLinear"
        or (consumer.op_type == "Cast" and consumer.get_attribute("to") == TensorProto.FLOAT)
        or (consumer.op_type == "Add" and _is_cast_to_float(consumer))
        for consumer in consumers
    )


def _require_vector_parameters(
    writer: NodeWriter, scalars: tuple[int, ...], vectors: tuple[int, ...]
) -> None:
    _get_parameters(writer, *scalars, *vectors)
    has_scalars = all(writer.get_constant(index, 0).size == 1 for index in scalars)
    if not has_scalars or any(writer.get_constant(index, 0).ndim > 1 for index in vectors):
        raise Unsupported("it has a scale or zero-point for each row")


def _rewrite_float16_quantize(writer: NodeWriter) -> None:
    """Quantize in float32. For float16, ONNX Runtime 1.25 truncates where ONNX rounds."""
    if writer.scope.dtypes.get(writer.get_name(0)) == np.float16:
        floats = (
            writer.add_node("Cast", name, to=TensorProto.FLOAT) for name in writer.node.input[:2]
        )
        inputs, domain = (*floats, *writer.node.input[2:]), writer.node.domain
        writer.add_main_node("QuantizeLinear", *inputs, domain=domain, **writer.get_attributes())


def _rewrite_integer_data_movement(writer: NodeWriter) -> None:
    """Rewrite an op that only rearranges or casts the integers that a QuantizeLinear outputs."""
    quantize = (writer.get_producer(0, "Clip") or writer).get_producer(0, "QuantizeLinear")
    dtype = writer.scope.dtypes.get(writer.get_name(0))
    if not quantize or dtype not in (np.int8, np.uint8) or not quantize.is_constant(1):
        return
    if writer.op_type == "Cast" and writer.get_attribute("to") == TensorProto.FLOAT:
        _add_dequantize(writer, writer.get_name(0), writer.add_constant(np.ones((), np.float32)))
        return
    scale = quantize.get_constant(1)
    if scale.size > 1 or scale.dtype != np.float32 or not quantize.is_constant(2):
        return
    inputs, parameters = [*writer.node.input], quantize.node.input[1:]
    if writer.op_type == "Pad" and writer.get_attribute("mode", "constant") == "constant":
        has_constant_value = writer.is_constant(2) or not writer.get_name(2)
        if not has_constant_value or writer.get_constant(2, 0) != quantize.get_constant(2):
            return
        inputs[2:3] = [""]  # the zero-point is 0.0, which is the default
    elif not (is_data_movement(writer) or writer.op_type == "Concat"):
        return
    if writer.op_type == "MaxPool" and (scale <= 0 or len(writer.node.output) > 1):
        return
    for index in range(len(inputs) if writer.op_type == "Concat" else 1):
        inputs[index] = _add_dequantize(writer, inputs[index], *parameters)
    writer.add_main_node(writer.op_type, *inputs, **writer.get_attributes())
    floats = writer.nodes[-1].output
    floats.extend(map(writer.scope.create_name, writer.node.output[1:]))
    # In reverse order, so that the last node produces the first output.
    for source, target in reversed([*zip(floats, writer.node.output, strict=True)]):
        writer.add_node("QuantizeLinear", source, *parameters, domain=ORT_DOMAIN)
        writer.nodes[-1].output[0] = target


_REWRITES = {
    "QLinearConv": _rewrite_conv,
    "QLinearMatMul": _rewrite_matmul,
    "QuantizeLinear": _rewrite_float16_quantize,
    "QGemm": _rewrite_gemm,
    "QLinearConcat": _rewrite_concat,
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), _rewrite_integer_product),
}

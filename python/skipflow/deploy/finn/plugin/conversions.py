"""Builds the ONNX nodes between a skipflow node's integer streams and the model's float tensors.

They have the forms that FINN's streamlining merges with the neighbouring layers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, helper
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.general.quant import max_int, min_int
from qonnx.util.basic import get_by_name

from skipflow.deploy.finn.plugin.manifest import Conversion, Stream
from skipflow.util.errors import SkipflowError

_NCHW_TO_NHWC = [0, 2, 3, 1]


def add_input_conversion(model: ModelWrapper, stream: Stream, tensor: str) -> str:
    """Append the nodes that quantize the float `tensor`, and return the name of their result."""
    (conversion,) = stream.conversions
    scales, offsets = np.array(conversion.scales), np.array(conversion.offsets)
    permutation, thresholds = conversion.permutation, compute_thresholds(stream, scales, offsets)
    is_reshaped = conversion.frame_shape != conversion.shape
    # FINN merges a layer's scale and bias into the thresholds only if no other node is in between.
    while (producer := model.find_producer(tensor)) is not None and scales.min() > 0:
        order = get_by_name(producer.attribute, "perm")
        is_redundant_relu = producer.op_type == "Relu" and thresholds.min() > 0
        if producer.op_type == "Transpose" and order and not is_reshaped:
            permutation = [order.ints[axis] for axis in permutation]
        elif np.abs(thresholds).max() < _get_bipolar_scale(model, producer):
            thresholds = np.zeros_like(thresholds)
        elif not (is_redundant_relu or _is_same_quantizer(model, producer, stream)):
            break
        tensor = producer.input[0]
    if model.get_tensor_datatype(tensor) == DataType["BIPOLAR"]:
        raise SkipflowError(
            f"tensor {tensor!r} has the datatype BIPOLAR, which a node cannot read; use a "
            "BipolarQuant node, and put skipflow's step before step_qonnx_to_finn"
        )
    is_quantized = _has_stream_integers(model, stream, tensor)
    is_input = any(info.name == tensor for info in model.graph.input)
    if is_input and permutation == [0, 1, 2, 3] and not is_reshaped:
        model.set_tensor_layout(tensor, list("NHWC"))  # FINN would assume NCHW
    if is_reshaped:
        tensor = _add_reshape(model, tensor, conversion.frame_shape)
    if is_quantized:
        return _add_transpose(model, tensor, permutation)
    is_channels_first = permutation == _NCHW_TO_NHWC
    if not is_channels_first:
        tensor = _add_transpose(model, tensor, permutation)
    if scales.min() < 0:
        signs = np.sign(scales).reshape((-1, 1, 1) if is_channels_first else -1)
        tensor = _add_node(model, "Mul", tensor, signs.astype(np.float32))
    # Upstream FINN's qonnx knows only two layouts, and either suits one row of thresholds.
    layout = "NHWC" if len(permutation) == 4 and not is_channels_first else "NCHW"
    attributes = {
        "domain": "qonnx.custom_op.general",
        "out_dtype": stream.datatype,
        "out_bias": float(stream.min_value),
        "data_layout": "NWC" if len(permutation) == 3 and len(thresholds) > 1 else layout,
    }
    tensor = _add_node(model, "MultiThreshold", tensor, thresholds, **attributes)
    return _add_transpose(model, tensor, permutation) if is_channels_first else tensor


def compute_thresholds(stream: Stream, scales: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return, for each channel, the least float32 that is quantized to each integer but the lowest.

    Ties round to even. For a negative scale, the thresholds apply to the negated input.
    """
    integers = np.arange(stream.min_value + 1, stream.max_value + 1)
    ties = np.abs(scales)[:, None] * (integers - 0.5) + (offsets * np.sign(scales))[:, None]
    thresholds = ties.astype(np.float32)
    is_too_low = (thresholds < ties) | ((thresholds == ties) & (integers % 2 == 1))
    return np.where(is_too_low, np.nextafter(thresholds, np.float32(np.inf)), thresholds)


def _has_stream_integers(model: ModelWrapper, stream: Stream, tensor: str) -> bool:
    """Return whether FINN's datatype of `tensor` shows that it needs no quantizer for `stream`."""
    (conversion,), datatype = stream.conversions, model.get_tensor_datatype(tensor)
    return (
        (conversion.scales, conversion.offsets) == ([1], [0])
        and datatype == DataType[stream.datatype]
        and (datatype.min(), datatype.max()) == (stream.min_value, stream.max_value)
    )


def _get_bipolar_scale(model: ModelWrapper, node: NodeProto) -> float:
    """Return the scale of a quantizer whose result has its input's sign; 0 for any other node."""
    if node.op_type not in ("BipolarQuant", "Quant", "IntQuant"):
        return 0
    scale, *others = (model.get_initializer(name) for name in node.input[1:])
    signed = get_by_name(node.attribute, "signed")
    if others and (np.any(others[0] != 0) or np.any(others[1] != 1) or (signed and not signed.i)):
        return 0
    return 0 if scale is None else scale.min()


def _is_same_quantizer(model: ModelWrapper, node: NodeProto, stream: Stream) -> bool:
    """Return whether `node` is a quantizer that has no effect before that of the input `stream`."""
    if node.op_type not in ("Quant", "IntQuant"):
        return False
    parameters = [model.get_initializer(name) for name in node.input[1:]]
    if any(array is None or array.size > 1 for array in parameters):
        return False
    scale, zero_point, bits = (array.item() for array in parameters)
    attributes = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    signed, narrow = attributes.get("signed", 1), attributes.get("narrow", 1)
    (conversion,) = stream.conversions
    return bool(
        (conversion.scales, conversion.offsets) == ([scale], [-zero_point * scale])
        and attributes.get("rounding_mode", b"ROUND").upper() in (b"ROUND", b"HALF_EVEN")
        and bits > 1
        and min_int(signed, narrow, bits) <= stream.min_value
        and max_int(signed, narrow, bits) >= stream.max_value
    )


def add_output_conversion(
    model: ModelWrapper, stream: Stream, conversion: Conversion, tensor: str
) -> str:
    """Append the nodes that dequantize the integer `tensor`, and return their result's name."""
    if conversion.channels_last_shape != stream.shape:
        tensor = _add_reshape(model, tensor, conversion.channels_last_shape)
    tensor = _add_transpose(model, tensor, conversion.inverse_permutation)
    for op_type, values, identity in ("Mul", conversion.scales, 1), ("Add", conversion.offsets, 0):
        if values != [identity]:
            shape = [-1 if axis == conversion.permutation[-1] else 1 for axis in range(4)]
            shape = shape[: len(conversion.permutation)] if len(values) > 1 else []
            tensor = _add_node(model, op_type, tensor, np.array(values, np.float32).reshape(shape))
    if conversion.relu:
        tensor = _add_node(model, "Relu", tensor)
    if conversion.frame_shape != conversion.shape:
        tensor = _add_reshape(model, tensor, conversion.shape)
    return tensor


def _add_transpose(model: ModelWrapper, tensor: str, permutation: list[int]) -> str:
    is_identity = permutation == sorted(permutation)
    return tensor if is_identity else _add_node(model, "Transpose", tensor, perm=permutation)


def _add_reshape(model: ModelWrapper, tensor: str, shape: Sequence[int]) -> str:
    return _add_node(model, "Reshape", tensor, np.array(shape, np.int64))


def _add_node(
    model: ModelWrapper, op_type: str, tensor: str, *constants: np.ndarray, **attributes: Any
) -> str:
    inputs = [tensor]
    for constant in constants:
        inputs.append(model.make_new_valueinfo_name())
        model.set_initializer(inputs[-1], constant)
    output = model.make_new_valueinfo_name()
    model.graph.node.append(helper.make_node(op_type, inputs, [output], **attributes))
    return output

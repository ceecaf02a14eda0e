"""The integer values that ONNX's element types and FINN's datatype annotations allow."""

import re
from typing import NamedTuple

import numpy as np
import onnx

from skipflow.compiler.frontend.values import Constant
from skipflow.ir.integers import IntRange


class Datatype(NamedTuple):
    """The integers of `int_range` that are a multiple of `step` above its lowest."""

    int_range: IntRange
    step: int = 1


_NAMED_DATATYPES = {
    "BINARY": Datatype(IntRange(0, 1)),
    "BIPOLAR": Datatype(IntRange(-1, 1), 2),
    "TERNARY": Datatype(IntRange(-1, 1)),
}


def get_dtype_range(dtype: np.dtype) -> IntRange | None:
    """Return the range of an integer dtype, including ONNX's 4-bit ones, or else None."""
    datatype = _parse_datatype(dtype.name.upper())
    return datatype.int_range if datatype else None


def read_annotations(graph: onnx.GraphProto) -> dict[str, Datatype]:
    """Return the datatype of each tensor that FINN's annotation declares to be an integer."""
    return {
        annotation.tensor_name: datatype
        for annotation in graph.quantization_annotation
        for entry in annotation.quant_parameter_tensor_names
        if entry.key == "finn_datatype" and (datatype := _parse_datatype(entry.value))
    }


def to_integer_constant(array: np.ndarray) -> Constant:
    """Return `array` as a quantized constant of scale 1, or as a plain one if it is not integer."""
    if not (np.abs(array) < 2**53).all() or (array % 1).any():
        return Constant(array)
    return Constant(array, array.astype(np.int64), np.broadcast_to(1.0, array.shape))


def _parse_datatype(name: str) -> Datatype | None:
    if match := re.fullmatch(r"(U?)INT([1-9]\d?)", name):
        return Datatype(IntRange.from_bit_width(int(match[2]), not match[1], narrow=False))
    return _NAMED_DATATYPES.get(name)

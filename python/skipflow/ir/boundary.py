"""Conversions between floats and integers. They run on the host."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.layout import Layout
from skipflow.ir.records import stored_record

_DEFAULT_LAYOUT = Layout()


@stored_record("Quantize", row_count="rows")
@dataclass(frozen=True, eq=False)
class Quantize:
    """clip(round(x / scale + zero_point)), with ties to even. Arrays broadcast as in the model."""

    scale: float | np.ndarray
    zero_point: float | np.ndarray
    output_range: IntRange
    layout: Layout = _DEFAULT_LAYOUT
    row_count: int = 1  # the tensor is first flattened and split into this many rows, or pixels

    def infer_shape(self, shape: Shape) -> Shape:
        return self.layout.to_frame_shape(self._split_rows(shape))

    def _split_rows(self, shape: Shape) -> Shape:
        if self.row_count > 1:
            return 1, self.row_count, math.prod(shape) // self.row_count
        return (1, math.prod(shape)) if self.layout.axes == "C" else shape

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        # In float64, a quotient of two float32s rounds to a tie only if it is an exact tie.
        values = np.divide(np.asarray(tensor, np.float32), self.scale, dtype=np.float64)
        if np.any(self.zero_point):
            values += self.zero_point
        np.rint(values, out=values)
        # A host op may output NaN, which must not become an integer outside the range.
        np.fmin(np.fmax(values, self.output_range.low, values), self.output_range.high, values)
        frame = self.layout.to_frame(values.reshape(self._split_rows(tensor.shape)))
        return np.ascontiguousarray(frame, self.output_range.dtype)


@stored_record("Dequantize")
@dataclass(frozen=True, eq=False)
class Dequantize:
    """Computes x * slope + offset in each channel as float32, followed by a ReLU if `relu`."""

    slopes: tuple[Fraction, ...]
    offsets: tuple[Fraction, ...]
    relu: bool
    layout: Layout = _DEFAULT_LAYOUT

    def infer_shape(self, shape: Shape) -> Shape:
        return self.layout.to_model_shape(shape)

    def __call__(self, tensor: np.ndarray) -> np.ndarray:
        slopes, offsets = np.array([self.slopes, self.offsets], np.float64)[:, :, None, None]
        values = tensor * slopes
        values += offsets
        floats = (np.maximum(values, 0) if self.relu else values).astype(np.float32)
        return self.layout.to_model(floats)

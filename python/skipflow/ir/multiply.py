"""The product of two tensors."""

from dataclasses import dataclass

import numpy as np

from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.op import IntegerOp, check_equal_shapes
from skipflow.ir.records import stored_record


@stored_record("Multiply")
@dataclass(frozen=True)
class Multiply(IntegerOp):
    """Multiplies two tensors of the same shape, element by element."""

    is_foldable = True

    input_ranges: tuple[IntRange, ...]

    @property
    def output_range(self) -> IntRange:
        first, second = self.input_ranges
        products = [a * b for a in (first.low, first.high) for b in (second.low, second.high)]
        return IntRange(min(products), max(products))

    def infer_range(self, *input_ranges: IntRange) -> IntRange:
        return self.output_range

    def infer_shape(self, first: Shape, second: Shape) -> Shape:
        return check_equal_shapes(first, second)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first.astype(self.output_range.dtype) * second.astype(self.output_range.dtype)

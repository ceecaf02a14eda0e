"""The sum of two tensors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.op import IntegerOp, check_equal_shapes
from skipflow.ir.records import stored_record


@stored_record("Add")
@dataclass(frozen=True, eq=False)
class Add(IntegerOp):
    """Adds two tensors, after multiplying each by an integer gain that represents its scale."""

    is_foldable = True

    gains: np.ndarray  # [operand, channel]
    input_ranges: tuple[IntRange, ...]

    @cached_property
    def output_range(self) -> IntRange:
        limits = np.array([(operand.low, operand.high) for operand in self.input_ranges])
        terms = self.gains[..., None] * limits[:, None]
        return IntRange(int(terms.min(2).sum(0).min()), int(terms.max(2).sum(0).max()))

    def infer_range(self, *input_ranges: IntRange) -> IntRange:
        return self.output_range

    def infer_shape(self, first: Shape, second: Shape) -> Shape:
        return check_equal_shapes(first, second)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        # Products may wrap in this type, which is harmless because their sum fits it.
        gains = self.gains.astype(self.output_range.dtype)[..., None, None]
        return first.astype(gains.dtype) * gains[0] + second.astype(gains.dtype) * gains[1]

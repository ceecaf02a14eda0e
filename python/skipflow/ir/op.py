"""The interfaces of ops. An op is a frozen dataclass whose call is its golden model."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np

from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.window import Window


class Op(Protocol):
    """Any op of a graph. Its methods accept one argument for each input of its node."""

    @property
    def infer_shape(self) -> Callable[..., Shape]:
        """The method that maps input shapes to the output shape, or raises ValueError."""

    def __call__(self, *inputs: Any, **_: Any) -> np.ndarray:
        """Return the exact result. (This signature lets an op declare its own array parameters.)"""

    def __hash__(self) -> int:
        """Return a hash, so that an op can be the key of a cache."""


class IntegerOp:
    """An op from integer frames to an integer frame. It needs a descriptor in `hardware.ops`."""

    #: Whether it can compute a pixel's channels over several cycles. The activation that follows
    #: such an op is fused into its layer.
    is_foldable: ClassVar[bool] = False

    if TYPE_CHECKING:  # Subclasses define these; `output_range` may be a dataclass field.
        infer_shape: ClassVar[Callable[..., Shape]]
        __call__: ClassVar[Callable[..., np.ndarray]]

        @property
        def output_range(self) -> IntRange: ...

    @property
    def window(self) -> Window | None:
        """The sliding window from which it computes each output pixel, if it has one."""
        return None

    def infer_range(self, *input_ranges: IntRange) -> IntRange:
        """Return the range of results for inputs in `input_ranges`, which cover all weight banks.

        The default suits an op that only moves values.
        """
        return reduce(or_, input_ranges)


class Activation(IntegerOp):
    """An elementwise op that maps accumulator values to quantized values."""

    is_foldable = True

    def infer_shape(self, shape: Shape) -> Shape:
        return shape


def check_equal_shapes(first: Shape, second: Shape) -> Shape:
    """Return the shape of two operands of an elementwise op, or raise ValueError if they differ."""
    if first != second:
        raise ValueError(f"the operand shapes {first} and {second} must be equal")
    return first

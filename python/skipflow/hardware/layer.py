"""A layer: an op and its fused activation, over all weight banks, as the kernels implement them."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

import numpy as np

from skipflow.hardware.bits import count_index_bits
from skipflow.hardware.boards import Board
from skipflow.hardware.requant_params import RequantParams, fit_requant_params
from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.op import Activation, IntegerOp
from skipflow.ir.requant import Requant
from skipflow.ir.window import Window

SKIP_MODES = ("off", "column", "value")

if TYPE_CHECKING:  # A board's Python 3.10 has no TypeVar defaults.
    OpT = TypeVar("OpT", bound=IntegerOp, covariant=True, default=IntegerOp)
    LayerT = TypeVar("LayerT", bound="Layer", default="Layer")
else:
    OpT, LayerT = TypeVar("OpT"), TypeVar("LayerT")


class Tensor(NamedTuple):
    """An integer tensor on a stream of an accelerator."""

    name: str
    shape: Shape  # of the largest frame
    value_range: IntRange  # over all banks

    @property
    def pixel_bits(self) -> int:
        return self.shape[0] * self.value_range.bits


@dataclass(frozen=True, eq=False)
class Layer(Generic[OpT]):
    """What a chain of kernels computes. `ops` and `activations` have one entry a bank, or none."""

    name: str  # only for reports and messages; it never reaches generated code
    ops: tuple[OpT, ...]
    activations: tuple[Activation, ...]
    inputs: tuple[Tensor, ...]
    output_name: str
    board: Board
    skip: str

    @property
    def op(self) -> OpT:
        """The op of bank 0, or its activation if the layer has only that."""
        return cast("OpT", (self.ops or self.activations)[0])

    @property
    def groups(self) -> int:
        """The number of independent parts of its input's channels."""
        return 1

    @property
    def bank_count(self) -> int:
        return len(self.ops or self.activations)

    @property
    def bank_bits(self) -> int:
        return count_index_bits(self.bank_count)

    @property
    def first_input(self) -> Tensor:
        """The input whose frame headers the layer uses."""
        return self.inputs[0]

    @property
    def is_foldable(self) -> bool:
        """Whether it can output a pixel's channels over several beats."""
        return self.op.is_foldable

    @property
    def pe_counts(self) -> list[int]:
        """The smallest PE count for each possible number of folds, in ascending order."""
        channels = self.output.shape[0]
        return sorted({-(-channels // folds) for folds in range(1, channels + 1)})

    @cached_property
    def window(self) -> Window | None:
        """The window of its line buffer. A layer that only needs the frame's bank has a 1x1 one."""
        if (window := self.op.window) is None:
            return Window.from_attributes((1, 1)) if self.is_foldable else None
        axis = window.width_axis
        if axis.count_windows(self.first_input.shape[2]) == 1:
            # With a stride of at least its extent, no second window is ever open.
            axis = axis._replace(stride=max(axis.stride, axis.extent))
        return replace(window, width_axis=axis)

    @property
    def input_range(self) -> IntRange:
        """The range that covers all of its inputs."""
        return reduce(or_, (tensor.value_range for tensor in self.inputs))

    @cached_property
    def accumulator_range(self) -> IntRange:
        """The range before any activation. A foldable layer's accumulators are always signed."""
        input_ranges = [tensor.value_range for tensor in self.inputs]
        sums = reduce(or_, [op.infer_range(*input_ranges) for op in self.ops] or input_ranges)
        return IntRange(min(sums.low, -1), sums.high) if self.is_foldable else sums

    @cached_property
    def output(self) -> Tensor:
        shape = self.op.infer_shape(*(tensor.shape for tensor in self.inputs))
        values = self.activations[0].output_range if self.activations else self.accumulator_range
        return Tensor(self.output_name, shape, values)

    @cached_property
    def requant_params(self) -> RequantParams:
        """The parameters of its activations, which must be Requants."""
        return fit_requant_params(cast("tuple[Requant, ...]", self.activations))

    def get_bank_ops(self, bank: int) -> list[IntegerOp]:
        """Return the op and the activation of `bank`, in order, omitting an absent one."""
        return [*self.ops[bank : bank + 1], *self.activations[bank : bank + 1]]

    def __call__(self, bank: int, *inputs: np.ndarray) -> np.ndarray:
        """Return the golden model's result."""
        sums = self.ops[bank](*inputs) if self.ops else inputs[0]
        return self.activations[bank](sums) if self.activations else sums

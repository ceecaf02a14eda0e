"""The dimensions of a convolution that the Im2Col and the MAC array depend on."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from skipflow.hardware.bits import count_index_bits
from skipflow.hardware.layer import Layer
from skipflow.hardware.lut_coding import LutCoding
from skipflow.hardware.packing import count_max_weights_per_dsp
from skipflow.ir.conv import Conv
from skipflow.ir.integers import IntRange
from skipflow.ir.window import Window


@dataclass(frozen=True, eq=False)
class ConvLayer(Layer[Conv]):
    """A layer whose op is a convolution."""

    window: ClassVar[Window]  # narrows the type of the inherited property

    @property
    def groups(self) -> int:
        return self.op.groups

    @property
    def group_column_size(self) -> int:
        """The number of values of one group under one kernel column."""
        return self.op.weights.shape[1] * self.op.weights.shape[2]

    @cached_property
    def taps(self) -> np.ndarray:
        """[stride phase, open window]: the kernel column that a window column is under, or -1."""
        axis = self.window.width_axis
        phases = np.arange(min(axis.stride, axis.extent))
        offsets = phases[:, None] + np.arange(0, axis.extent, axis.stride)
        is_tap = (offsets % axis.dilation == 0) & (offsets < axis.extent)
        return np.where(is_tap, offsets // axis.dilation, -1)

    @cached_property
    def live_column_mask(self) -> np.ndarray:
        """A mask of the open windows that have a weight in at least one phase."""
        return self.taps.max(axis=0) >= 0

    @cached_property
    def live_column_count(self) -> int:
        return int(self.live_column_mask.sum())

    @property
    def lane_bits(self) -> int:
        """The width of one Im2Col lane: an index and a signed difference from the skip value."""
        return count_index_bits(self.group_column_size) + self.first_input.value_range.bits + 1

    @cached_property
    def weight_range(self) -> IntRange:
        weights = np.stack([conv.weights for conv in self.ops])
        return IntRange(int(weights.min()), int(weights.max()))

    @cached_property
    def macs_per_dsp(self) -> int:
        """The most weights that fit one DSP."""
        bits = self.first_input.value_range.bits
        return count_max_weights_per_dsp(self.weight_range, bits, self.board.multiplier_bits)

    @cached_property
    def lut_coding(self) -> LutCoding:
        """The coding of its weights for the LUT engine. A phase without a tap needs a zero."""
        levels = np.unique([conv.weights for conv in self.ops]).tolist()
        zeros = [0] * bool((self.taps[:, self.live_column_mask] < 0).any())
        return LutCoding(tuple(sorted({*levels, *zeros})), self.first_input.value_range)

"""Ops that move values to other pixels, or drop pixels."""

from dataclasses import dataclass

import numpy as np

from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.op import IntegerOp
from skipflow.ir.records import stored_record
from skipflow.ir.window import Axis


@stored_record("Upsample")
@dataclass(frozen=True)
class Upsample(IntegerOp):
    """Each pixel becomes a block of pixels.

    `order` is "" for nearest-neighbour copies. Otherwise this is ONNX's DepthToSpace in that mode.
    """

    block: tuple[int, ...]  # height, width
    order: str
    output_range: IntRange

    def get_source_channels(self, channels: int) -> np.ndarray:
        """Return the input channel for each [block row, block column, output channel]."""
        indices, block = np.arange(channels), self.block
        if self.order == "CRD":
            return indices.reshape(-1, *block).transpose(1, 2, 0)
        return indices.reshape(*block, -1) if self.order else np.tile(indices, (*block, 1))

    def infer_shape(self, shape: Shape) -> Shape:
        channel_count = self.get_source_channels(shape[0]).shape[2]
        return channel_count, shape[1] * self.block[0], shape[2] * self.block[1]

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        blocks = frame[self.get_source_channels(len(frame))]
        return blocks.transpose(2, 3, 0, 4, 1).reshape(self.infer_shape(frame.shape))


@stored_record("Unroll")
@dataclass(frozen=True)
class FlattenSpatial(IntegerOp):
    """Concatenates all rows, so that a window over the whole frame needs no line buffer."""

    output_range: IntRange

    def infer_shape(self, shape: Shape) -> Shape:
        return (shape[0], 1, shape[1] * shape[2])

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        return frame.reshape(len(frame), 1, -1)


@stored_record("Crop")
@dataclass(frozen=True)
class Crop(IntegerOp):
    """Removes the margins of a frame, and outputs every n-th row and column of the rest."""

    margins: tuple[int, ...]  # top, left, bottom, right
    strides: tuple[int, ...]  # height, width
    output_range: IntRange

    @property
    def axes(self) -> list[Axis]:
        """The height and width axes, as a 1x1 window with negative padding."""
        margins = zip(self.strides, self.margins[:2], self.margins[2:], strict=True)
        return [Axis(1, stride, 1, -begin, -end) for stride, begin, end in margins]

    @property
    def slices(self) -> tuple[slice, ...]:
        """The rows and the columns that it outputs."""
        return (*(slice(-axis.pad_begin, axis.pad_end or None, axis.stride) for axis in self.axes),)

    def infer_shape(self, shape: Shape) -> Shape:
        return (shape[0], *map(Axis.count_windows, self.axes, shape[1:]))

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        rows, columns = self.slices
        return frame[:, rows, columns]

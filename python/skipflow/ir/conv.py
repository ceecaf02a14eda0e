"""Integer convolution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.op import IntegerOp
from skipflow.ir.records import stored_record
from skipflow.ir.window import Window
from skipflow.util.parallel import map_spans

_STRIP_ELEMENTS = 100_000  # in each working matrix, so that it stays in cache
_MIN_STRIP_PIXELS = 512  # pixels


@stored_record("Conv")
@dataclass(frozen=True, eq=False)
class Conv(IntegerOp):
    """A cross-correlation with no bias. Its outputs are exact sums."""

    is_foldable = True

    weights: np.ndarray  # [outputs, inputs in a group, kernel height, kernel width]
    pads: tuple[int, ...]  # top, left, bottom, right
    pad_value: int
    input_range: IntRange
    strides: tuple[int, ...] = (1, 1)
    dilations: tuple[int, ...] = (1, 1)
    groups: int = 1

    @cached_property
    def window(self) -> Window:
        kernel = self.weights.shape[2:]
        return Window.from_attributes(kernel, self.pads, self.strides, self.dilations)

    @cached_property
    def output_range(self) -> IntRange:
        """The range of sums over all inputs in `input_range`."""
        rows = self.weights.reshape(len(self.weights), -1).astype(np.int64)
        extremes = np.stack([rows * self.input_range.low, rows * self.input_range.high])
        return IntRange(int(extremes.min(0).sum(1).min()), int(extremes.max(0).sum(1).max()))

    def infer_range(self, *input_ranges: IntRange) -> IntRange:
        return self.output_range

    def infer_shape(self, shape: Shape) -> Shape:
        return (len(self.weights), *self.window.compute_output_size(*shape[1:]))

    def compute_uniform_response(self, pixel: np.ndarray) -> np.ndarray:
        """Return the sums for a window in which every pixel equals `pixel`."""
        totals = self.weights.sum(axis=(2, 3), dtype=np.int64)
        by_group = totals.reshape(self.groups, -1, totals.shape[1])
        return (by_group @ pixel.astype(np.int64).reshape(self.groups, -1, 1)).ravel()

    @cached_property
    def _max_magnitude(self) -> int:
        magnitudes = np.abs(self.weights, dtype=np.int64).sum(axis=(1, 2, 3))
        return int(magnitudes.max()) * self.input_range.magnitude

    @cached_property
    def _matrices(self) -> np.ndarray:
        """The weights as floats, [group, output, kernel column, kernel row, input].

        BLAS is exact as long as every partial sum fits the float's mantissa.
        """
        grouped = self.weights.reshape(self.groups, -1, *self.weights.shape[1:])
        float_dtype = np.float32 if self._max_magnitude <= 2**24 else np.float64
        return np.ascontiguousarray(grouped.transpose(0, 1, 4, 3, 2), float_dtype)

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        weights = self._matrices
        if self.groups == 1 and self.pad_value == 0 and frame[0].size >= _MIN_STRIP_PIXELS:
            live = frame.any(axis=(1, 2))  # a channel of zeros adds nothing
            if 0 < live.mean() < 0.9:
                frame, weights = frame[live], weights[..., live]
        groups, outputs, kernel_w, kernel_h, inputs = weights.shape
        _, height, width = shape = self.infer_shape(frame.shape)
        columns = self.window.extract_columns(frame, self.pad_value)
        columns = columns.reshape(kernel_h, groups, inputs, height, -1).swapaxes(0, 1)
        sums = np.empty((groups, outputs, height, width), IntRange(0, self._max_magnitude).dtype)
        # Copy whichever is smaller: whole windows into one matrix, or each kernel column's sums.
        by_column = self.strides[1] == 1 and outputs < kernel_h * inputs and kernel_w < width
        matrices = weights.reshape(groups, outputs, -1)
        if by_column:
            matrices = weights.swapaxes(1, 2).reshape(groups, kernel_w * outputs, -1)

        def convolve_strip(start: int, stop: int) -> None:
            strip = columns[..., start:stop, :]
            select_column = self.window.select_kernel_column
            taps = [strip] if by_column else [select_column(strip, tap) for tap in range(kernel_w)]
            # np.stack has no dtype parameter in a PYNQ image's NumPy 1.21.
            gathered = np.concatenate([tap[:, None] for tap in taps], 1, dtype=matrices.dtype)
            products = matrices @ gathered.reshape(groups, matrices.shape[-1], -1)
            products = products.reshape(groups, -1, outputs, stop - start, gathered.shape[-1])
            total = select_column(products[:, 0], 0) if by_column else products[:, 0]
            for tap in range(1, products.shape[1]):
                total += select_column(products[:, tap], tap)
            sums[:, :, start:stop] = total

        pixels = max(_MIN_STRIP_PIXELS, _STRIP_ELEMENTS // (groups * max(matrices.shape[1:])))
        map_spans(convolve_strip, height, -(-pixels // width))
        return sums.reshape(shape)

    def count_macs(self, frame: np.ndarray) -> tuple[int, int]:
        """Return the number of MACs for `frame`: in total, and with a nonzero activation."""
        _, height, width = self.infer_shape(frame.shape)
        nonzero_counts = (self.window.pad_frame(frame, self.pad_value) != self.pad_value).sum(0)
        row_taps = self.window.height_axis.count_taps(frame.shape[1])
        nonzero = row_taps @ nonzero_counts @ self.window.width_axis.count_taps(frame.shape[2])
        return self.weights.size * height * width, len(self.weights) // self.groups * int(nonzero)

"""The timing of kernels: pipeline stages for the cycle model, and schedules for FIFO sizing."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from skipflow.ir.integers import Shape
from skipflow.ir.window import Axis, Window


class PipelineStage(NamedTuple):
    """A pipeline that stalls as a whole under backpressure, and its input buffer.

    It processes a frame in steps. A step may consume a token from each input and may produce one.
    """

    latency: int  # cycles from the end of a step until its token is valid
    buffer_depth: int = 1
    buffer_delay: int = 0  # cycles through the buffer
    release_lead: int = 0  # cycles before the end of a step at which its buffer entry is freed
    line_buffer_latency: int = 0  # a line buffer does not stall until it has a token to output


class LinkTiming(NamedTuple):
    """The FIFO and the width converters before a stage, for tokens that are pixels."""

    depth: int  # pixels that it holds
    #: A step can start `first_delay` cycles after the producer has its pixel's last beat valid, and
    #: `last_delay` cycles after the link accepts that beat. Both may be negative, because a step
    #: starts with a pixel's first beat.
    first_delay: int
    last_delay: int
    release_delay: int = 0  # cycles from the end of a step until its entry accepts a last beat
    write_interval: int = 0  # the fewest cycles between two pixels that enter
    read_interval: int = 0  # the fewest cycles between two pixels that leave


class StageWorkload(NamedTuple):
    """The steps of one frame in one stage. The arrays broadcast together."""

    cycles: np.ndarray | int
    consumes: np.ndarray | bool
    produces: np.ndarray | bool


class Schedule(NamedTuple):
    """When each pixel of a tensor is produced: start + period * index, for rows and for columns."""

    phase: int  # all of a frame's events in one phase come before those of the next
    periods: tuple[Fraction, ...]  # from row to row, and from column to column
    starts: tuple[Fraction, ...] = (Fraction(0), Fraction(0))

    @classmethod
    def from_shape(cls, shape: Shape, phase: int = 0) -> "Schedule":
        """Return the schedule that spreads a frame of `shape` evenly over `phase`."""
        return cls(phase, tuple(Fraction(1, size) for size in shape[1:]))

    def shift_starts(self, row_count: int, column_count: int) -> "Schedule":
        axes = zip(self.starts, self.periods, (row_count, column_count), strict=True)
        return self._replace(starts=tuple(start + period * count for start, period, count in axes))

    def scale_periods(self, *factors: Fraction | int) -> "Schedule":
        axes = zip(self.periods, factors, strict=True)
        return self._replace(periods=tuple(period * factor for period, factor in axes))


def get_scanned_rows(axis: Axis, height: int) -> np.ndarray:
    """Return the padded rows that a line buffer scans. It omits top padding that ends no window."""
    return np.arange(min(axis.pad_begin, axis.extent - 1), axis.pad_begin + height + axis.pad_end)


def build_step_cycles(cycles: int, shape: Shape) -> np.ndarray:
    """Return `cycles` for each step, plus one cycle in the first step for the frame header."""
    step_cycles = np.full(shape, cycles, np.int32)
    step_cycles.flat[0] += 1
    return step_cycles


def compute_scan_workload(
    window: Window, shape: Shape, outputs_columns: bool, beats: int = 1
) -> StageWorkload:
    """Return the workload of a line buffer.

    Args:
        window: The window that it scans the frame with.
        shape: The shape of the input frame.
        outputs_columns: Whether it outputs each window column, rather than each complete window.
        beats: The number of beats in a pixel.
    """
    row_axis, axis, (_, height, width) = window.height_axis, window.width_axis, shape
    rows = get_scanned_rows(row_axis, height)[:, None]
    columns = np.arange(axis.pad_begin + width + axis.pad_end)
    consumes = (rows >= row_axis.pad_begin) & (rows < row_axis.pad_begin + height)
    consumes = consumes & (columns >= axis.pad_begin) & (columns < axis.pad_begin + width)
    is_covered = np.isin(columns, axis.get_covered_positions(width))
    is_output = is_covered if outputs_columns else axis.is_window_end(columns)
    is_narrow = row_axis.kernel_size > 1 and len(columns) * beats <= 2
    cycles = build_step_cycles(beats * (3 if is_narrow else 1), consumes.shape)
    return StageWorkload(cycles, consumes, row_axis.is_window_end(rows) & is_output)

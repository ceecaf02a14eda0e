"""Concatenation and selection along the channel axis."""

from dataclasses import dataclass

import numpy as np

from skipflow.ir.integers import IntRange, Shape
from skipflow.ir.op import IntegerOp
from skipflow.ir.records import stored_record


@stored_record("Concat")
@dataclass(frozen=True)
class Concat(IntegerOp):
    """Outputs the channels of its first input, followed by those of its second."""

    output_range: IntRange

    def infer_shape(self, first: Shape, second: Shape) -> Shape:
        if first[1:] != second[1:]:
            raise ValueError(f"the shapes {first} and {second} must have equal height and width")
        return (first[0] + second[0], *first[1:])

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.concatenate([first, second])


@stored_record("Slice")
@dataclass(frozen=True)
class Slice(IntegerOp):
    """Outputs channels `start` to `stop` - 1."""

    start: int
    stop: int
    output_range: IntRange

    def infer_shape(self, shape: Shape) -> Shape:
        return (self.stop - self.start, *shape[1:])

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        return frame[self.start : self.stop]


@stored_record("GatherChannels")
@dataclass(frozen=True)
class GatherChannels(IntegerOp):
    """Outputs any selection of the input channels, in any order, and constant channels."""

    sources: tuple[int, ...]  # each output channel's input channel, or -1 for `fill_value`
    fill_value: int
    output_range: IntRange

    def infer_range(self, *input_ranges: IntRange) -> IntRange:
        fill_range = IntRange(self.fill_value, self.fill_value)
        return input_ranges[0] | fill_range if -1 in self.sources else input_ranges[0]

    def infer_shape(self, shape: Shape) -> Shape:
        return (len(self.sources), *shape[1:])

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        sources = np.array(self.sources)
        result = frame[sources]
        result[sources < 0] = self.fill_value
        return result

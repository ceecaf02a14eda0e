"""A network in the engine's terms, before it has addresses or tiles."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skipflow.hardware.shared.config import UNIT_BYTES
from skipflow.hardware.shared.instructions import Mode
from skipflow.ir.integers import IntRange
from skipflow.util.errors import SkipflowError


class EngineLimitError(SkipflowError):
    """A node exceeds a limit of the shared engine."""

    def __init__(self, node_name: str, problem: str, fix: str) -> None:
        super().__init__(f"the shared engine cannot run node {node_name!r}: {problem}; {fix}")


def describe_wide_input(node_name: str, value_range: IntRange) -> EngineLimitError:
    problem = f"its input has {value_range.bits} bits, and the limit is 8"
    return EngineLimitError(node_name, problem, "quantize that input to 8 bits, with one scale")


def count_units(channel_count: int) -> int:
    return -(-channel_count // UNIT_BYTES)


@dataclass(frozen=True, eq=False)
class Buffer:
    """Pixels of bytes in raster order. A pixel fills whole units, and a row fills whole words."""

    height: int
    width: int
    pixel_units: int
    word_units: int

    @property
    def row_words(self) -> int:
        return -(-self.width * self.pixel_units // self.word_units)

    @property
    def word_count(self) -> int:
        return self.height * self.row_words


class Channel(NamedTuple):
    """A tensor's channel: `origin` plus a number in each pixel of `buffer`, if there is one."""

    buffer: Buffer | None
    positions: range  # of the number's bytes in a pixel, lowest first; it is signed if several
    origin: int


class View(NamedTuple):
    """A tensor. Concatenation and channel selection only make new views."""

    channels: tuple[Channel, ...]
    size: tuple[int, ...]  # the height and width of its buffers


class Source(NamedTuple):
    """A tap: for output pixel (y, x), it reads row y * stride + dy at pixel x * stride."""

    buffer: Buffer
    dy: int
    unit_offset: int  # from that pixel's first unit
    unit_count: int
    skip_value: int


class Pass(NamedTuple):
    """The taps that fit the engine at once, and their weights or gains as [word, byte]."""

    sources: tuple[Source, ...]
    weights: np.ndarray
    shifts: bool = False  # it starts the next lower byte of the weights


class Group(NamedTuple):
    """Up to a word of output channels."""

    passes: tuple[Pass, ...]
    unit_offset: int  # in an output pixel
    unit_count: int
    requants: np.ndarray | None  # [word, byte], or None to output one byte of the sums
    plane: int = 0  # that byte's index, plus 1
    dy: int = 0  # the row within a block of output pixels


@dataclass(frozen=True, eq=False)
class Operation:
    """Computes one buffer.

    Attributes:
        layer_name: The name of the output tensor of the layer that it implements.
        node_name: For error messages.
        mode: How the taps are combined.
        groups: Together they write every output channel.
        table: The bytes of the output unit's table.
        output: The result.
        block: The height and width of the block of output pixels that one set of taps computes.
        strides: The input pixels between two such blocks.
    """

    layer_name: str
    node_name: str
    mode: Mode
    groups: tuple[Group, ...]
    table: np.ndarray
    output: Buffer
    block: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> tuple[int, int]:
        """The number of rows and columns of blocks."""
        return self.output.height // self.block[0], self.output.width // self.block[1]

    def iter_sources(self) -> Iterator[Source]:
        return (item for group in self.groups for part in group.passes for item in part.sources)

    def get_row_spans(self) -> dict[Buffer, range]:
        """Return the rows of each input that the first row of blocks reads, with padding."""
        rows: dict[Buffer, set[int]] = {}
        for source in self.iter_sources():
            rows.setdefault(source.buffer, set()).add(source.dy)
        return {buffer: range(min(items), max(items) + 1) for buffer, items in rows.items()}

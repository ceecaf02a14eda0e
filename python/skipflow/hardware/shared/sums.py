"""Expresses a layer's sums as passes of the matrix unit or of the vector unit."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skipflow.hardware.shared.config import UNIT_BYTES, EngineConfig
from skipflow.hardware.shared.instructions import GAIN_WORDS, TAP_COUNT, Mode
from skipflow.hardware.shared.operations import Buffer, Group, Pass, Source, View, count_units
from skipflow.ir.window import Window


class Sums(NamedTuple):
    """A computation without its quantizer. The true sums are the engine's plus `constants`."""

    mode: Mode
    groups: list[Group]  # with no requantizers, and unit offsets for one byte in each channel
    constants: np.ndarray  # for each channel of one pixel
    max_magnitude: int  # of the engine's sums
    size: tuple[int, ...]  # of the output
    block: tuple[int, ...]
    strides: tuple[int, ...]


class Term(NamedTuple):
    """One tap of the vector unit, for all channels."""

    view: View  # consecutive channels of one buffer, from the start of a unit
    dy: int
    dx: int
    gains: np.ndarray  # for each channel


def is_contiguous(view: View) -> bool:
    """Return whether `view` can be read by a `Term`."""
    buffer, positions, _ = view.channels[0]
    if buffer is None or positions[0] % UNIT_BYTES:
        return False
    pairs = enumerate(view.channels, positions[0])
    return all(item.buffer is buffer and item.positions[0] == index for index, item in pairs)


def build_vector_sums(
    config: EngineConfig,
    mode: Mode,
    terms: Sequence[Term],
    size: Sequence[int],
    strides: Sequence[int] = (1, 1),
    pad_value: int | None = None,
    merges_pixels: bool = True,
) -> Sums:
    """Return the sum or the maximum of `terms`, whose output has the height and width `size`.

    Where the channels do not fill whole words, neighbouring pixels are computed together.
    """
    pixel_units = count_units(len(terms[0].gains))
    firsts = [term.view.channels[0] for term in terms]
    buffers = [item.buffer for item in firsts if item.buffer]
    is_packed = strides[1] == 1 and all(buffer.pixel_units == pixel_units for buffer in buffers)
    word_pixels = config.word_units // math.gcd(pixel_units, config.word_units)
    pixel_count = math.gcd(word_pixels, size[1]) if is_packed and merges_pixels else 1
    gains = np.array([term.gains for term in terms], np.int64)
    products = gains * [[item.origin for item in term.view.channels] for term in terms]
    constants = products.sum(axis=0) if mode == Mode.SUM else products[-1]
    tiled = np.tile(_pad_axis(gains, 1, UNIT_BYTES), pixel_count)
    groups = []
    for offset, unit_count in _split_units(config, pixel_count * pixel_units):
        sources = [
            Source(
                buffer,
                term.dy,
                term.dx * buffer.pixel_units + first.positions[0] // UNIT_BYTES + offset,
                unit_count,
                0 if pad_value is None else pad_value - first.origin,
            )
            for term, first, buffer in zip(terms, firsts, buffers, strict=True)
        ]
        values = _pad_axis(tiled[:, UNIT_BYTES * offset :], 1, config.word_bytes)
        words = values[:, None, : config.word_bytes] >> 8 * np.arange(GAIN_WORDS)[:, None]
        if mode == Mode.MAX:  # only the last tap's gains are used
            passes = [Pass((*sources,), words[-1].astype(np.uint8))]
        else:
            spans = _split_evenly(len(terms), TAP_COUNT // 2)
            passes = [
                Pass((*sources[i:j],), np.vstack(words[i:j]).astype(np.uint8)) for i, j in spans
            ]
        groups.append(Group((*passes,), offset, unit_count, None))
    magnitude = 255 * int(np.abs(gains).sum(axis=0).max())
    steps = strides[0], strides[1] * pixel_count
    return Sums(mode, groups, constants, magnitude, (*size,), (1, pixel_count), steps)


def build_matrix_sums(
    config: EngineConfig,
    view: View,
    weights: np.ndarray,
    window: Window,
    pad_value: int,
    merges_pixels: bool = True,
) -> Sums:
    """Return a convolution of `view`, whose constant channels must not be padded.

    If the output channels fill at most half a word, neighbouring pixels are computed together.

    Args:
        config: The engine.
        view: The input.
        weights: [outputs, inputs of a convolution group, kernel height, kernel width].
        window: The window.
        pad_value: The value of padding, which is also skipped.
        merges_pixels: Whether neighbouring pixels may be computed together.
    """
    size, (height_axis, width_axis) = window.compute_output_size(*view.size), window.axes
    pixel_units = count_units(len(weights))
    word_pixels = 1 << max(0, (config.word_units // pixel_units).bit_length() - 1)
    is_mergeable = merges_pixels and width_axis.stride <= width_axis.extent
    pixel_count = math.gcd(word_pixels, size[1]) if is_mergeable else 1
    # The value that the engine treats as zero in each channel.
    skipped = np.array(
        [
            min(max(pad_value, origin), origin + 255 * bool(buffer))
            for buffer, _, origin in view.channels
        ]
    )
    group_count = len(view.channels) // weights.shape[1]
    inputs = (
        np.arange(len(view.channels))
        .reshape(group_count, -1)
        .repeat(len(weights) // group_count, 0)
    )
    constants = (weights.sum(axis=(2, 3), dtype=np.int64) * skipped[inputs]).sum(axis=1)
    groups = []
    for offset, unit_count in _split_units(config, pixel_count * pixel_units):
        outputs = slice(UNIT_BYTES * offset, UNIT_BYTES * offset + config.word_bytes)
        rows = _iter_rows(config, view, weights[outputs], inputs[outputs], window, pixel_count)
        taps = [
            (
                Source(
                    buffer,
                    dy,
                    unit,
                    len(block) // UNIT_BYTES,
                    int(skipped[index]) - view.channels[index].origin,
                ),
                block,
            )
            for index, buffer, dy, unit, block in rows
        ]
        groups.append(Group(_build_passes(config, taps), offset, unit_count, None))
    magnitude = 255 * int(np.abs(weights, dtype=np.int64).sum(axis=(1, 2, 3)).max())
    strides = height_axis.stride, width_axis.stride * pixel_count
    return Sums(Mode.MATRIX, groups, constants, magnitude, size, (1, pixel_count), strides)


def _iter_rows(
    config: EngineConfig,
    view: View,
    weights: np.ndarray,
    inputs: np.ndarray,
    window: Window,
    pixel_count: int,
) -> Iterator[tuple[int, Buffer, int, int, np.ndarray]]:
    """Yield each tap of the outputs `weights`, which read the channels `inputs` of `view`.

    Yields:
        The index of a channel in the tap's buffer, that buffer, the tap's row and unit offset, and
        its weights as [element, output].
    """
    (height_axis, width_axis), pixel_bytes = window.axes, UNIT_BYTES * count_units(len(weights))
    dense = np.zeros((len(view.channels), len(weights), *weights.shape[2:]), np.int64)
    dense[inputs, np.arange(len(weights))[:, None]] = weights
    by_buffer: dict[tuple[Buffer, int], list[int]] = {}  # a tap has one skip value, so one origin
    for index, channel in enumerate(view.channels):
        if channel.buffer:
            by_buffer.setdefault((channel.buffer, channel.origin), []).append(index)
    is_read, has_taps = np.isin(np.arange(len(view.channels)), inputs), False
    for (buffer, origin), indices in by_buffer.items():
        positions = np.array([view.channels[index].positions[0] for index in indices])
        placed = np.zeros((UNIT_BYTES * buffer.pixel_units, *dense.shape[1:]), np.int64)
        if len(set(positions)) == len(positions):
            placed[positions] = dense[indices]
        else:  # the view repeats a channel
            np.add.at(placed, positions, dense[indices])
        width = width_axis.extent + (pixel_count - 1) * width_axis.stride
        matrix = np.zeros(
            (height_axis.kernel_size, width, len(placed), config.word_bytes), np.int64
        )
        is_used = np.zeros((width, buffer.pixel_units), bool)
        for pixel in range(pixel_count):
            columns = pixel * width_axis.stride + np.arange(
                0, width_axis.extent, width_axis.dilation
            )
            outputs = slice(pixel * pixel_bytes, pixel * pixel_bytes + len(weights))
            matrix[:, columns, :, outputs] = placed.transpose(2, 3, 0, 1)
            is_used[np.ix_(columns, positions[is_read[indices]] // UNIT_BYTES)] = True
        if not has_taps and (buffer, origin) == [*by_buffer][-1] and not is_used.any():
            is_used[0, 0] = True  # the outputs are constant, but a run needs a tap
        edges = np.flatnonzero(np.diff(is_used.ravel(), prepend=False, append=False)).tolist()
        for row, row_matrix in enumerate(matrix.reshape(len(matrix), -1, config.word_bytes)):
            dy = row * height_axis.dilation - height_axis.pad_begin
            for begin, end in zip(edges[::2], edges[1::2], strict=True):
                for start, stop in _split_evenly(end - begin, config.word_units):
                    block = row_matrix[UNIT_BYTES * (begin + start) : UNIT_BYTES * (begin + stop)]
                    unit_offset = begin + start - width_axis.pad_begin * buffer.pixel_units
                    has_taps = True
                    yield indices[0], buffer, dy, unit_offset, block


def _build_passes(
    config: EngineConfig, taps: Sequence[tuple[Source, np.ndarray]]
) -> tuple[Pass, ...]:
    """Divide `taps` into passes that fill at most half the weight memory, for each weight byte."""
    sources, blocks = zip(*taps, strict=True)
    starts = np.cumsum([0, *map(len, blocks)])
    remainder, planes = np.vstack(blocks), list[np.ndarray]()
    while not planes or remainder.any():  # signed digits of base 256
        planes.append(remainder.astype(np.int8))
        remainder = (remainder - planes[-1]) >> 8
    for max_taps in range(min(len(taps), TAP_COUNT // 2), 0, -1):
        spans = _split_evenly(len(taps), max_taps)
        if all(starts[stop] - starts[start] <= config.weight_rows // 2 for start, stop in spans):
            break
    return tuple(
        Pass(
            sources[start:stop],
            plane[starts[start] : starts[stop]].view(np.uint8),
            index > 0 == start,
        )
        for index, plane in enumerate(reversed(planes))
        for start, stop in spans
    )


def _split_units(config: EngineConfig, unit_count: int) -> list[tuple[int, int]]:
    """Return the offset and the size of each word of `unit_count` units."""
    offsets = range(0, unit_count, config.word_units)
    return [(offset, min(config.word_units, unit_count - offset)) for offset in offsets]


def _split_evenly(count: int, max_size: int) -> list[tuple[int, int]]:
    """Return the start and stop of the fewest nearly equal parts of at most `max_size` items."""
    part_count = -(-count // max_size)
    bounds = [index * count // part_count for index in range(part_count + 1)]
    return [*pairwise(bounds)]


def _pad_axis(array: np.ndarray, axis: int, multiple: int) -> np.ndarray:
    padding = [(0, -size % multiple * (index == axis)) for index, size in enumerate(array.shape)]
    return np.pad(array, padding)

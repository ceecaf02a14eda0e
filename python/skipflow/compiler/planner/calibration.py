"""Runs calibration frames through the golden model, to collect each layer's input statistics."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skipflow.compiler.planner.skip_values import SkipValues, choose_skip_values
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.network import Frame, Network
from skipflow.hardware.skipping import count_nonzeros
from skipflow.hardware.stages import get_scanned_rows
from skipflow.ir.integers import Shape
from skipflow.util.errors import SkipflowError

_BAND_LIMITS = 64, 400  # over all frames; the maximum bounds the planner's run time
_MAX_SAMPLED_ELEMENTS = 2_000_000  # of a layer's input, in the sampled rows of all bands
_MIN_ROWS = 32  # of a cropped frame
_SAMPLE_PIXELS = 100_000  # over all layers, in the frames on which whole plans are timed


@dataclass(frozen=True)
class LayerStatistics:
    """One layer's work in each band of rows of the calibration frames. All layers share bands."""

    skip_values: SkipValues
    scan_steps: list[float] = field(default_factory=list)  # the steps of its first stage
    frame_fractions: list[float] = field(default_factory=list)
    output_pixels: list[float] = field(default_factory=list)
    #: For a convolution, `count_nonzeros` of one sampled output row, and the rows in the band. The
    #: counts are for each channel, or for each group in the "column" mode.
    nonzero_counts: list[np.ndarray] = field(default_factory=list)
    row_counts: list[float] = field(default_factory=list)


class Calibration(NamedTuple):
    layers: list[LayerStatistics]
    frame_indices: np.ndarray  # of each band, in ascending order
    frame_scale: float  # the size of the largest frame, relative to the sum of all bands


def calibrate_layers(network: Network, frames: Sequence[Frame]) -> Calibration:
    """Return the statistics of each layer of `network` on `frames`."""
    statistics = [*map(LayerStatistics, choose_skip_values(network, frames))]
    frames, rng = fill_missing_banks(network, frames), np.random.default_rng(0)
    shapes = network.infer_shapes([values.shape for values in frames[0].tensors]).values()
    row_elements = max(channels * width for channels, _, width in shapes)
    band_count = int(np.clip(_MAX_SAMPLED_ELEMENTS // row_elements, *_BAND_LIMITS))
    frames = [frames[index] for index in rng.permutation(len(frames))[:band_count]]
    frame_indices = []
    for index, frame in enumerate(frames):
        bands = max(1, min(band_count // len(frames), frame.tensors[0].shape[1]))
        frame_indices += [index] * bands
        positions = (np.arange(bands) + rng.random()) / bands
        for stats, (layer, source, result) in zip(statistics, network.trace(frame), strict=True):
            step_count = max(result[0].size, source[0].size)
            if window := layer.window:
                padded_width = (
                    window.width_axis.pad_begin + source.shape[2] + window.width_axis.pad_end
                )
                step_count = (
                    len(get_scanned_rows(window.height_axis, source.shape[1])) * padded_width
                )
            stats.scan_steps.extend([step_count / bands] * bands)
            stats.frame_fractions.extend([1 / bands] * bands)
            stats.output_pixels.extend([result[0].size / bands] * bands)
            if isinstance(layer, ConvLayer):
                channels = layer.op.weights.shape[1] if layer.skip == "column" else 1
                counts = count_nonzeros(layer, source, stats.skip_values[frame.bank], channels)
                stats.nonzero_counts.extend(counts[(positions * len(counts)).astype(int)])
                stats.row_counts.extend([len(counts) / bands] * bands)
    return Calibration(statistics, np.array(frame_indices), compute_frame_scale(network, frames))


def compute_frame_scale(network: Network, frames: Sequence[Frame]) -> float:
    """Return the size of the largest frame of `network`, relative to the sum of `frames`."""
    return math.prod(network.inputs[0].shape) / sum(frame.tensors[0].size for frame in frames)


def fill_missing_banks(network: Network, frames: Sequence[Frame]) -> list[Frame]:
    """Return `frames`, plus a frame of half-zero random values for each bank that has none."""
    rng, frames = np.random.default_rng(0), list(frames)
    shapes = _crop_shapes(network, [tensor.shape for tensor in network.inputs])
    for bank in sorted({*range(network.layers[0].bank_count)} - {frame.bank for frame in frames}):
        frames.append(generate_noise_frame(network, shapes, bank, rng))
    return frames


def generate_noise_frame(
    network: Network, shapes: Sequence[Shape], bank: int = 0, seed: np.random.Generator | int = 0
) -> Frame:
    """Return inputs of `shapes` in which half the values are zero, and the others are random."""
    rng, values = np.random.default_rng(seed), []
    for tensor, shape in zip(network.inputs, shapes, strict=True):
        noise = rng.integers(tensor.value_range.low, tensor.value_range.high + 1, shape)
        sparse = np.where(rng.random(shape) < 0.5, network.get_empty_value(tensor), noise)
        values.append(sparse.astype(tensor.value_range.dtype))
    return Frame((*values,), bank)


def sample_frames(
    network: Network, frames: Sequence[Frame], effort: int = 1, min_rows: int = _MIN_ROWS
) -> list[Frame]:
    """Return a random sample of `frames` that is quick to simulate, or the middle rows of one.

    Args:
        network: The network that the frames are inputs of.
        frames: The frames to sample from.
        effort: The multiplier of the default pixel budget.
        min_rows: The fewest rows to keep of a cropped frame.
    """
    frame_pixels = _count_pixels(network, [values.shape for values in frames[0].tensors])
    count = max(1, effort * _SAMPLE_PIXELS // frame_pixels)
    sample = []
    for index in np.sort(np.random.default_rng(0).permutation(len(frames))[:count]):
        tensors, bank = frames[index]
        shapes = _crop_shapes(network, [values.shape for values in tensors], min_rows)
        sample.append(Frame(tuple(map(_crop_rows, tensors, shapes, strict=True)), bank))
    return sample


def _crop_rows(values: np.ndarray, shape: Shape) -> np.ndarray:
    return values[:, (values.shape[1] - shape[1]) // 2 :][:, : shape[1]]


def _count_pixels(network: Network, shapes: Sequence[Shape]) -> int:
    return sum(height * width for _, height, width in network.infer_shapes(shapes).values())


def _crop_shapes(network: Network, shapes: list[Shape], min_rows: int = _MIN_ROWS) -> list[Shape]:
    """Return `shapes` with fewer rows, if they exceed the pixel budget and `network` allows it."""
    height = shapes[0][1]
    budget_rows = height * _SAMPLE_PIXELS // _count_pixels(network, shapes)
    rows = max(min_rows, 2 ** budget_rows.bit_length())
    for kept in range(rows, height, rows):
        shorter: list[Shape] = [(dims[0], dims[1] * kept // height, dims[2]) for dims in shapes]
        with suppress(SkipflowError):
            network.infer_shapes(shorter)
            return shorter
    return shapes

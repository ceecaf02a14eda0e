"""Profiles an accelerator with the cycle model, for the report."""

import math
from collections.abc import Sequence

import numpy as np

from skipflow.compiler.planner.calibration import sample_frames
from skipflow.compiler.planner.timing import estimate_timing
from skipflow.design.profile import LayerProfile, Profile
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.conv_layer import ConvLayer
from skipflow.hardware.network import Frame
from skipflow.hardware.ops import compute_workloads, get_descriptor

_HEAT_MAP_SIZE = 64
_MAX_FILL_FRACTION = 0.75  # of a cropped frame's steady-state cycles


def profile_accelerator(
    accelerator: Accelerator, frames: Sequence[Frame], interval: float = 0
) -> Profile:
    """Return the cycles, densities and utilizations of `accelerator` on `frames`.

    `interval` is the planner's figure, if there is one. A requested frame rate was checked with it.
    """
    network = accelerator.network
    sample, first, steady = _time_sample(accelerator, frames)
    # The pipeline fills once, so only the steady state scales with the number of values.
    sample_size = _count_elements(sample) / len(sample)
    totals = first + (_count_elements(frames) / sample_size - 1) * steady
    cycles, usages = float(totals[0]), totals[1:].reshape(-1, 3)
    interval = interval or float(steady[0] * math.prod(network.inputs[0].shape) / sample_size)
    latency = float(first[0] - steady[0]) + interval
    counts = np.zeros((len(network.layers), 2))
    for frame in sample:
        for row, (layer, source, _) in zip(counts, network.trace(frame), strict=True):
            row += get_descriptor(layer.get_bank_ops(frame.bank)[0]).count_operands(source)
    densities, fractions = counts[:, 1] / counts[:, 0], (usages / cycles).tolist()
    layers = [LayerProfile(value, *row) for value, row in zip(densities, fractions, strict=True)]
    macs = counts[[layer in network.conv_layers for layer in network.layers], 1].sum()
    macs *= _count_elements(frames) / _count_elements(sample) / len(frames)
    heat = _compute_heat_map(accelerator, frames[0])
    return Profile(len(sample), cycles / len(frames), macs, (*layers,), heat, interval, latency)


def _count_elements(frames: Sequence[Frame]) -> int:
    return sum(frame.tensors[0].size for frame in frames)


def _time_sample(
    accelerator: Accelerator, frames: Sequence[Frame]
) -> tuple[Sequence[Frame], np.ndarray, np.ndarray]:
    """Return a sample of `frames`, its first frame's timing, and what each further frame adds.

    A timing is the cycle count, followed by each layer's Usage. A cropped frame must have enough
    rows to fill the pipeline, or it understates the fill time.
    """

    def measure_cycles(sample: Sequence[Frame]) -> np.ndarray:
        timing = estimate_timing(accelerator, sample)
        pairs = zip(accelerator.network.layers, timing.layers, strict=True)
        usages = [stages[get_descriptor(layer.op).reported_stage] for layer, stages in pairs]
        return np.append(timing.cycles, usages)

    sample = sample_frames(accelerator.network, frames, effort=3)
    while True:
        first = measure_cycles(sample[:1])
        steady = (measure_cycles([*sample, sample[0]]) - first) / len(sample)
        row_count = sample[0].tensors[0].shape[1]
        taller = sample_frames(accelerator.network, frames, effort=3, min_rows=2 * row_count)
        is_filled = first[0] - steady[0] < _MAX_FILL_FRACTION * steady[0]
        if is_filled or _count_elements(taller) <= _count_elements(sample):
            return sample, first, steady
        sample = taller


def _compute_heat_map(accelerator: Accelerator, frame: Frame) -> np.ndarray:
    """Return the slowest MAC array's cycles for each input pixel, at a reduced resolution."""
    _, height, width = frame.tensors[0].shape
    scale = max(1, (height * width) ** 0.5 / _HEAT_MAP_SIZE)
    heat = np.ones([max(1, round(size / scale)) for size in (height, width)], np.float32)
    traced = accelerator.network.trace(frame)
    for plan, (layer, source, result) in zip(accelerator.plans, traced, strict=True):
        if isinstance(layer, ConvLayer):
            _, mac_array, _ = compute_workloads(layer, plan, source, result, frame.bank)
            cycles = np.asarray(mac_array.cycles, np.float32)
            resized = _average_bands(_average_bands(cycles, heat.shape[0]).T, heat.shape[1]).T
            heat = np.maximum(heat, resized * np.float32(cycles.size / (height * width)))
    return heat


def _average_bands(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the mean row of each of `count` equal bands of `rows`."""
    starts = np.arange(count) * len(rows) // count
    sizes = np.maximum(1, np.diff(starts, append=len(rows)), dtype=np.float32)
    return np.add.reduceat(rows, starts) / sizes[:, None]

"""Profiles a network on the shared engine, with its golden model and its cycle model."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from skipflow.design.profile import LayerProfile, Profile
from skipflow.hardware.network import Frame
from skipflow.hardware.ops import get_descriptor
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.hardware.shared.instructions import Run
from skipflow.hardware.shared.interpreter import interpret_program
from skipflow.hardware.shared.timing import estimate_instruction_times

_MAX_SAMPLE_COUNT, _MAX_SAMPLE_CYCLES = 32, 2_000_000


def estimate_layer_cycles(
    accelerator: SharedAccelerator, frame: Frame
) -> tuple[Counter[str], Counter[str]]:
    """Return the cycles of each layer, and those in which it computes, by its output's name.

    An activation that is fused with an earlier layer has no cycles of its own.
    """
    program = accelerator.get_frame_program(frame)
    work = interpret_program(program, accelerator.encode_frame(frame))
    times, costs = [0.0, *estimate_instruction_times(program, work)], iter(work)
    stops = [*(start for start, _ in program.layer_starts[1:]), len(program.instructions)]
    elapsed, busy = Counter[str](), Counter[str]()
    for (start, name), stop in zip(program.layer_starts, stops, strict=False):
        runs = (item for item in program.instructions[start:stop] if isinstance(item, Run))
        busy[name] += round(sum(next(costs) for _ in runs))
        elapsed[name] += round(times[stop]) - round(times[start])
    return elapsed, busy


def profile_engine(accelerator: SharedAccelerator, frames: Sequence[Frame]) -> Profile:
    """Return the mean cycles and densities of a random sample of `frames`. It has no heat map.

    A layer is starved while it waits for DDR or for the pipeline, and is never blocked.
    """
    network, sample = accelerator.network, list[Frame]()
    elapsed, busy, counts = Counter[str](), Counter[str](), np.zeros((len(network.layers), 2))
    for index in np.random.default_rng(0).permutation(len(frames))[:_MAX_SAMPLE_COUNT]:
        sample.append(frame := frames[index])
        for total, cycles in zip(
            (elapsed, busy), estimate_layer_cycles(accelerator, frame), strict=True
        ):
            total.update(cycles)
        for row, (layer, source, _) in zip(counts, network.trace(frame), strict=True):
            row += get_descriptor(layer.get_bank_ops(frame.bank)[0]).count_operands(source)
        if elapsed.total() > _MAX_SAMPLE_CYCLES:
            break
    total_cycles, layers = max(1, elapsed.total()), []
    for layer, (operand_count, nonzero_count) in zip(network.layers, counts.tolist(), strict=True):
        name = layer.output_name
        fractions = busy[name] / total_cycles, max(0, elapsed[name] - busy[name]) / total_cycles
        layers.append(LayerProfile(nonzero_count / operand_count, *fractions, 0.0))
    macs = counts[[layer in network.conv_layers for layer in network.layers], 1].sum() / len(sample)
    element_count = sum(frame.tensors[0].size for frame in sample)
    interval = total_cycles * math.prod(network.inputs[0].shape) / element_count
    no_heat = np.zeros((0, 0), np.float32)
    return Profile(
        len(sample), total_cycles / len(sample), macs, (*layers,), no_heat, interval, interval
    )

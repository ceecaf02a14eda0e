"""Computes FIFO depths with which no frame can deadlock an accelerator.

The order in which a layer consumes and produces pixels never depends on their values. So if one
order of events completes a frame, the hardware completes it in any order. This module constructs
such an order, in which pixel (r, c) of a tensor is produced at a time that is linear in r, and
within a row linear in c. Where two branches join, the earlier branch's FIFO must hold all that it
produces before the later branch catches up.

The argument holds for any beat formats. A FIFO holds all beats of its pixels, no beat mixes two
pixels, and each input of a join has a FIFO. So the beats of one pixel pass through every kernel
and width converter up to the next FIFOs without waiting for another pixel.
"""

import math
from collections.abc import Sequence

from skipflow.hardware.layer import Layer
from skipflow.hardware.network import Network
from skipflow.hardware.ops import get_descriptor
from skipflow.hardware.stages import Schedule

_PIPELINE_PIXELS = 12  # pixels inside a layer; a FIFO that bypasses it holds them too, for speed


def compute_fifo_depths(network: Network, min_depths: Sequence[int]) -> list[tuple[int, ...]]:
    """Return the FIFO depth in pixels at each input of each layer; 0 means no FIFO.

    Args:
        network: The layers.
        min_depths: For each layer, the depth to use for throughput if it reads its input in bursts.
    """
    schedules = {tensor.name: Schedule.from_shape(tensor.shape) for tensor in network.inputs}
    depths = []
    for layer, min_depth in zip(network.layers, min_depths, strict=True):
        inputs = [schedules[tensor.name] for tensor in layer.inputs]
        descriptor, source = get_descriptor(layer.op), layer.first_input
        if len(inputs) > 1:
            schedule, pixel_counts = _schedule_join(layer, inputs)
        else:
            reads_port = source in network.inputs and network.consumer_counts[source.name] == 1
            pixel_counts = [min_depth if descriptor.is_bursty else 1]
            if reads_port or not (descriptor.is_bursty or layer.window):
                pixel_counts = [0]
            delay = pixel_counts[0] + _PIPELINE_PIXELS * bool(layer.window)
            schedule = inputs[0].shift_starts(0, delay)
        schedules[layer.output_name] = descriptor.transform_schedule(layer, schedule)
        depths.append(tuple(pixel_counts))
    return depths


def _schedule_join(layer: Layer, inputs: list[Schedule]) -> tuple[Schedule, list[int]]:
    """Return when a join consumes its inputs, and how many pixels of each must wait until then."""
    _, height, width = layer.first_input.shape
    frame_pixels = height * width
    phase = max(branch.phase for branch in inputs)
    last = [branch for branch in inputs if branch.phase == phase]
    if last[0].periods == last[-1].periods:
        starts = map(max, last[0].starts, last[-1].starts, strict=True)
        joined = last[0]._replace(starts=tuple(starts))
    else:
        joined = Schedule.from_shape(layer.first_input.shape, phase + 1)
    pixel_counts = []
    for branch in inputs:
        lags = zip(joined.starts, branch.starts, joined.periods, strict=True)
        rows, columns = (math.ceil((end - start) / period) for end, start, period in lags)
        waiting = rows * width + columns + 2 if branch.phase == joined.phase else frame_pixels
        pixel_counts.append(min(waiting, frame_pixels))
    return joined, pixel_counts

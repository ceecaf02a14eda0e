"""The cycle model: simulates every pixel of real frames through the pipeline stages and FIFOs.

It answers "how many cycles does this whole plan need?", including stalls and the pipeline's fill
time. `options.py` answers a cheaper question for the search: the cycles of one layer alone. The
result is an estimate; the `rtl` backend measures the true count.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from skipflow.compiler.planner.stage_process import StageProcess, Usage, run_processes
from skipflow.hardware import latencies
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.link import build_links
from skipflow.hardware.network import Frame
from skipflow.hardware.ops import build_shape_transform, compute_workloads, get_descriptor
from skipflow.hardware.stages import PipelineStage, StageWorkload


class Timing(NamedTuple):
    cycles: int  # from the first input beat to the last output beat
    layers: list[list[Usage]]  # for each stage of each layer


def estimate_frame_interval(accelerator: Accelerator, frames: Sequence[Frame]) -> float:
    """Return the mean cycles that each of `frames` adds to a stream of frames."""
    warm_up = frames[-1:]
    total = estimate_timing(accelerator, [*warm_up, *frames]).cycles
    return (total - estimate_timing(accelerator, warm_up).cycles) / len(frames)


def estimate_timing(accelerator: Accelerator, frames: Sequence[Frame]) -> Timing:
    """Return the timing of `frames` sent back to back, with sources and sinks that never stall.

    Raises:
        RuntimeError: The FIFOs are too shallow, and deadlock.
    """
    network = accelerator.network
    producers = {tensor.name: StageProcess(PipelineStage(-1)) for tensor in network.inputs}
    sources, pipelines, header_times = [*producers.values()], [], dict.fromkeys(producers, 0)
    (layer_links, port_links), read_intervals = build_links(accelerator), []
    for (layer, plan), links in zip(accelerator.planned_layers, layer_links, strict=True):
        pipeline = [*map(StageProcess, get_descriptor(layer.op).build_stages(layer, plan))]
        header_time = header_times[layer.first_input.name]
        pipeline[0].start_time = header_time if layer.window else 0
        header_times[layer.output_name] = header_time + build_shape_transform(layer).latency
        timings = [link.compute_timing() for link in links]
        timings = get_descriptor(layer.op).adjust_link_timings(layer, plan.folding, timings)
        for tensor, timing in zip(layer.inputs, timings, strict=True):
            producers[tensor.name].connect(pipeline[0], timing)
        read_intervals.append(max(timing.read_interval for timing in timings))
        for producer, consumer in pairwise(pipeline):
            producer.connect(consumer)
        producers[layer.output_name] = pipeline[-1]
        pipelines.append(pipeline)
    for frame in frames:
        for process, values in zip(sources, frame.tensors, strict=True):
            process.workloads.append(StageWorkload(1, False, np.ones(values.shape[1:], bool)))
        traced = zip(
            pipelines, accelerator.plans, read_intervals, network.trace(frame), strict=True
        )
        for pipeline, plan, read_interval, (layer, source, result) in traced:
            workloads = compute_workloads(layer, plan, source, result, frame.bank)
            if read_interval > 1:
                cycles, consumes, _ = workloads[0]
                cycles = np.maximum(cycles, np.multiply(read_interval, consumes))
                workloads[0] = workloads[0]._replace(cycles=cycles)
            for process, workload in zip(pipeline, workloads, strict=True):
                process.workloads.append(workload)
    run_processes(chain(sources, *pipelines))
    # The first input handshake is at time 0 if it enters a link, or else when its layer accepts it.
    start = min(
        0 if link.kernels else pipeline[0].first_input_time
        for pipeline, links in zip(pipelines, layer_links, strict=True)
        for link in links
        if link.is_from_port
    )
    finish = max(
        producers[link.tensor.name].end_time
        + link.compute_timing().last_delay
        + link.target.beats
        - 1
        for link in port_links
    )
    usages = [[process.usage for process in pipeline] for pipeline in pipelines]
    return Timing(finish - start + latencies.REGISTER_SLICE, usages)

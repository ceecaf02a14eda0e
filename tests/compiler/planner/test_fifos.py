"""Tests the FIFO depths at joins beat by beat, with kernels that have no buffers of their own."""

from collections import defaultdict, deque

import numpy as np

from skipflow.compiler.planner import fifos
from skipflow.hardware.link import build_links
from skipflow.hardware.ops import compute_workloads
from skipflow.hardware.stages import compute_scan_workload
from skipflow.ir.channels import Concat
from tests.random_graphs import RandomGraph
from tests.random_plans import draw_design, generate_zero_frames

READ, WRITE = -1, 1


class Queue:
    """The beat count of a stream. A process is a list of (queue, READ or WRITE) transfers."""

    def __init__(self, capacity):
        self.capacity, self.usage, self.waiting = max(1, capacity), 0, []


def has_deadlock(processes):
    ready, pending_count = deque(map(deque, processes)), len(processes)
    while ready:
        transfers = ready.popleft()
        while transfers:
            queue, change = transfers[0]
            if not 0 <= queue.usage + change <= queue.capacity:
                queue.waiting.append(transfers)
                break
            transfers.popleft()
            queue.usage += change
            if queue.waiting:
                ready.append(queue.waiting.pop())
        pending_count -= not transfers
    return pending_count > 0


def list_step_transfers(layer, folding, reads, writes):
    """Return the transfers of one step, from those of each input and those of each output beat."""
    if isinstance(layer.op, Concat) and folding.input_channels:
        reads = [reads[0] + reads[1]]
    transfers = []
    for beat in range(max(map(len, [*reads, writes]))):
        transfers += [beats[beat] for beats in reads if beat < len(beats)]
        transfers += writes[beat] if beat < len(writes) else []
    return transfers


def build_processes(accelerator, frames, divisor):
    """Return the processes of the ports, links and layers, with FIFO depths over `divisor`."""
    network, (layer_links, _) = accelerator.network, build_links(accelerator)
    shapes = [network.infer_shapes([x.shape for x in frame.tensors]) for frame in frames]
    processes, forks, inputs = [], defaultdict(list), defaultdict(list)

    def count_pixels(tensor):
        return sum(np.prod(shape[tensor.name][1:]) for shape in shapes)

    for layer, links in zip(network.layers, layer_links, strict=True):
        for link in links:
            beats = link.fifo.pixel_beats * (link.fifo_depth // divisor) if link.fifo else 0
            assert not link.fifo or link.fifo.depth >= beats
            source, target = (
                Queue(beats * link.is_fifo_first),
                Queue(beats * (not link.is_fifo_first)),
            )
            transfers = []
            for fill_count, drain_count in link.list_groups():
                transfers += [(source, READ)] * fill_count + [(target, WRITE)] * drain_count
            transfers += [(source, READ)] * (link.source.beats - transfers.count((source, READ)))
            processes.append(transfers * count_pixels(link.tensor))
            forks[link.tensor].append((source, WRITE))
            inputs[layer].append([(target, READ)] * link.target.beats)
    processes += [forks[tensor] * count_pixels(tensor) for tensor in network.inputs]
    for layer, plan in accelerator.planned_layers:
        writes, transfers = [forks[layer.output]] * plan.folding.count_output_beats(layer), []
        steps = [
            [list_step_transfers(layer, plan.folding, reads, items) for items in ([], writes)]
            for reads in ([[], []], inputs[layer])
        ]
        for shape in shapes:
            source, result = (np.zeros(shape[x.name]) for x in (layer.first_input, layer.output))
            if layer.op.window:
                workload = compute_scan_workload(layer.window, source.shape, False)
            else:
                (workload,) = compute_workloads(layer, plan, source, result, 0)
            _, consumes, produces = (x.ravel().tolist() for x in np.broadcast_arrays(*workload))
            for is_consuming, is_producing in zip(consumes, produces, strict=True):
                transfers += steps[is_consuming][is_producing]
        processes.append(transfers)
    return processes


def test_fifo_depths_prevent_deadlock_and_half_depths_often_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr(fifos, "_PIPELINE_PIXELS", 0)
    deadlock_count = 0
    for seed in range(60):
        rng, graph = np.random.default_rng(seed), RandomGraph(seed, max_size=(32, 32))
        design = draw_design(graph.write(tmp_path / "m.onnx"), rng)
        for accelerator in design.accelerators:
            smaller_count = 0 if design.bank_graphs[0].fixed_size_node else 2
            frames = list(generate_zero_frames(accelerator.network, rng, smaller_count))
            assert not has_deadlock(build_processes(accelerator, frames, 1)), f"seed {seed}"
            deadlock_count += has_deadlock(build_processes(accelerator, frames[:1], 2))
    assert deadlock_count >= 8

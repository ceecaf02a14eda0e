"""Starts a frame and returns before it is complete, so that a board overlaps it with host work."""

from collections.abc import Callable, Sequence

import numpy as np

from skipflow.design.design import Design
from skipflow.design.execution import ExecutionContext
from skipflow.design.inputs import validate_frames
from skipflow.hardware.network import Frame
from skipflow.runtime.backends import find_backend, pynq_driver

#: Waits for a frame, and returns its output tensors and its cycle count (None without a clock).
PendingOutputs = Callable[[], tuple[Sequence[np.ndarray], int | None]]


def start_segment(design: Design, index: int, frame: Frame, backend: str) -> PendingOutputs:
    """Start the integer `frame` on segment `index`. Only a board returns before it is complete."""
    accelerator, in_bitstream = design.accelerators[index], design.segments[index].in_bitstream
    if backend == "pynq" and in_bitstream:
        return pynq_driver.start_pynq(accelerator, frame)
    (outputs,), cycles = find_backend(backend, in_bitstream)(accelerator, [frame])
    return lambda: (outputs, cycles)


def start_design(design: Design, inputs: np.ndarray, backend: str) -> PendingOutputs:
    """Run a batch of one frame until the last segment in the bitstream has started.

    Returns:
        The function that runs the rest. Its outputs have no batch axis.
    """
    graph, segments = design.bank_graphs[0], design.segments
    (tensors,) = validate_frames(graph, inputs, "the input")
    context, cycle_counts = ExecutionContext(graph, tensors, 0), []

    def start(index: int) -> Callable[[], None]:
        network, segment = design.accelerators[index].network, segments[index]
        frame = context.compute_accelerator_input(network, segment.start)
        wait_for_outputs = start_segment(design, index, frame, backend)

        def store_outputs() -> None:
            outputs, cycles = wait_for_outputs()
            context.store_accelerator_outputs(network, outputs, segment.stop)
            cycle_counts.append(cycles or 0)

        return store_outputs

    last = max((index for index, item in enumerate(segments) if item.in_bitstream), default=0)
    for index in range(last):
        start(index)()
    store_last_outputs = start(last)

    def finish() -> tuple[list[np.ndarray], int | None]:
        store_last_outputs()
        for index in range(last + 1, len(segments)):
            start(index)()
        return [tensor[0] for tensor in context.compute_outputs()], sum(cycle_counts) or None

    return finish

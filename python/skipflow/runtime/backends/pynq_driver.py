"""The board as a backend."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.codegen.verilog import round_up_to_bytes
from skipflow.hardware.network import Frame
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.runtime.backends.pynq_board import Transfer, start_transfer
from skipflow.runtime.backends.pynq_engine import start_engine
from skipflow.util.prefetch import prefetch_next


def run_pynq(
    accelerator: Accelerator, frames: Sequence[Frame]
) -> tuple[Sequence[Sequence[np.ndarray]], int]:
    """Run frames on the FPGA. While one is in the hardware, decode and encode its neighbours.

    Args:
        accelerator: An accelerator in the bitstream that `start_transfer` loads.
        frames: The integer input frames.

    Returns:
        Each frame's output tensors, and the total cycle count.

    Raises:
        SetupError: The bitstream cannot be loaded, or lacks `accelerator`.
        SkipflowError: A DMA buffer cannot be allocated, or the hardware stalls.
    """
    started = prefetch_next(start_pynq(accelerator, frame) for frame in frames)
    results = [wait_for_outputs() for wait_for_outputs in started]
    return [outputs for outputs, _ in results], sum(cycles for _, cycles in results)


def start_pynq(
    accelerator: Accelerator, frame: Frame
) -> Callable[[], tuple[Sequence[np.ndarray], int]]:
    """Start one frame, and return the function that waits for its outputs and its cycle count."""
    if isinstance(accelerator, SharedAccelerator):
        return start_engine(accelerator, frame)
    transfer = start_transfer(_describe_transfer(accelerator, frame))

    def wait_for_outputs() -> tuple[Sequence[np.ndarray], int]:
        (stream,), (size,) = accelerator.output_streams, accelerator.compute_output_sizes(frame)
        with transfer.wait_for_output() as (beats, cycles):
            return [stream.decode(beats[:, : round_up_to_bytes(stream.bits) // 8], size)], cycles

    return wait_for_outputs


def _describe_transfer(accelerator: Accelerator, frame: Frame) -> Transfer:
    (tensor,), (size,) = frame.tensors, accelerator.compute_output_sizes(frame)
    pixels = accelerator.input_streams[0].encode(tensor)
    return Transfer(
        accelerator.identity,
        (int(frame.bank), tensor.shape[1], tensor.shape[2]),
        (len(pixels), pixels.shape[1]),
        partial(np.copyto, src=pixels),
        accelerator.output_streams[0].count_beats(size),
    )

"""Runs tile packets on the golden model, the RTL or a board. All produce the same beats."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from skipflow.apps.deblur.edge_engine import run_edge_engine
from skipflow.apps.deblur.fixed_point.model import restore_tile
from skipflow.apps.deblur.realtime.accelerator import RealtimeAccelerator
from skipflow.apps.deblur.realtime.packets import (
    BEAT_BYTES,
    PACKET_BANK,
    Packet,
    count_beats,
    view_outputs,
    write_inputs,
)
from skipflow.hardware.bits import pack_rows
from skipflow.hardware.codegen.rtl_top import TOP_MODULE
from skipflow.hardware.network import Frame
from skipflow.runtime.backends.cpu import run_cpu
from skipflow.runtime.backends.pynq_board import Transfer, start_transfer
from skipflow.util.errors import SkipflowError
from skipflow.util.host_time import pause_host_clock

#: Waits for the output beats and the cycle count. The beats are valid only within the context.
PendingOutput = Callable[[], AbstractContextManager[tuple[np.ndarray, int | None]]]

_MAX_IDLE_CYCLES = 100_000_000  # more than a tile takes, even if the network skips nothing
_BACKENDS = ("cpu", "rtl", "pynq")


def check_backend(backend: str) -> None:
    """Raise `SkipflowError` unless the real-time deblurrer runs on `backend`."""
    if backend not in _BACKENDS:
        choices = ", ".join(_BACKENDS)
        raise SkipflowError(f"backend is {backend!r}; a real-time model runs on {choices}")


def start_packets(
    accelerator: RealtimeAccelerator, packets: Sequence[Packet], backend: str
) -> PendingOutput:
    """Send packets as one transfer. Only on a board does this return before they are processed.

    Args:
        accelerator: The hardware.
        packets: The tiles, each of which fits `accelerator.core`.
        backend: "cpu", "rtl" or "pynq".

    Returns:
        The function that waits for the output. `view_outputs` interprets its beats.

    Raises:
        SkipflowError: The backend is invalid or unavailable, or it fails.
    """
    check_backend(backend)
    input_count, output_count = count_beats(packets)
    if backend == "pynq":
        identity, write = accelerator.identities[0], partial(write_inputs, packets)
        shape = input_count, BEAT_BYTES
        transfer = Transfer(
            identity, (PACKET_BANK, 0, 0), shape, write, output_count, _MAX_IDLE_CYCLES
        )
        return start_transfer(transfer).wait_for_output
    with pause_host_clock():  # a board's driver reuses its buffers
        beats = np.full((input_count, BEAT_BYTES), 0, np.uint8)
    write_inputs(packets, beats)  # on cpu too, so that the host's time is that of a board's driver
    with pause_host_clock():
        if backend == "rtl":
            output: tuple[np.ndarray, int | None] = _simulate(accelerator, beats, output_count)
        else:
            output = _run_golden_model(accelerator, packets, output_count), None
    return lambda: nullcontext(output)


def _run_golden_model(
    accelerator: RealtimeAccelerator, packets: Sequence[Packet], beat_count: int
) -> np.ndarray:
    def run_bank(bank: int, codes: np.ndarray) -> np.ndarray:
        ((outputs,),), _ = run_cpu(
            accelerator.network, [Frame((codes[None].astype(np.int16),), bank)]
        )
        return outputs[0].astype(np.int8)

    def run_edge_pass(index: int, codes: np.ndarray) -> np.ndarray:
        return run_bank(len(accelerator.program.stages) + index, codes)

    beats = np.full((beat_count, BEAT_BYTES), 0, np.uint8)
    for packet, (pixels, *edge_maps) in zip(packets, view_outputs(packets, beats), strict=True):
        restored = restore_tile(accelerator.core, accelerator.program, packet.tile, run_bank).pixels
        pixels[:] = restored
        if accelerator.pyramid and edge_maps:
            edge_maps[0][:] = run_edge_engine(restored, accelerator.pyramid, run_edge_pass)
    return beats


def _simulate(
    accelerator: RealtimeAccelerator, beats: np.ndarray, output_count: int
) -> tuple[np.ndarray, int]:
    from skipflow.toolchain import simulators, verilator  # a board has no simulator

    inputs = {"frame_V": pack_rows(np.array([[0, 0, PACKET_BANK]]), 16), "in0_V": beats}
    ports = accelerator.input_ports, accelerator.output_ports
    traffic = simulators.Traffic(*ports, inputs, [output_count])
    (outputs,), cycles = verilator.simulate_top(accelerator.generate_files(), TOP_MODULE, traffic)
    return outputs, cycles

"""FINN's DMA engines around rtl/sf_dma_shell.sv, driven through PYNQ."""

import atexit
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skipflow.hardware.codegen.wrappers import BLOCK_BITS
from skipflow.util.errors import SetupError, SkipflowError, summarize_error
from skipflow.util.host_time import pause_host_clock

BITSTREAM_FILE = "skipflow.bit"
REFERENCE_CLOCK_MHZ = 100  # from which FINN's Zynq shell derives the kernels' clock
TIMEOUT_SECONDS = 2.0  # the maximum time without a transferred beat

_BLOCK_BEATS = 2**BLOCK_BITS
# The registers of FINN's DMA engines.
_CONTROL, _ADDRESS_LOW, _ADDRESS_HIGH, _BLOCK_COUNT = 0x00, 0x10, 0x14, 0x1C
_START, _DONE, _IDLE = 1, 2, 4  # the bits of _CONTROL
# The registers of sf_dma_shell.
_MAGIC, _ID_LOW, _ID_HIGH, _CYCLES = 0x00, 0x04, 0x08, 0x0C
_INPUT_BEATS_REMAINING, _OUTPUT_BEATS_REMAINING, _BANK, _SIZE = 0x10, 0x14, 0x18, 0x1C

_loaded_boards: dict[Path, Any] = {}  # at most one, as the FPGA holds one bitstream


class Transfer(NamedTuple):
    """One frame of the DMA shell: its input stream, and the length of its output stream."""

    identity: int  # of the accelerator
    header: tuple[int, int, int]  # the bank, the height and the width
    input_shape: tuple[int, int]  # the accelerator's input beats, and the bytes in each
    write_input: Callable[[np.ndarray], object]  # fills a uint8 array of `input_shape`
    output_beats: int
    max_idle_cycles: int = 0  # without a beat; both this and TIMEOUT_SECONDS must pass in a stall


@dataclass
class PendingTransfer:
    """A transfer that has started, with its DMA buffers."""

    board: "_Board"
    source: Any
    sink: Any
    transfer: Transfer
    cycles: int | None = None  # from the first input beat to the last output beat, once complete

    @contextmanager
    def wait_for_output(self) -> Iterator[tuple[np.ndarray, int]]:
        """Yield the output as [beats, bytes], and the cycle count. Then release the buffers.

        Raises:
            SkipflowError: The hardware stalls.
        """
        if self.cycles is None:
            with unload_on_failure():
                self.board.wait_until_idle()
        _slice_blocks(self.sink, beat_count := self.transfer.output_beats).invalidate()
        yield np.asarray(self.sink)[:beat_count], self.cycles or 0
        self.board.free_buffers["input"].append(self.source)
        self.board.free_buffers["output"].append(self.sink)


def start_transfer(transfer: Transfer) -> PendingTransfer:
    """Write the input while any previous transfer runs, wait for that one, and start `transfer`.

    Raises:
        SetupError: The bitstream cannot be loaded, or lacks the accelerator.
        SkipflowError: A DMA buffer cannot be allocated, or the hardware stalls.
    """
    with use_board(_Board) as board:
        return board.start_transfer(transfer)


@contextmanager
def use_board(board_class: Callable[[Path], Any]) -> Iterator[Any]:
    """Yield the loaded bitstream as a `board_class`, which must have a method `wait_until_idle`.

    The bitstream is the file that SKIPFLOW_BITSTREAM names, or else skipflow.bit in the current
    directory.
    """
    path = Path(os.environ.get("SKIPFLOW_BITSTREAM", BITSTREAM_FILE)).resolve()
    with unload_on_failure():
        if type(_loaded_boards.get(path)) is not board_class:
            _unload_boards()
            _loaded_boards[path] = board_class(path)
        yield _loaded_boards[path]


def load_overlay(path: Path) -> tuple[Any, Any]:
    """Configure the FPGA, and return the overlay and the module `pynq`, or raise SetupError."""
    for file in (path, path.with_suffix(".hwh")):
        if not file.is_file():
            hint = "run in the output directory of `make bitstream`, or set SKIPFLOW_BITSTREAM"
            raise SetupError(f"{file} is missing; {hint}")
    try:
        import pynq

        overlay = pynq.Overlay(str(path), download=False)
        # PYNQ 3 would copy the .hwh file's divisors, which assume Vivado's PLL settings and
        # not the image's. The shell's MMCM needs its reference before it is configured.
        overlay.clock_dict = {}
        pynq.Clocks.fclk0_mhz = REFERENCE_CLOCK_MHZ
        overlay.download()
    except (ImportError, OSError, RuntimeError) as error:
        cause = f"cannot load {path} ({summarize_error(error)})"
        raise SetupError(f"{cause}; run as root on a board with PYNQ") from error
    return overlay, pynq


@atexit.register
def _unload_boards() -> None:
    """Wait for any abandoned transfer, so that the DMA engines never use a freed buffer."""
    while _loaded_boards:
        _loaded_boards.popitem()[1].wait_until_idle()


@contextmanager
def unload_on_failure() -> Iterator[None]:
    """After an exception the hardware's state is unknown, so the bitstream must be reloaded."""
    try:
        yield
    except BaseException:
        _loaded_boards.clear()
        raise


def _slice_blocks(buffer: Any, beat_count: int) -> Any:
    """Return the whole DMA blocks of `buffer` that contain its first `beat_count` beats."""
    return buffer[: beat_count + -beat_count % _BLOCK_BEATS]


class _Board:
    """A loaded bitstream, with its registers and DMA buffers."""

    def __init__(self, path: Path) -> None:
        self.overlay, pynq = load_overlay(path)
        self.path, self.allocate = path, pynq.allocate
        mmios = {
            name: pynq.MMIO(ip["phys_addr"], ip["addr_range"])
            for name, ip in self.overlay.ip_dict.items()
            if name.startswith(("idma0", "odma0", "StreamingDataflowPartition"))
        }
        partitions = [mmios[name] for name in mmios if name.startswith("Streaming")]
        shells = [mmio for mmio in partitions if mmio.read(_MAGIC).to_bytes(4, "big") == b"skpf"]
        if len(shells) != 1 or not {"idma0", "odma0"} <= mmios.keys():
            raise SetupError(f"{path} has no skipflow accelerator; build it with `make bitstream`")
        self.shell, self.input_dma, self.output_dma = shells[0], mmios["idma0"], mmios["odma0"]
        self.indices = {}  # each accelerator's index in the shell, by its identity
        for index in range(self.shell.read(_BANK)):
            self.shell.write(_BANK, index << 16)
            self.indices[self.shell.read(_ID_HIGH) << 32 | self.shell.read(_ID_LOW)] = index
        sizes = divmod(self.shell.read(_SIZE), 2**16)
        self.beat_bytes = dict(zip(("output", "input"), sizes, strict=True))
        self.free_buffers: dict[str, list[Any]] = {"input": [], "output": []}
        self.active_transfer: PendingTransfer | None = None

    def start_transfer(self, transfer: Transfer) -> PendingTransfer:
        if transfer.identity not in self.indices:
            raise SetupError(
                f"{self.path} was built for another design (it lacks accelerator "
                f"{transfer.identity:016x}); use the model packed with it, or build it again"
            )
        row_count, byte_count = transfer.input_shape
        input_beats = row_count * -(-byte_count // self.beat_bytes["input"])
        source = self._acquire_buffer("input", input_beats)
        sink = self._acquire_buffer("output", transfer.output_beats)
        rows = np.asarray(source)[:input_beats].reshape(row_count, -1)
        transfer.write_input(rows[:, :byte_count])
        _slice_blocks(source, input_beats).flush()
        self.wait_until_idle()
        bank, height, width = transfer.header
        self.shell.write(_INPUT_BEATS_REMAINING, input_beats)
        self.shell.write(_OUTPUT_BEATS_REMAINING, transfer.output_beats)
        self.shell.write(_BANK, self.indices[transfer.identity] << 16 | bank)
        self.shell.write(_SIZE, height << 16 | width)
        _start_dma(self.output_dma, sink, transfer.output_beats)
        _start_dma(self.input_dma, source, input_beats)
        self.active_transfer = PendingTransfer(self, source, sink, transfer)
        return self.active_transfer

    def wait_until_idle(self) -> None:
        """Wait for the active transfer, if there is one, and record its cycle count."""
        if self.active_transfer:
            with pause_host_clock():
                self._wait_for_dma(self.active_transfer.transfer.max_idle_cycles)
            self.active_transfer.cycles = self.shell.read(_CYCLES)
            self.active_transfer = None

    def _acquire_buffer(self, direction: str, beat_count: int) -> Any:
        """Reuse a free buffer. One that is too small is freed before another is allocated."""
        buffers, row_count = self.free_buffers[direction], beat_count + -beat_count % _BLOCK_BEATS
        if buffers and len(buffers[-1]) >= row_count:
            return buffers.pop()
        del buffers[-1:]
        try:
            return self.allocate((row_count, self.beat_bytes[direction]), np.uint8, cacheable=True)
        except (MemoryError, RuntimeError) as error:
            cause = f"no DMA buffer for {row_count:,} beats ({summarize_error(error)})"
            raise SkipflowError(f"{cause}; use smaller frames") from error

    def _wait_for_dma(self, max_idle_cycles: int) -> None:
        """Poll until both DMA engines are done, or no beat is transferred within the timeout."""
        pending, progress, deadline = [self.input_dma, self.output_dma], None, 0.0
        progress_cycle = 0
        # Reading `done` clears it, so a finished engine is not polled again.
        while pending := [dma for dma in pending if not dma.read(_CONTROL) & _DONE]:
            remaining = [*map(self.shell.read, (_INPUT_BEATS_REMAINING, _OUTPUT_BEATS_REMAINING))]
            cycle = self.shell.read(_CYCLES)
            is_computing = 0 < (cycle - progress_cycle) % 2**32 < max_idle_cycles
            if remaining != progress:
                progress, progress_cycle = remaining, cycle
                deadline = time.monotonic() + TIMEOUT_SECONDS
            elif time.monotonic() > deadline and not is_computing:
                states = [_format_dma_state(dma) for dma in (self.input_dma, self.output_dma)]
                raise SkipflowError(
                    f"the hardware stalled for {TIMEOUT_SECONDS:g} s: {remaining[0]:,} input and "
                    f"{remaining[1]:,} output beats remain, input DMA {states[0]}, output "
                    f"DMA {states[1]}; run again to reload the bitstream"
                )


def _start_dma(dma: Any, buffer: Any, beat_count: int) -> None:
    high, low = divmod(int(buffer.device_address), 2**32)
    dma.write(_ADDRESS_LOW, low)
    dma.write(_ADDRESS_HIGH, high)
    dma.write(_BLOCK_COUNT, -(-beat_count // _BLOCK_BEATS))
    dma.write(_CONTROL, _START)


def _format_dma_state(dma: Any) -> str:
    control = dma.read(_CONTROL)
    return f"{'idle' if control & _IDLE else 'busy'} (control {control:#x})"

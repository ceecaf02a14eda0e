"""Times the driver on real pynq, with NumPy arrays as mock registers. Run by driver.py."""

import os
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pynq

sys.path.insert(0, sys.argv[1])
import skipflow
from skipflow.apps.detect.boxes import Letterbox
from skipflow.design.design import Design
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.codegen.wrappers import compute_dma_beat_bytes
from skipflow.hardware.network import Frame
from skipflow.runtime.backends import pynq_board, pynq_driver

_WINDOWS = ("idma0", "odma0", "StreamingDataflowPartition_1")


class _DmaRegisters(np.ndarray):
    """A DMA engine's registers. Writing `start` sets `done` immediately."""

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value if index else 0b110)


class _ShellRegisters(np.ndarray):
    """The DMA shell's registers. Reads return constants."""

    def __setitem__(self, index: Any, value: Any) -> None:
        """Ignore the write."""


class _ZeroLatencyBoard(pynq.Device):
    def __init__(self, accelerator: Accelerator) -> None:
        super().__init__("instant")
        self.capabilities = {"MEMORY_MAPPED": True}
        (high, low), (input_bytes, output_bytes) = (
            divmod(accelerator.identity, 2**32),
            compute_dma_beat_bytes([accelerator]),
        )
        registers = [0x736B7066, low, high, 0, 0, 0, 1, output_bytes << 16 | input_bytes]
        self._shell = np.array(registers, np.uint32).view(_ShellRegisters)

    def allocate(self, shape: Any, dtype: Any, **_options: Any) -> Any:
        return pynq.buffer.PynqBuffer(shape, dtype, device=self, coherent=True)

    def mmap(self, address: int, _length: int) -> np.ndarray:
        return self._shell if address == 2 else np.zeros(8, np.uint32).view(_DmaRegisters)

    def get_bitfile_metadata(self, _name: str) -> SimpleNamespace:
        ips = {n: {"phys_addr": i, "addr_range": 32, "type": ""} for i, n in enumerate(_WINDOWS)}
        empty = ("mem_dict", "gpio_dict", "hierarchy_dict", "clock_dict", "interrupt_pins")
        others: dict[str, Any] = {
            name: {} for name in (*empty, "interrupt_controllers", "systemgraph")
        }
        return SimpleNamespace(ip_dict=ips, **others)

    def download(self, *_arguments: Any) -> None:
        """There is no fabric to load."""


def _install_board(design: Design) -> Accelerator:
    (accelerator,) = design.accelerators
    pynq.Device.active_device = _ZeroLatencyBoard(accelerator)
    pynq.Clocks = SimpleNamespace()  # this device has no clock registers
    return accelerator


def _iter_deblurrer_calls() -> Iterator[tuple[str, Callable[[], object]]]:
    accelerator = _install_board(design := skipflow.load_deblurrer().design)
    frame_values = np.random.default_rng(0).uniform(-0.5, 0.5, (1, 321, 481)).astype(np.float32)
    inputs = {design.bank_graphs[0].inputs[0].name: frame_values[None]}
    frame = next(design.iter_accelerator_frames(inputs, 0))
    yield (
        "the driver, one 481x321 frame of integers",
        partial(pynq_driver.run_pynq, accelerator, [frame]),
    )
    yield (
        "`skipflow.run`, the same frame in real values",
        partial(skipflow.run, design, [frame_values], "pynq"),
    )


def _iter_detector_calls(model: str, *images: str) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yield a call for each resized image, with the golden model's result in the output buffer."""
    detector = skipflow.load_detector(model)
    assert detector.design is not None
    accelerator, size = _install_board(detector.design), detector.design.max_size
    (stream,) = accelerator.output_streams
    for image in images:
        pixels = np.rint(255 * skipflow.read_image(image).pixels).astype(np.uint8)
        frame = Letterbox(pixels.shape[:2], size).create_frame(pixels)
        call = partial(detector, np.ascontiguousarray(frame.transpose(1, 2, 0)), "pynq")
        call()  # allocates the buffers
        (output,) = accelerator.network(Frame((frame,)))
        beats = output.transpose(1, 2, 0).reshape(-1, stream.beat_channels)
        (board,) = pynq_board._loaded_boards.values()
        board.free_buffers["output"][-1][: len(beats)] = beats
        assert call().objects == detector(call.args[0]).objects
        yield f"`detector(pixels)`, {len(call().objects)} objects", call


def main() -> None:
    calls = _iter_detector_calls(*sys.argv[2:]) if sys.argv[2:] else _iter_deblurrer_calls()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in ("skipflow.bit", "skipflow.hwh"):
            Path(name).touch()
        for name, call in calls:
            seconds = timeit.repeat(call, timer=time.process_time, number=1, repeat=200)
            print(f"{name}\t{1000 * np.median(seconds):.2f}")


if __name__ == "__main__":
    main()

"""The shared engine of rtl/shared/, driven through PYNQ. One bitstream runs every model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from skipflow.hardware.network import Frame
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.hardware.shared.program import Program, list_buffers
from skipflow.runtime.backends.pynq_board import load_overlay, unload_on_failure, use_board
from skipflow.util.errors import SetupError, SkipflowError, summarize_error
from skipflow.util.host_time import pause_host_clock

ENGINE_CELL = "engine"  # its name in the block design
TIMEOUT_CYCLES = 2**18  # the maximum time without progress: 1.3 ms at 200 MHz

# The registers of sf_engine_control. A buffer's address is followed by its high half and size.
_MAGIC, _ID, _STATUS, _CYCLES, _PROGRAM, _TIMEOUT, _WORKSPACE = (
    0x00,
    0x04,
    0x08,
    0x0C,
    0x10,
    0x1C,
    0x20,
)
_BUSY, _ERROR_SHIFT, _ALIGNMENT = 1, 4, 4096
_ERRORS = {
    1: "a read from DDR had a bus error",
    2: "a write to DDR had a bus error",
    3: "its program has a transfer outside its buffers",
    4: "its program has an invalid instruction",
    5: f"it made no progress for {TIMEOUT_CYCLES:,} cycles",
}
_STOP_POLL_COUNT = 1000  # after an error, for the outstanding bursts to complete


@dataclass(eq=False)
class _Job:
    """A frame that has started, with its DMA buffers."""

    image: Any
    workspace: Any
    cycles: int | None = None  # once it is complete
    error_message: str = "the wait for this frame was interrupted; run it again"  # if it is not


# The jobs that an engine may still access, also after Ctrl-C or a stall, so that none is freed.
_unfinished_jobs = set[_Job]()


def start_engine(
    accelerator: SharedAccelerator, frame: Frame
) -> Callable[[], tuple[Sequence[np.ndarray], int]]:
    """Write the inputs while any previous frame runs, wait for that one, and start `frame`.

    Args:
        accelerator: An accelerator for the engine in the bitstream that `use_board` loads.
        frame: The integer input frame.

    Returns:
        The function that waits for the frame's output tensors and its cycle count.

    Raises:
        SetupError: The bitstream cannot be loaded, or has no such engine.
        SkipflowError: A DMA buffer cannot be allocated, or the engine reports an error.
    """
    program = accelerator.get_frame_program(frame)
    with use_board(_Engine) as engine:
        job = engine.start_job(program, partial(accelerator.encode_frame, frame))

    def wait_for_outputs() -> tuple[Sequence[np.ndarray], int]:
        if job.cycles is None:
            with unload_on_failure():
                engine.wait_until_idle()
        if job.cycles is None:
            raise SkipflowError(job.error_message)
        for buffer in list_buffers(program.outputs):
            job.workspace[program.get_byte_range(buffer)].invalidate()
        outputs = program.read_outputs(np.asarray(job.workspace))
        engine.free_workspaces.append(job.workspace)
        return outputs, job.cycles

    return wait_for_outputs


class _Engine:
    """A loaded bitstream, with its registers and DMA buffers."""

    def __init__(self, path: Path) -> None:
        overlay, pynq = load_overlay(path)
        self._path, self._allocate = path, pynq.allocate
        ip = overlay.ip_dict.get(ENGINE_CELL)
        self._registers = ip and pynq.MMIO(ip["phys_addr"], ip["addr_range"])
        if not ip or self._registers.read(_MAGIC).to_bytes(4, "big") != b"skpe":
            raise SetupError(f"{path} has no shared engine; run `make bitstream` on this design")
        self._registers.write(_TIMEOUT, TIMEOUT_CYCLES)
        self._programs = WeakKeyDictionary[Program, Any]()
        self.free_workspaces: list[Any] = []
        self._active_job: _Job | None = None

    def start_job(self, program: Program, write_inputs: Callable[[np.ndarray], object]) -> _Job:
        if self._registers.read(_ID) != program.config.identity:
            raise SetupError(
                f"{self._path} has another version of the shared engine; run `make bitstream` again"
            )
        job = _Job(self._get_image(program), self._acquire_workspace(program.workspace_bytes))
        write_inputs(np.asarray(job.workspace))
        for buffer in list_buffers(program.inputs):
            job.workspace[program.get_byte_range(buffer)].flush()
        self.wait_until_idle()
        for register, memory, word_count in (
            (_PROGRAM, job.image, len(program.words)),
            (_WORKSPACE, job.workspace, program.workspace_words),
        ):
            high, low = divmod(int(memory.device_address), 2**32)
            for offset, value in enumerate((low, high, int(word_count))):
                self._registers.write(register + 4 * offset, value)
        _unfinished_jobs.add(job)
        self._active_job = job
        self._registers.write(_STATUS, 1)
        return job

    def wait_until_idle(self) -> None:
        """Wait for the active job, if there is one, and record its cycles or raise its error."""
        job, self._active_job = self._active_job, None
        if job is None:
            return
        with pause_host_clock():  # the engine's watchdog ends this loop if the memory stalls
            while (status := self._registers.read(_STATUS)) == _BUSY:
                pass
            for _ in range(_STOP_POLL_COUNT if status & _BUSY else 0):
                if not (status := self._registers.read(_STATUS)) & _BUSY:
                    break
        if not status & _BUSY:
            _unfinished_jobs.remove(job)
        if status:
            cause = _ERRORS.get(status >> _ERROR_SHIFT, f"its status is {status:#x}")
            cause += ", and the memory does not respond" * (status & _BUSY)
            fix = "run again to reload the bitstream"
            job.error_message = f"the shared engine stopped: {cause}; {fix}"
            raise SkipflowError(job.error_message)
        job.cycles = self._registers.read(_CYCLES)

    def _get_image(self, program: Program) -> Any:
        if program not in self._programs:
            buffer = self._allocate_buffer(program.words.size)
            buffer[:] = program.image
            buffer.flush()
            self._programs[program] = buffer
        return self._programs[program]

    def _acquire_workspace(self, byte_count: int) -> Any:
        """Reuse a free workspace. One that is too small is freed before another is allocated."""
        if self.free_workspaces and len(self.free_workspaces[-1]) >= byte_count:
            return self.free_workspaces.pop()
        del self.free_workspaces[-1:]
        workspace = self._allocate_buffer(byte_count)
        workspace.flush()  # so that no dirty cache line later overwrites a result
        return workspace

    def _allocate_buffer(self, byte_count: int) -> Any:
        try:
            buffer = self._allocate((byte_count,), np.uint8, cacheable=True)
        except (MemoryError, RuntimeError) as error:
            cause = f"no DMA buffer of {byte_count:,} bytes ({summarize_error(error)})"
            raise SkipflowError(
                f"{cause}; use smaller frames, or reserve more CMA memory"
            ) from error
        if buffer.device_address % _ALIGNMENT:
            raise SetupError(
                f"a DMA buffer is at {buffer.device_address:#x}, which is not page-aligned"
            )
        return buffer

"""Streams frames through one segment of a design, with only a few of them in memory."""

import math
import tempfile
from collections import deque
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path

from skipflow.design.design import Design
from skipflow.design.execution import ExecutionContext
from skipflow.hardware.network import Frame
from skipflow.runtime.backends import find_backend
from skipflow.util.progress import ProgressCallback

_BATCH_ELEMENTS = 2**22  # in the input and output tensors of one batch of frames
_MIN_BOARD_BATCH = 4  # the driver packs and unpacks a frame's neighbours while that frame runs

_Contexts = Generator[ExecutionContext, None, None]


class SegmentRunner:
    """Runs segment `index` of `design` on `backend`, and writes any waveform to `trace_path`.

    Attributes:
        cycles: The total of all frames so far, or 0 for a backend without a clock.
    """

    def __init__(
        self,
        design: Design,
        index: int,
        backend: str,
        trace_path: Path | None,
        progress: ProgressCallback,
    ) -> None:
        self._segment, self._accelerator = design.segments[index], design.accelerators[index]
        self._index, self._backend, self._trace_path = index, backend, trace_path
        self._network, self._progress = self._accelerator.network, progress
        self.cycles = 0

    def run_frames(self, contexts: Iterator[ExecutionContext]) -> _Contexts:
        """Yield each of `contexts`, in order, after it has received the segment's outputs."""
        is_simulated = self._backend in ("rtl", "hls")
        return self._simulate_frames(contexts) if is_simulated else self._run_batches(contexts)

    def _compute_input(self, context: ExecutionContext) -> Frame:
        return context.compute_accelerator_input(self._network, self._segment.start)

    def _run_batches(self, contexts: Iterator[ExecutionContext]) -> _Contexts:
        """Call the backend for each batch. A board counts each frame's cycles separately."""
        run_batch = find_backend(self._backend, self._segment.in_bitstream)
        tensors = (*self._network.inputs, *self._network.outputs)
        batch_size = _BATCH_ELEMENTS // sum(math.prod(tensor.shape) for tensor in tensors)
        batch_size = max(batch_size, _MIN_BOARD_BATCH) if self._backend == "pynq" else 1
        while batch := [(item, self._compute_input(item)) for item in islice(contexts, batch_size)]:
            results, cycles = run_batch(self._accelerator, [frame for _, frame in batch])
            self.cycles += cycles or 0
            for (context, _), outputs in zip(batch, results, strict=True):
                context.store_accelerator_outputs(self._network, outputs, self._segment.stop)
                yield context

    def _simulate_frames(self, contexts: Iterator[ExecutionContext]) -> _Contexts:
        """Run all frames in one simulation, so that the pipeline fills once. They wait on disk."""
        # Imported here because a board has no simulators.
        from skipflow.runtime.backends import simulated

        self._progress(f"building the simulator of segment {self._index}", 0, 1)
        if self._backend == "rtl":
            simulator = simulated.build_rtl_simulator(self._accelerator, self._trace_path)
        else:
            simulator = simulated.build_hls_simulator(self._accelerator)
        pending = deque[ExecutionContext]()

        def iter_inputs() -> Iterator[Frame]:
            for context in contexts:
                yield self._compute_input(context)
                context.swap_out(swap_file, self._segment.stop)
                pending.append(context)

        def report_beats(completed: int, total: int) -> None:
            self._progress(f"simulating segment {self._index}", completed, total)

        with (
            tempfile.TemporaryFile() as swap_file,
            simulator.run(iter_inputs(), report_beats) as (results, cycles),
        ):
            self.cycles += cycles or 0
            swap_file.seek(0)
            for outputs in results:
                context = pending.popleft()
                context.swap_in(swap_file)
                context.store_accelerator_outputs(self._network, outputs, self._segment.stop)
                yield context

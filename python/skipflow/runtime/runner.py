"""Runs a design: host nodes in NumPy and ONNX Runtime, and each FPGA segment on a backend."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from skipflow.design.design import Design
from skipflow.design.execution import ExecutionContext
from skipflow.design.inputs import Inputs, validate_frames
from skipflow.runtime.backends import find_backend
from skipflow.runtime.saturation import warn_if_saturated
from skipflow.runtime.segment_runner import SegmentRunner
from skipflow.util.arrays import FrameWriter
from skipflow.util.errors import SkipflowError
from skipflow.util.files import check_distinct, list_numbered_paths, write_atomically
from skipflow.util.progress import ProgressCallback, ignore_progress

_TRACE_SUFFIXES = (".fst", ".vcd")


@dataclass(frozen=True)
class Result:
    """The result of `run`.

    Attributes:
        outputs: The model's first output, for each frame.
        cycles: The clock cycles from the first input beat to the last output beat, summed over the
            segments. None for a backend without a clock.
        other_outputs: The remaining outputs in the model's order, each with one array per frame.
    """

    outputs: list[np.ndarray]
    cycles: int | None
    other_outputs: tuple[list[np.ndarray], ...] = ()


def run(
    design: Design,
    frames: Inputs,
    backend: str = "cpu",
    banks: Sequence[int] | None = None,
    *,
    trace: str | PathLike[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Result:
    """Run frames through a design, back to back.

    Warns if most of an input is outside its quantizer's range.

    Args:
        design: The compiled design.
        frames: Real-valued frames in the model's layout, of any sizes that the design accepts.
            For a model with several inputs, a mapping from each input's name to its frames.
        backend: "cpu", "rtl", "hls" or "pynq".
        banks: Each frame's weight bank. The default is bank 0.
        trace: On "rtl", a .fst or .vcd file for the first segment's waveform. Those of the other
            segments go to NAME.1.fst and so on.
        progress: Called with the current step's name, its completed units and its total units.

    Returns:
        The outputs and the cycle count.

    Raises:
        SkipflowError: An argument is invalid, or the backend is unavailable or fails.
    """
    first, *others = by_output = [list[np.ndarray]() for _ in design.bank_graphs[0].outputs]
    sinks = [outputs.append for outputs in by_output]
    cycles = _stream_frames(design, frames, backend, banks, trace, progress, sinks)
    return Result(first, cycles, (*others,))


def run_to_files(
    design: Design,
    frames: Inputs,
    output_paths: Sequence[str | PathLike[str]],
    backend: str = "cpu",
    banks: Sequence[int] | None = None,
    *,
    trace: str | PathLike[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> int | None:
    """Run frames as `run` does, and write the outputs to .npy files instead of keeping them.

    If `frames` is memory-mapped, memory use does not grow with the number of frames.

    Args:
        design: The compiled design.
        frames: As for `run`, but all of one size.
        output_paths: One file for each model output. They change only if the whole run succeeds.
        backend: As for `run`.
        banks: As for `run`.
        trace: As for `run`.
        progress: As for `run`.

    Returns:
        The cycle count, or None for a backend without a clock.

    Raises:
        SkipflowError: An argument is invalid, or the backend is unavailable or fails.
    """
    output_count = len(design.bank_graphs[0].outputs)
    if isinstance(output_paths, str | PathLike) or len(output_paths) != output_count:
        expected = f"a list of {output_count} paths, one for each model output"
        raise SkipflowError(f"output_paths is {output_paths!r}; pass {expected}")
    paths = [*map(Path, output_paths)]
    check_distinct([], [*paths, *list_trace_paths(design, trace)])
    with ExitStack() as stack:
        staged_paths = [stack.enter_context(write_atomically(path)) for path in paths]
        sinks = [stack.enter_context(closing(FrameWriter(path))).append for path in staged_paths]
        return _stream_frames(design, frames, backend, banks, trace, progress, sinks)


def list_trace_paths(design: Design, trace: str | PathLike[str] | None) -> list[Path]:
    """Return each segment's waveform file, or raise SkipflowError if `trace` has a bad suffix."""
    if trace is None:
        return []
    if Path(trace).suffix not in _TRACE_SUFFIXES:
        raise SkipflowError(f"trace is {str(trace)!r}; name a .fst or .vcd file")
    return list_numbered_paths(Path(trace), len(design.segments))


def _stream_frames(
    design: Design,
    frames: Inputs,
    backend: str,
    banks: Sequence[int] | None,
    trace: str | PathLike[str] | None,
    progress: ProgressCallback,
    sinks: Sequence[Callable[[np.ndarray], None]],
) -> int | None:
    """Pass each frame of each model output to that output's sink, and return the cycle count."""
    find_backend(backend)
    if trace is not None and backend != "rtl":
        raise SkipflowError(f"backend {backend!r} has no waveform for --trace; use --backend rtl")
    check_distinct([], trace_paths := list_trace_paths(design, trace))
    inputs = validate_frames(design.bank_graphs[0], frames, "the input")
    banks = design.validate_banks(banks, len(inputs))
    warn_if_saturated(design.bank_graphs, zip(inputs, banks, strict=True), "the input", 4)
    contexts: Iterator[ExecutionContext] = (
        ExecutionContext(design.bank_graphs[bank], frame, bank)
        for frame, bank in zip(inputs, banks, strict=True)
    )
    with ExitStack() as stack:
        traces = dict(enumerate(map(stack.enter_context, map(write_atomically, trace_paths))))
        runners = [
            SegmentRunner(design, index, backend, traces.get(index), progress)
            for index in range(len(design.segments))
        ]
        for runner in runners:
            contexts = stack.enter_context(closing(runner.run_frames(contexts)))
        progress("running", 0, len(inputs))
        for completed_count, context in enumerate(contexts, 1):
            for sink, tensor in zip(sinks, context.compute_outputs(), strict=True):
                sink(tensor[0] if tensor.shape[:1] == (1,) else tensor)
            progress("running", completed_count, len(inputs))
    return sum(runner.cycles for runner in runners) or None

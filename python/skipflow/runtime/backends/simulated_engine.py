"""The `rtl` backend of the shared engine. One simulator runs every model."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skipflow.hardware.network import Frame
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.hardware.shared.instructions import Load
from skipflow.hardware.shared.program import Program
from skipflow.hardware.shared.timing import KV260_MEMORY, MemoryModel
from skipflow.hardware.shared.top import generate_engine_files
from skipflow.toolchain import engine, simulators

_PROGRESS_WORDS = 256  # for each byte of the harness's progress file
_Outputs = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class EngineSimulator:
    """A built simulator of the engine, with the accelerator whose programs it runs."""

    accelerator: SharedAccelerator
    executable: Path
    trace_path: Path | None = None

    @contextmanager
    def run(
        self, frames: Iterable[Frame], report_words: Callable[[int, int], None] = lambda *_: None
    ) -> Iterator[tuple[Iterator[_Outputs], int | None]]:
        """Simulate frames in turn. Their workspaces are in temporary files, not in memory.

        Args:
            frames: The integer input frames.
            report_words: Called periodically with the completed and the total reads from DDR.

        Yields:
            An iterator over each frame's output tensors, and the cycle count.

        Raises:
            SkipflowError: The simulation fails.
        """
        with tempfile.TemporaryDirectory() as temporary:
            directory, names, jobs, total = Path(temporary), dict[Program, str](), [], 0
            for index, frame in enumerate(frames):
                program = self.accelerator.get_frame_program(frame)
                if program not in names:
                    names[program] = f"program{len(names)}"
                    program.image.tofile(directory / names[program])
                self.accelerator.encode_frame(frame).tofile(directory / f"workspace{index}")
                jobs.append((program, f"workspace{index}"))
                loads = (item for item in program.instructions if isinstance(item, Load))
                total += sum(load.last_word + 1 for load in loads)
            (directory / "jobs").write_text("".join(f"{names[key]} {name}\n" for key, name in jobs))
            (progress := directory / "progress").touch()
            stdout = simulators.execute_simulator(
                self.executable,
                [*filter(None, [self.trace_path])],
                directory,
                lambda: report_words(min(total, _PROGRESS_WORDS * progress.stat().st_size), total),
            )
            results = (
                key.read_outputs(np.fromfile(directory / name, np.uint8)) for key, name in jobs
            )
            yield results, simulators.parse_cycle_count(stdout)

    def collect_outputs(self, frames: Iterable[Frame]) -> tuple[list[_Outputs], int | None]:
        """Return the results of `run`, with all frames in memory."""
        with self.run(frames) as (results, cycles):
            return list(results), cycles


def build_simulator(
    accelerator: SharedAccelerator,
    trace_path: Path | None = None,
    memory: MemoryModel = KV260_MEMORY,
) -> EngineSimulator:
    """Build the engine with Verilator, or find the simulator in the cache.

    Args:
        accelerator: The accelerator to simulate.
        trace_path: An absolute .fst or .vcd path, to which each run writes its waveform.
        memory: The latency and bandwidth of DDR.

    Raises:
        SkipflowError: Verilator is missing, or the build fails.
    """
    config = accelerator.engine.config
    files = generate_engine_files(config, accelerator.network.board)
    trace_format = trace_path.suffix.removeprefix(".") if trace_path else ""
    executable = engine.build_engine_simulator(files, config, memory, trace_format)
    return EngineSimulator(accelerator, executable, trace_path)

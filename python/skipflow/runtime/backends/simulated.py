"""The simulated backends: the RTL kernels under Verilator, and the HLS kernels as plain C++."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path

import numpy as np

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.codegen import hls_top, rtl_top
from skipflow.hardware.network import Frame
from skipflow.hardware.shared.accelerator import SharedAccelerator
from skipflow.hardware.streams import OutputStream, encode_frame_headers
from skipflow.ir.integers import Shape
from skipflow.runtime.backends import simulated_engine
from skipflow.toolchain import cxx, simulators, verilator
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_texts

_Outputs = tuple[np.ndarray, ...]
_Sizes = list[tuple[OutputStream, Shape]]  # each output's height and width, in one frame


@dataclass(frozen=True)
class Simulator:
    """A built simulator of an accelerator.

    Attributes:
        accelerator: The accelerator.
        executable: The program.
        output_streams: The output ports of its top level.
        data_files: The text of each file that it reads, such as memory files, by name.
        trace_path: The waveform file, if it writes one.
    """

    accelerator: Accelerator
    executable: Path
    output_streams: Sequence[OutputStream]
    data_files: Mapping[str, str] = field(default_factory=dict)
    trace_path: Path | None = None

    @contextmanager
    def run(
        self, frames: Iterable[Frame], report_beats: Callable[[int, int], None] = lambda *_: None
    ) -> Iterator[tuple[Iterator[_Outputs], int | None]]:
        """Simulate frames back to back. Their beats are in temporary files, not in memory.

        Args:
            frames: The integer input frames.
            report_beats: Called periodically with the completed and the total output beats.

        Yields:
            An iterator over each frame's output tensors, and the cycle count if there is a clock.

        Raises:
            SkipflowError: The simulation fails.
        """
        with tempfile.TemporaryDirectory() as temporary:
            directory = Path(temporary)
            write_texts(directory, self.data_files)
            sizes = self._write_inputs(directory, frames)
            streams = self.output_streams
            total = sum(stream.count_beats(size) for row in sizes for stream, size in row)

            def poll_outputs() -> None:
                files = ((directory / stream.port, stream.bits) for stream in streams)
                counts = (path.stat().st_size // -(-bits // 8) for path, bits in files)
                report_beats(sum(counts), total)

            write_texts(directory, {stream.port: "" for stream in streams})
            arguments = [total, *filter(None, [self.trace_path])]
            stdout = simulators.execute_simulator(
                self.executable, arguments, directory, poll_outputs
            )
            yield self._read_outputs(directory, sizes), simulators.parse_cycle_count(stdout)

    def _write_inputs(self, directory: Path, frames: Iterable[Frame]) -> list[_Sizes]:
        """Write each input port's beats to a file, and return each frame's output sizes."""
        sizes, network = [], self.accelerator.network
        with ExitStack() as stack:
            ports = self.accelerator.input_ports
            files = {port: stack.enter_context((directory / port).open("wb")) for port in ports}
            for tensors, bank in frames:
                for stream, tensor in zip(self.accelerator.input_streams, tensors, strict=True):
                    files[stream.port].write(stream.encode(tensor).tobytes())
                    if stream.frame_port in files:
                        header = encode_frame_headers([(tensor, bank)])
                        files[stream.frame_port].write(header.tobytes())
                shapes = network.infer_shapes([tensor.shape for tensor in tensors])
                sizes.append([(item, shapes[item.tensor.name][1:]) for item in self.output_streams])
        return sizes

    def _read_outputs(self, directory: Path, sizes: list[_Sizes]) -> Iterator[_Outputs]:
        offsets = dict.fromkeys((stream.port for stream in self.output_streams), 0)

        def read_frame(stream: OutputStream, size: Shape) -> np.ndarray:
            shape, offset = (stream.count_beats(size), -(-stream.bits // 8)), offsets[stream.port]
            beats = np.fromfile(directory / stream.port, np.uint8, np.prod(shape), offset=offset)
            offsets[stream.port] += beats.size
            return stream.decode(beats.reshape(shape), size)

        return (tuple(starmap(read_frame, row)) for row in sizes)

    def collect_outputs(self, frames: Iterable[Frame]) -> tuple[list[_Outputs], int | None]:
        """Return the results of `run`, with all frames in memory."""
        with self.run(frames) as (results, cycles):
            return list(results), cycles


def build_rtl_simulator(
    accelerator: Accelerator, trace_path: Path | None = None
) -> Simulator | simulated_engine.EngineSimulator:
    """Build the RTL kernels with Verilator, or find the simulator in the cache.

    Args:
        accelerator: The accelerator to simulate.
        trace_path: An absolute .fst or .vcd path, to which each run writes its waveform.

    Raises:
        SkipflowError: Verilator is missing, or the build fails.
    """
    if isinstance(accelerator, SharedAccelerator):
        return simulated_engine.build_simulator(accelerator, trace_path)
    files = rtl_top.generate_files(accelerator)
    header = simulators.generate_port_header(accelerator.input_ports, accelerator.output_ports)
    trace_format = trace_path.suffix.removeprefix(".") if trace_path else ""
    executable = verilator.build_simulator(
        files | header, rtl_top.TOP_MODULE, trace_format=trace_format
    )
    return Simulator(accelerator, executable, accelerator.output_streams, files, trace_path)


def build_hls_simulator(accelerator: Accelerator) -> Simulator:
    """Compile the HLS kernels with g++, or find the simulator in the cache."""
    if isinstance(accelerator, SharedAccelerator):
        raise SkipflowError("the shared engine has no HLS kernels; use --backend rtl")
    header = simulators.generate_port_header(accelerator.input_ports, accelerator.output_ports)
    files = hls_top.generate_files(hls_top.assemble_top(accelerator))
    return Simulator(accelerator, cxx.build_simulator(files | header), accelerator.output_streams)


def run_rtl(accelerator: Accelerator, frames: Sequence[Frame]) -> tuple[list[_Outputs], int]:
    """Simulate the RTL kernels, cycle by cycle.

    Args:
        accelerator: The accelerator to simulate.
        frames: The integer input frames.

    Returns:
        Each frame's output tensors, and the total cycle count.

    Raises:
        SkipflowError: Verilator is missing, or the build or the simulation fails.
    """
    results, cycles = build_rtl_simulator(accelerator).collect_outputs(frames)
    return results, cycles or 0


def run_hls(accelerator: Accelerator, frames: Sequence[Frame]) -> tuple[list[_Outputs], None]:
    """Run the HLS kernels as C++, compiled by g++. Like `run_rtl`, but with no cycle count."""
    return build_hls_simulator(accelerator).collect_outputs(frames)[0], None

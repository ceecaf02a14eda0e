"""Builds, caches and runs simulators: executables that stream beats from files and to files."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skipflow.toolchain import tools
from skipflow.util import files
from skipflow.util.errors import SkipflowError

_POLL_SECONDS = 0.25


class Traffic(NamedTuple):
    """The stimulus of one simulation.

    Attributes:
        inputs: The bit width of each input port.
        outputs: The bit width of each output port.
        beats: For each input port, an array with one row of bytes per beat.
        expected: The expected beat count of each output port.
    """

    inputs: dict[str, int]
    outputs: dict[str, int]
    beats: dict[str, np.ndarray]
    expected: list[int]


def generate_port_header(inputs: Mapping[str, int], outputs: Mapping[str, int]) -> dict[str, str]:
    """Generate ports.h, which lists a top module's streams for the harness.

    Args:
        inputs: The bit width of each input port.
        outputs: The bit width of each output port.

    Returns:
        A mapping from the file name to its text.
    """
    text = ""
    for macro, ports in (("SF_INPUTS", inputs), ("SF_OUTPUTS", outputs)):
        text += f"#define {macro}(X) {' '.join(f'X({port}, {ports[port]})' for port in ports)}\n"
    return {"ports.h": f"{text}#define SF_PORTS {', '.join([*inputs, *outputs])}\n"}


def build_simulator(
    tool: str, arguments: Sequence[str], sources: Mapping[str, str], output_name: str
) -> Path:
    """Build a simulator, or find it in the cache.

    A cache entry's suffix is the digest of its contents, so a corrupt entry is rebuilt.

    Args:
        tool: The compiler.
        arguments: Its command-line arguments.
        sources: The text of each file in the build directory, by name.
        output_name: The path of the executable within the build directory.

    Returns:
        The path of the cached executable.

    Raises:
        SkipflowError: The tool is missing or fails, or the cache is not writable.
    """
    entry = files.get_cache_path("simulators", [tool, *arguments, *sources.values()])
    for simulator in entry.parent.glob(f"{entry.name}.*"):
        is_executable = os.access(simulator, os.R_OK | os.X_OK)
        if is_executable and simulator.suffix == f".{files.hash_files([simulator])}":
            return simulator
    files.check_cache_writable(entry)
    # After Ctrl-C, a compiler may still be writing to the directory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        directory = Path(temporary)
        files.write_texts(directory, sources)
        tools.run_tool(tool, arguments, directory)
        simulator = entry.with_suffix(f".{files.hash_files([directory / output_name])}")
        with files.write_atomically(simulator) as staged_path:
            shutil.copy(directory / output_name, staged_path)
    return simulator


def run_simulator(
    simulator: Path, data_files: Mapping[str, str], traffic: Traffic
) -> tuple[list[np.ndarray], str]:
    """Run a simulator in a temporary directory.

    Args:
        simulator: The executable.
        data_files: The text of each file that it reads, such as memory files, by name.
        traffic: The stimulus.

    Returns:
        For each output port, an array with one row of bytes per beat; and the standard output.

    Raises:
        SkipflowError: The simulator exits with an error.
    """
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        files.write_texts(directory, data_files)
        for port, beats in traffic.beats.items():
            beats.tofile(directory / port)
        stdout = execute_simulator(simulator, [sum(traffic.expected)], directory)
        counts = zip(traffic.outputs, traffic.expected, strict=True)
        rows = [np.fromfile(directory / port, np.uint8).reshape(size, -1) for port, size in counts]
    return rows, stdout


def execute_simulator(
    simulator: Path,
    arguments: Sequence[object],
    directory: Path,
    poll: Callable[[], None] = lambda: None,
) -> str:
    """Run a simulator to completion.

    Args:
        simulator: The executable.
        arguments: Its command-line arguments.
        directory: Its working directory, which has its input files.
        poll: Called periodically while it runs.

    Returns:
        Its standard output.

    Raises:
        SkipflowError: The simulator exits with an error.
    """
    command, pipe, output = [str(simulator), *map(str, arguments)], subprocess.PIPE, None
    with subprocess.Popen(command, cwd=directory, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            while output is None:
                poll()
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=_POLL_SECONDS)
        finally:
            process.kill()  # no effect if it has exited
    stdout, stderr = output
    if process.returncode:
        cause = (stderr + stdout).strip().partition("\n")[0]
        raise SkipflowError(f"the simulation failed with status {process.returncode}: {cause}")
    return stdout


def parse_cycle_count(stdout: str) -> int | None:
    """Return the cycle count in a simulator's standard output, or None if it has no clock."""
    match = re.search(r"(?m)^cycles: (\d+)$", stdout)
    return int(match[1]) if match else None

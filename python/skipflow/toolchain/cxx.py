"""Runs HLS kernels as plain C++, on the ap_int and hls_stream headers that hls4ml includes."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from skipflow.toolchain import simulators
from skipflow.util.errors import SkipflowError

BYTES_HEADER = Path(__file__).with_name("hls_bytes.hpp")
_FAST_AP_INT_HEADER = Path(__file__).with_name("hls_fast_ap_int.hpp")
_HARNESS = Path(__file__).with_name("hls_harness.cpp")


def find_include_directory() -> Path:
    """Locate the HLS headers.

    Returns:
        Their directory.

    Raises:
        SkipflowError: hls4ml is not installed.
    """
    if (spec := find_spec("hls4ml")) is None or spec.origin is None:
        raise SkipflowError("the HLS kernels need hls4ml's headers; install skipflow's `hls` extra")
    return Path(spec.origin).parent / "templates/vivado/ap_types"


def get_include_flags() -> list[str]:
    """Return the g++ flags that put `find_include_directory` on the include path."""
    return ["-isystem", str(find_include_directory())]


def build_simulator(files: Mapping[str, str]) -> Path:
    """Compile HLS kernels into a simulator, or find it in the cache.

    Args:
        files: Each source's text by file name. The top function is in skipflow_top.cpp.

    Returns:
        The path of the executable.

    Raises:
        SkipflowError: g++ or hls4ml is missing, or the compilation fails.
    """
    harness_paths = (BYTES_HEADER, _FAST_AP_INT_HEADER, _HARNESS)
    sources = {**files, **{path.name: path.read_text() for path in harness_paths}}
    flags = ["-std=c++14", "-O1", "-DSF_NATIVE_CONSTANTS", *get_include_flags()]
    arguments = [*flags, _HARNESS.name, "-o", "simulator"]
    return simulators.build_simulator("g++", arguments, sources, "simulator")

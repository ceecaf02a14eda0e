"""Runs RTL under Verilator."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from skipflow.toolchain import simulators, tools
from skipflow.util.errors import SetupError, SkipflowError

_HARNESS = Path(__file__).with_name("harness.cpp")
CLOCKS_HEADER = Path(__file__).with_name("clocks.h")
_FLAGS = (
    *("--cc", "--exe", "--build", "-j", "0", "--prefix", "Vtop", "-o", "simulator"),
    *("-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-timing", "--no-assert"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--unroll-count", "4096"),
    # Every C++ file compiles Verilator's headers, which are half as long in C++14. So only a large
    # design is split into files, but functions are kept short, which compiles faster.
    *("-CFLAGS", "-std=c++14", "--output-groups", "0"),
    *("--output-split", "300000", "--output-split-cfuncs", "1000"),
    # Alias analysis of this straight-line code is half of g++'s work, and gains little.
    *("-CFLAGS", "-fno-tree-dse -fno-dse -fno-tree-pta"),
    *("-CFLAGS", "--param=sccvn-max-alias-queries-per-access=30"),
    *("-MAKEFLAGS", "OPT_FAST=-O1 OPT_GLOBAL=-O1", "-LDFLAGS", "-static-libstdc++ -static-libgcc"),
)
_TRACE_FLAGS = ("--trace-max-width", "65536", "--no-trace-params", "--timescale", "1ns/1ns")
# Arrays that are only bundles of wires. Unless they are split, each element is copied at each port.
_WIRE_ARRAYS = {
    "sf_mac_array": ("term", "carry", "operand", "index", "column_term", "column_carry"),
    "sf_matrix_unit": ("term", "carry", "column_term", "column_carry"),
    "sf_dsp_array": ("operand_i", "sum_o", "carry_o", "weights", "operand", "tree_*", "cascade_*"),
    "sf_dsp_cascade": ("fields_i", "operand_i", "term_o", "carry_o"),
    "sf_lut_cascade": ("weight_i", "operand_i", "terms"),
    "sf_lut_array": ("sum_o", "carry_o", "leaf_q", "leaf_carry_q"),
    "sf_adder_tree": ("term_i", "carry_i"),
    "sf_accumulator": ("term_i", "carry_i", "stored_sum", "latest_sum"),
}
_SPLIT_CONFIG = "`verilator_config\n" + "".join(
    f'split_var -module "{module}" -var "{name}"\n'
    for module, names in _WIRE_ARRAYS.items()
    for name in names
)


def build_simulator(
    files: Mapping[str, str],
    top: str,
    harness: Path = _HARNESS,
    flags: Sequence[str] = (),
    trace_format: str = "",
) -> Path:
    """Build a Verilator simulator, or find it in the cache.

    Memory files are read at run time, so changing them does not cause a rebuild.

    Args:
        files: Each source's text by file name.
        top: The top module's name.
        harness: The C++ file that defines `main`.
        flags: Additional Verilator flags.
        trace_format: "fst" or "vcd", for a simulator that writes a waveform.

    Returns:
        The path of the executable.

    Raises:
        SkipflowError: Verilator is missing, or the build fails.
    """
    sources = {"splits.vlt": _SPLIT_CONFIG}
    sources |= {name: files[name] for name in tools.filter_hdl_sources(files)}
    # The default harness is compiled into the model's C++ file. Any other may come from a library,
    # and must be linked as a separate object.
    inline_flags = ["-MAKEFLAGS", f"--eval=VM_FAST={harness.stem}"]
    trace_flags = [f"--trace-{trace_format}", *_TRACE_FLAGS] if trace_format else []
    arguments = [*_FLAGS, *flags, *trace_flags, "--top", top, *sources]
    arguments += inline_flags if harness == _HARNESS else [harness.name]
    sources |= {path.name: path.read_text() for path in (harness, CLOCKS_HEADER)}
    sources |= {name: text for name, text in files.items() if name.endswith(".h")}
    try:
        return simulators.build_simulator("verilator", arguments, sources, "obj_dir/simulator")
    except SkipflowError as error:
        if not re.search(r"\b(lz4|zlib)\.h\b", str(error)):
            raise
        raise SetupError(
            "Verilator needs the lz4 and zlib headers to write an .fst trace; run "
            "`skipflow install verilator` again, or name a .vcd file"
        ) from error


def simulate_top(
    files: Mapping[str, str], top: str, traffic: simulators.Traffic
) -> tuple[list[np.ndarray], int]:
    """Build and run a simulation whose sources and sinks never stall.

    Args:
        files: The text of each source and memory file, by name.
        top: The top module's name.
        traffic: The stimulus.

    Returns:
        For each output port, an array with one row of bytes per beat; and the cycle count.

    Raises:
        SkipflowError: Verilator is missing, or the build or the simulation fails.
    """
    header = simulators.generate_port_header(traffic.inputs, traffic.outputs)
    simulator = build_simulator({**files, **header}, top)
    beats, stdout = simulators.run_simulator(simulator, files, traffic)
    return beats, simulators.parse_cycle_count(stdout) or 0

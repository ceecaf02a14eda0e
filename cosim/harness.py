"""Builds a kernel under Verilator, and runs every scenario on it."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import find_libpython
from cocotb_tools import config
from cocotb_tools.check_results import get_results

from cosim import toolchain
from cosim.sources import read_all_rtl_sources
from skipflow.hardware.kernels.base import RtlInstance
from skipflow.toolchain import tools
from skipflow.util.files import write_texts

COSIM_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True)
class Bench:
    """A design under test, and the scenarios to run on it."""

    top: str
    files: dict[str, str]  # Verilog, memories, and any C++ for hls_shim.cpp
    case: object  # pickled for the scenario module
    options: tuple[str, ...] = ()  # Verilator's command-line options
    scenarios: str = "scenarios"  # the module of this package that holds the cocotb tests
    test_filter: str = ""  # a regular expression that selects some of those tests

    def compile(self, directory: Path) -> list[Path]:
        write_texts(directory, self.files)
        sources = tools.filter_hdl_sources(self.files)
        objects = [toolchain.compile_rtl_object(directory, self.top, sources, self.options)]
        if "hls_shim.cpp" in self.files:
            cxx_sources = {name: text for name, text in self.files.items() if name.endswith("pp")}
            objects.append(toolchain.compile_hls_object(cxx_sources))
        return objects

    def run_scenarios(
        self, directory: Path, objects: list[Path], cpu_timeout_seconds: int = 600
    ) -> bool:
        """Return whether every scenario passes. The simulator's output is in `directory`/log."""
        toolchain.link_simulator(objects, directory / "simulator")
        (directory / "case.pickle").write_bytes(pickle.dumps(self.case))
        variables = {
            "COCOTB_TOPLEVEL": self.top,
            "COCOTB_TEST_MODULES": f"cosim.{self.scenarios}",
            "COCOTB_TEST_FILTER": self.test_filter,
        }
        # Registers and memories start at random, so nothing may depend on a value before reset.
        simulator = "./simulator +verilator+rand+reset+2 +verilator+seed+1"
        limits = f"ulimit -c 0; ulimit -t {cpu_timeout_seconds}; ulimit -v 4000000"
        command = f"{limits}; exec {simulator} >log 2>&1"
        process = subprocess.run(
            command, shell=True, cwd=directory, env=_get_cocotb_environment() | variables
        )
        if process.returncode:
            with (directory / "log").open("a") as log:
                log.write(f"The simulator ended with status {process.returncode}.\n")
            return False
        test_count, failure_count = get_results(directory / "results.xml")
        return test_count > 0 and not failure_count


@cache
def _get_cocotb_environment() -> dict[str, str]:
    return os.environ | {
        "GPI_USERS": f"{find_libpython.find_libpython()};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(COSIM_DIRECTORY.parent), *sys.path]),
        # Cache bytecode: compiling cocotb and pytest takes longer than most benches.
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(toolchain.BUILD_DIRECTORY / "bytecode"),
        "COCOTB_RANDOM_SEED": "1",
        "COCOTB_MAX_FAILURES": "1",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
    }


def check_bench(directory: Path, bench: Bench) -> None:
    assert bench.run_scenarios(directory, bench.compile(directory)), (directory / "log").read_text(
        errors="replace"
    )


def check_kernel(directory: Path, kernel: RtlInstance, case: object) -> None:
    check_bench(directory, build_kernel_bench(kernel, case))


def format_parameter_flags(parameters: Mapping[str, object]) -> tuple[str, ...]:
    return tuple(f"-G{name}={value}" for name, value in parameters.items())


def add_protocol_checks(files: dict[str, str]) -> dict[str, str]:
    return files | {"checks.sv": (COSIM_DIRECTORY / "checks.sv").read_text()}


def build_kernel_bench(kernel: RtlInstance, case: object) -> Bench:
    files = add_protocol_checks(read_all_rtl_sources()) | kernel.generate_memory_files("dut")
    return Bench(
        kernel.module, files, case, format_parameter_flags(kernel.resolve_parameters("dut"))
    )

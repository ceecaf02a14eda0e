"""`make lint` for the HLS kernels: g++'s warnings, on designs that use every template."""

import subprocess
import sys
import tempfile
from pathlib import Path

from cosim.test_network import (
    build_branching_network,
    build_chain_network,
    build_engine_network,
    build_folded_network,
)
from skipflow.hardware.codegen import hls_top
from skipflow.toolchain import cxx
from skipflow.util.files import write_texts

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-Wno-unknown-pragmas"]

if __name__ == "__main__":
    # Linked without optimisation, as Vitis' C simulation does.
    link_flags = ["-O0", "-shared", "-fPIC", "-Wl,--no-undefined"]
    command = [
        "g++",
        "-std=c++14",
        *link_flags,
        *WARNINGS,
        *cxx.get_include_flags(),
        "skipflow_top.cpp",
    ]
    for accelerator in (
        build_chain_network("column"),
        build_branching_network(),
        build_engine_network(),
        build_folded_network(),
    ):
        with tempfile.TemporaryDirectory() as directory:
            write_texts(Path(directory), hls_top.generate_files(hls_top.assemble_top(accelerator)))
            if status := subprocess.run(command, cwd=directory).returncode:
                sys.exit(status)

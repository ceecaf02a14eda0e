"""Compiles cocotb's simulators, and caches each object file under build/ by a hash of its sources.

Under cocotb's own Makefile a small bench spends most of its time on parsing Verilator's headers and
on making every signal public. Here the headers are precompiled, and only the ports are public.
"""

import fcntl
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from cocotb_tools import config

from skipflow.toolchain import cxx, tools
from skipflow.util.files import compute_digest, write_atomically, write_texts

BUILD_DIRECTORY = Path(__file__).parents[1] / "build/cosim"
_MAIN = config.share_dir / "lib/verilator/verilator.cpp"
_PORTS = ("*_i", "*_o", "rst_ni", "ap_*", "*_V_T*", "?_axi_*")
_LIBRARY = ("verilated", "verilated_cov", "verilated_dpi", "verilated_threads", "verilated_vpi")


def _format_includes(names: Sequence[str]) -> str:
    return "".join(f'#include "{name}"\n' for name in names)


@cache
def get_compiler_config() -> tuple[str, list[str]]:
    """Return the tools' versions, and the flags that every compilation uses."""
    directory = Path(__file__).parent
    root = tools.run_tool("verilator", ["--getenv", "VERILATOR_ROOT"], directory).strip()
    versions = "".join(
        tools.run_tool(tool, ["--version"], directory) for tool in ("verilator", "g++")
    )
    return versions, ["-w", "-pipe", f"-I{root}/include", f"-I{root}/include/vltstd"]


def _compile_cached(output_name: str, arguments: Sequence[str], sources: Mapping[str, str]) -> Path:
    """Compile the last of `sources`, which includes the others, and return the output's path."""
    versions, flags = get_compiler_config()
    arguments = [*flags, *arguments, [*sources][-1], "-o", output_name]
    path = BUILD_DIRECTORY / compute_digest([versions, *arguments, *sources.values()]) / output_name
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        (path.parent / "lock").open("w") as lock,
        tempfile.TemporaryDirectory() as temporary_directory,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's workers all build the same library first
        if not path.exists():
            write_texts(Path(temporary_directory), sources)
            tools.run_tool("g++", arguments, Path(temporary_directory))
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(Path(temporary_directory, output_name).read_bytes())
    return path


def _compile_object(header: str, flags: Sequence[str], sources: Mapping[str, str]) -> Path:
    precompiled = _compile_cached("first.h.gch", [*flags, "-x", "c++-header"], {"first.h": header})
    return _compile_cached(
        "part.o", [*flags, "-include", str(precompiled.with_suffix("")), "-c"], sources
    )


def compile_rtl_object(
    directory: Path, top: str, sources: Sequence[str], options: Sequence[str]
) -> Path:
    public_ports = (f'public_flat_rw -module "{top}" -var "{port}"\n' for port in _PORTS)
    write_texts(directory, {"ports.vlt": "".join(["`verilator_config\n", *public_ports])})
    arguments = [
        *("--cc", "--vpi", "--assert", "--prefix", "Vtop", "--top", top, "--timescale", "1ns/1ns"),
        *("--x-initial", "unique", "--output-split", "0", "-Wno-ENUMVALUE", *options),
    ]
    tools.run_tool("verilator", [*arguments, "ports.vlt", *sources], directory)
    paths = sorted(
        path for path in (directory / "obj_dir").iterdir() if path.suffix in (".cpp", ".h")
    )
    model = {path.name: path.read_text() for path in [*paths, _MAIN]}
    coverage_define = f"#define VM_COVERAGE {int('--coverage-line' in options)}\n"
    model["all.cpp"] = coverage_define + _format_includes(
        [name for name in model if name.endswith(".cpp")]
    )
    return _compile_object(
        _format_includes([f"{name}.h" for name in _LIBRARY]), ["-std=c++17"], model
    )


def compile_hls_object(sources: Mapping[str, str]) -> Path:
    max_width_define = re.findall(r"#define AP_INT_MAX_W \d+\n", sources["skipflow_top.cpp"])[0]
    header = max_width_define + _format_includes(
        ["ap_int.h", "hls_stream.h", "algorithm", "fstream", "vector"]
    )
    # An index out of range stops the simulator with SIGILL.
    sanitizer_flags = ["-fsanitize=bounds", "-fsanitize-undefined-trap-on-error"]
    return _compile_object(
        header, ["-std=c++14", *sanitizer_flags, *cxx.get_include_flags()], sources
    )


def link_simulator(objects: Sequence[Path], simulator: Path) -> None:
    library_sources = {"library.cpp": _format_includes([f"{name}.cpp" for name in _LIBRARY])}
    library = _compile_cached(
        "library.so", ["-std=c++17", "-DVM_VPI=1", "-shared", "-fPIC"], library_sources
    )
    libraries = [library, config.libs_dir / "libcocotbvpi_verilator.so"]
    arguments = [*objects, *libraries, f"-Wl,-rpath,{config.libs_dir}", "-o", simulator]
    linker_flags = ["-fuse-ld=gold"] if shutil.which("ld.gold") else []
    tools.run_tool("g++", [*linker_flags, *map(str, arguments)], simulator.parent)

"""`make lint` for the RTL: Verilator's warnings, slang's errors, and Vivado's synthesis subset."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pyslang
from pyslang import ast

from cosim.sources import read_all_rtl_sources, select_dependencies
from cosim.test_network import build_branching_network, build_chain_network, build_engine_network
from cosim.vivado_subset import find_unsupported_constructs, parse_sources
from skipflow.hardware.codegen.wrappers import generate_dma_shell, generate_wrapped_kernels
from skipflow.toolchain import tools

RTL_DIRECTORY = Path(__file__).parents[1] / "rtl"


def list_modules() -> list[str]:
    """Return the name of every module in rtl/."""
    return [Path(name).stem for name in read_all_rtl_sources() if not name.endswith("_pkg.sv")]


def generate_designs() -> Iterator[tuple[dict[str, str], list[str]]]:
    """Yield the files and top modules of rtl/ itself and of each kind of generated wrapper."""
    accelerators = [
        build_branching_network(),
        build_chain_network("column"),
        build_engine_network(),
    ]
    yield read_all_rtl_sources(), list_modules()
    yield generate_wrapped_kernels(accelerators[0], "accelerator"), ["accelerator"]
    yield (
        generate_wrapped_kernels(replace(accelerators[1], boundary_fifo_depth=128), "finn_node"),
        ["finn_node"],
    )
    yield generate_dma_shell(accelerators, "shell"), ["shell"]


def find_elaboration_errors(files: Mapping[str, str], top_modules: list[str]) -> list[str]:
    """Return slang's report of each error in `files`, elaborated from `top_modules`."""
    options = ast.CompilationOptions()
    options.topModules = set(top_modules)
    compilation = ast.Compilation(pyslang.Bag([options]))
    for tree in parse_sources(files):
        compilation.addSyntaxTree(tree)
    return [
        pyslang.DiagnosticEngine.reportAll(compilation.sourceManager, [diagnostic])
        for diagnostic in compilation.getAllDiagnostics()
        if diagnostic.isError()
    ]


def find_errors() -> list[str]:
    """Return the distinct messages of both pyslang checks, over every design."""
    messages = []
    for files, top_modules in generate_designs():
        messages += find_elaboration_errors(files, top_modules) + find_unsupported_constructs(files)
    return list(dict.fromkeys(messages))


if __name__ == "__main__":
    paths = {path.name: str(path) for path in RTL_DIRECTORY.rglob("*.sv")}
    sources, waivers = read_all_rtl_sources(), [*map(str, RTL_DIRECTORY.rglob("*.vlt"))]
    for module in list_modules():
        files = [paths[name] for name in select_dependencies(f"{module}.sv", sources)]
        arguments = ["--lint-only", "-Wall", "--top", module, *waivers, *files]
        tools.run_tool("verilator", arguments, RTL_DIRECTORY)
    sys.exit("\n".join(find_errors()) or None)

"""Runs the packaged Tcl scripts in Vitis HLS and Vivado, each in its own directory."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from skipflow.hardware.boards import Board
from skipflow.hardware.codegen.rtl_top import TOP_MODULE
from skipflow.toolchain import tcl, tools
from skipflow.util.errors import SkipflowError
from skipflow.util.files import write_texts

SHELL_MODULE = "skipflow_shell"  # the Verilog module around rtl/sf_dma_shell.sv
SOURCE_DIRECTORY = "src"  # of an IP directory
_VIVADO_COMMAND = ["vivado", "-mode", "batch", "-notrace", "-source"]


class Flow(NamedTuple):
    """How kernels are packaged as an IP.

    Attributes:
        script: The Tcl script's file name.
        ip: The packaged IP's path, relative to the build directory.
        library: The vendor and library of the IP's VLNV.
    """

    script: str
    ip: str
    library: str

    def format_vlnv(self, top: str) -> str:
        """Return the vendor:library:name:version of the IP whose top module is `top`."""
        return f"{self.library}:{top}:1.0"


FLOWS = {
    "rtl": Flow("package_ip.tcl", "ip", "skipflow:kernels"),
    "hls": Flow("hls_synth.tcl", "hls/solution/impl/ip", "xilinx.com:hls"),
}


def find_hls_command() -> list[str] | None:
    """Locate Vitis HLS.

    Returns:
        The command that runs a Tcl script (vitis_hls, or vitis-run from 2025.1), or None.
    """
    commands = ["vitis_hls", "-f"], ["vitis-run", "--mode", "hls", "--tcl"]
    return next((command for command in commands if shutil.which(command[0])), None)


def prepare_kernels(
    directory: Path,
    flow_name: str,
    sources: Mapping[str, str],
    board: Board,
    clock_ns: float,
    top: str = TOP_MODULE,
    streams: Sequence[str] = ("frame_V", "in0_V", "out0_V"),
    double_rate: bool = False,
) -> None:
    """Write the sources, constraints and scripts for `build_kernels`.

    Args:
        directory: The build directory.
        flow_name: A key of `FLOWS`.
        sources: Each source's text by file name.
        board: The target board.
        clock_ns: The clock period in nanoseconds.
        top: The name of the top module or function.
        streams: The names of its AXI-Stream ports.
        double_rate: Whether the top module has the input `ap_clk2x`.
    """
    clock_ns = 2 * round(clock_ns / 2, 3)  # Vivado rounds each clock's period to picoseconds
    paths = [f"{SOURCE_DIRECTORY}/{name}" for name in sources]
    variables = {"top": top, "part": board.part, "clock_ns": clock_ns}
    variables |= {"streams": list(streams), "files": paths}
    scripts = tcl.generate_settings_file(variables) | tcl.read_script(FLOWS[flow_name].script)
    scripts |= tcl.read_script("implement.tcl")
    write_texts(directory, scripts | {"clocks.xdc": _format_constraints(clock_ns, double_rate)})
    write_texts(directory / SOURCE_DIRECTORY, sources)


def _format_constraints(clock_ns: float, double_rate: bool) -> str:
    lines = ["# For out-of-context synthesis only. In a project, the clock's source defines it."]
    periods = {"ap_clk": clock_ns}
    if double_rate:
        lines.append("# The rising edges are aligned. Paths between the two clocks must be timed.")
        periods["ap_clk2x"] = clock_ns / 2
    for name, period in periods.items():
        lines.append(f"create_clock -name {name} -period {period:.3f} [get_ports {name}]")
    return "".join(f"{line}\n" for line in lines)


def build_kernels(directory: Path, flow_name: str) -> None:
    """Package the kernels as an IP.

    Args:
        directory: The directory that `prepare_kernels` wrote.
        flow_name: A key of `FLOWS`.

    Raises:
        SkipflowError: Vivado or Vitis HLS is missing or fails, or an HLS loop is not pipelined.
    """
    if not (command := find_hls_command() if flow_name == "hls" else _VIVADO_COMMAND):
        raise SkipflowError("Vitis HLS is not on the PATH; source its settings64.sh")
    _run_script(command, FLOWS[flow_name].script, directory)


def implement_kernels(directory: Path) -> tuple[str, str]:
    """Synthesize, place and route the kernels out of context.

    Args:
        directory: The directory that `prepare_kernels` wrote. For HLS, after `build_kernels`.

    Returns:
        The text of the utilization report and of the timing summary.

    Raises:
        SkipflowError: Vivado is missing or fails.
    """
    tools.run_tool(_VIVADO_COMMAND[0], [*_VIVADO_COMMAND[1:], "implement.tcl"], directory)
    return (directory / "utilization.rpt").read_text(), (directory / "timing.rpt").read_text()


def find_slow_loops(directory: Path) -> list[str]:
    """List the loops with an initiation interval above 1, which hls_synth.tcl found.

    Args:
        directory: The build directory, after `build_kernels`.

    Returns:
        The names of the functions that contain such a loop.
    """
    path = directory / "slow_loops.txt"
    return path.read_text().split() if path.exists() else []


def run_sign_off(directory: Path, project: Path) -> None:
    """Check the routed design, and write its timing and utilization reports.

    Args:
        directory: The directory for the reports.
        project: The Vivado project file.

    Raises:
        SkipflowError: Timing is not met, a memory file was not read, or Vivado fails.
    """
    settings = tcl.generate_settings_file({"project": project})
    write_texts(directory, settings | tcl.read_script("sign_off.tcl"))
    run_vivado("sign_off.tcl", directory)


def run_vivado(script: str, directory: Path) -> None:
    """Run the Tcl file `script` of `directory` there, or raise SkipflowError if Vivado fails."""
    _run_script(_VIVADO_COMMAND, script, directory)


def _run_script(command: list[str], script: str, directory: Path) -> None:
    try:
        tools.run_tool(command[0], [*command[1:], script], directory)
    except SkipflowError as error:
        raise SkipflowError(f"{error} (in {directory})") from error

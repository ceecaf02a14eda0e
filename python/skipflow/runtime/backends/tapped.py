"""Simulators whose last outputs are the results of all layers, in order."""

import warnings
from dataclasses import replace
from pathlib import Path

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.codegen import rtl_top, verilog
from skipflow.hardware.ops import build_kernel_chain
from skipflow.hardware.streams import OutputStream
from skipflow.runtime.backends import simulated
from skipflow.toolchain import simulators, verilator

_TOP_MODULE = "skipflow_tapped"


def build_rtl_simulator(
    accelerator: Accelerator, hdl_directory: Path | None = None
) -> simulated.Simulator:
    """Build the unchanged top level inside a module that observes its internal streams.

    Args:
        accelerator: The accelerator to simulate.
        hdl_directory: Its stored sources and memory files, which are simulated if they exist.

    Raises:
        SkipflowError: Verilator is missing, or the build fails.
    """
    streams, taps = [*accelerator.output_streams], {}
    for index, (layer, plan) in enumerate(accelerator.planned_layers):
        kernel, beats = build_kernel_chain(layer, plan)[-1], plan.folding.count_output_beats(layer)
        channels = kernel.output_widths.data // layer.output.value_range.bits
        streams.append(OutputStream(len(streams), layer.output, channels, beats))
        taps[f"layer{index}_{kernel.role}"] = streams[-1]
    files = _read_stored_files(hdl_directory, taps) or rtl_top.generate_files(accelerator)
    files[f"{_TOP_MODULE}.sv"] = _generate_wrapper(accelerator, taps)
    outputs = {stream.port: stream.bits for stream in streams}
    header = simulators.generate_port_header(accelerator.input_ports, outputs)
    executable = verilator.build_simulator(files | header, _TOP_MODULE)
    return simulated.Simulator(accelerator, executable, streams, files)


def build_hls_simulator(accelerator: Accelerator) -> simulated.Simulator:
    """Build the HLS kernels with an output port at each layer. They have no timing to disturb."""
    network = accelerator.network
    network = replace(network, outputs=tuple(layer.output for layer in network.layers))
    return simulated.build_hls_simulator(replace(accelerator, network=network))


def _read_stored_files(directory: Path | None, taps: dict[str, OutputStream]) -> dict[str, str]:
    """Return the files in `directory`, or none unless its top level has the streams `taps`."""
    if directory is None or not (top_path := directory / f"{rtl_top.TOP_MODULE}.sv").is_file():
        return {}
    top = top_path.read_text(errors="replace")
    if not all(f"[{stream.bits - 1}:0] {name}_tdata;" in top for name, stream in taps.items()):
        warnings.warn(
            f"{top_path} is from another version of skipflow, so newly generated RTL is verified "
            "instead; compile the design again to update it",
            stacklevel=2,
        )
        return {}
    paths = sorted(directory.glob("*.sv"), key=lambda path: (path.stem != "sf_pkg", path.name))
    paths += directory.glob("*.mem")
    return {path.name: path.read_text(errors="replace") for path in paths}


def _generate_wrapper(accelerator: Accelerator, taps: dict[str, OutputStream]) -> str:
    """Return a module whose additional ports are valid in each handshake of an internal stream."""
    ports = rtl_top.declare_ports(accelerator)
    body = [verilog.format_instance(rtl_top.TOP_MODULE, "u_top", {}, [".*"])]
    for name, stream in taps.items():
        ports |= verilog.declare_stream_ports(stream.port, stream.bits, is_input=False)
        body.append(f"assign {stream.port}_TDATA = u_top.{name}_tdata;")
        body.append(f"assign {stream.port}_TVALID = u_top.{name}_tvalid && u_top.{name}_tready;")
    return verilog.format_module(_TOP_MODULE, ports, body, accelerator.double_rate)

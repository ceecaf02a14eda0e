"""Generates the RTL's top level: the wiring between the hand-written kernels.

No name from the model reaches the Verilog; layers are numbered.
"""

from collections.abc import Iterable
from pathlib import Path

from skipflow.hardware.accelerator import Accelerator, TopLevel
from skipflow.hardware.bits import FRAME_HEADER_BITS
from skipflow.hardware.codegen import verilog
from skipflow.hardware.kernels.base import BeatWidths
from skipflow.hardware.netlist import Cell, Netlist, build_header_netlist, build_rtl_netlist

TOP_MODULE = "skipflow_top"
_KERNELS = Path(__file__).parents[1] / "rtl"


def read_kernel_sources(*subdirectories: str) -> dict[str, str]:
    """Return the text of each file in rtl/ and in its `subdirectories` by name, packages first."""
    paths = [
        path for name in (".", *subdirectories) for path in sorted(_KERNELS.glob(f"{name}/*.sv"))
    ]
    paths.sort(key=lambda path: not path.stem.endswith("_pkg"))
    return {path.name: path.read_text() for path in paths}


def declare_ports(accelerator: TopLevel) -> dict[str, str]:
    """Return the direction and width of each stream signal of the top level, by name."""
    ports: dict[str, str] = {}
    for port, bits in (accelerator.input_ports | accelerator.output_ports).items():
        ports |= verilog.declare_stream_ports(port, bits, port in accelerator.input_ports)
    return ports


def generate_files(
    accelerator: Accelerator, top: str = TOP_MODULE, memory_prefix: str = ""
) -> dict[str, str]:
    """Generate the RTL of an accelerator.

    Args:
        accelerator: The accelerator.
        top: The name of the top module.
        memory_prefix: The path prefix at which the Verilog reads the memory files.

    Returns:
        The text of each file by name: the sources in compilation order, then the memory files.
    """
    wiring = Wiring(accelerator)
    lines = wiring.declare_streams(wiring.widths)
    consumed = {stream for cell in wiring.cells for stream in cell.inputs}
    signals = _connect_ports(
        accelerator, wiring.pixels, {*consumed, *wiring.header_streams.values()}
    )
    lines += [f"assign {signal} = {value};" for signal, value in signals.items()]
    ports = declare_ports(accelerator)
    return wiring.generate_module(top, ports, lines, wiring.cells, memory_prefix)


class Wiring:
    """An accelerator's instances and streams.

    Attributes:
        pixels: The netlist of the cells that process pixels.
        cells: The cells that deliver frame headers, then those of `pixels`.
        header_streams: The frame header stream of each cell that reads one, by the cell's name.
        widths: The widths of each stream, by name.
    """

    def __init__(self, accelerator: Accelerator) -> None:
        self._double_rate, self.pixels = accelerator.double_rate, build_rtl_netlist(accelerator)
        headers = build_header_netlist(accelerator, self.pixels)
        self.cells, self.header_streams = [*headers.cells, *self.pixels.cells], headers.sinks
        self.widths = {
            name: cell.kernel.output_widths for cell in self.cells for name in cell.outputs
        }
        for source in accelerator.input_streams:
            self.widths[source.frame_port] = BeatWidths(FRAME_HEADER_BITS)
            self.widths[source.port] = BeatWidths(source.bits)

    def declare_streams(self, streams: Iterable[str]) -> list[str]:
        """Return the declarations of the signals of `streams`."""
        lines = []
        for stream in streams:
            fields = self.widths[stream]._asdict().items()
            lines += [f"logic [{bits - 1}:0] {stream}_t{key};" for key, bits in fields if bits]
            lines.append(f"logic {stream}_tvalid, {stream}_tready;")
        return lines

    def generate_module(
        self,
        name: str,
        ports: dict[str, str],
        declarations: list[str],
        cells: list[Cell],
        memory_prefix: str = "",
    ) -> dict[str, str]:
        """Return the files of the module `name`, which has `declarations` and then `cells`."""
        lines, memories = list(declarations), dict[str, str]()
        for cell in cells:
            kernel = cell.kernel.build_rtl_instance()
            parameters = kernel.resolve_parameters(memory_prefix + cell.name)
            for key in sorted({"SKIP", "ENGINE"} & parameters.keys()):
                parameters[key] = f"sf_pkg::{key.lower()}_e'({parameters[key]})"
            wires = _connect_cell(cell, self.header_streams.get(cell.name), self.widths)
            if cell.kernel.has_fast_clock:
                wires.append(f".clk2x_i({'ap_clk2x' if self._double_rate else 'ap_clk'})")
            if kernel.module == "sf_fifo":
                wires += [".s_ready_next_o()", ".room_o()"]
            lines.append(
                verilog.format_instance(kernel.module, f"u_{cell.name}", parameters, wires)
            )
            memories |= kernel.generate_memory_files(cell.name)
        text = verilog.format_module(name, ports, lines, self._double_rate)
        return read_kernel_sources() | {f"{name}.sv": text} | memories


def _connect_ports(accelerator: Accelerator, pixels: Netlist, consumed: set[str]) -> dict[str, str]:
    """Return the assignments that connect the top-level ports to the internal streams."""
    signals, outputs = {}, pixels.sinks
    for port, bits in accelerator.input_ports.items():
        signals[f"{port}_tdata"] = f"{port}_TDATA[{bits - 1}:0]"
        signals[f"{port}_tvalid"] = f"{port}_TVALID"
        signals[f"{port}_TREADY"] = f"{port}_tready" if port in consumed else "1'b1"
    for source in accelerator.input_streams if accelerator.boundary_fifo_depth else ():
        _, height, width = source.tensor.shape
        signals[f"{source.frame_port}_tdata"] = f"{{16'd0, 16'd{height}, 16'd{width}}}"
        signals[f"{source.frame_port}_tvalid"] = "1'b1"
    for port, bits in accelerator.output_ports.items():
        signals[f"{port}_TDATA"] = f"{verilog.round_up_to_bytes(bits)}'({outputs[port]}_tdata)"
        signals[f"{port}_TVALID"] = f"{outputs[port]}_tvalid"
        signals[f"{outputs[port]}_tready"] = f"{port}_TREADY"
    return signals


def _connect_cell(cell: Cell, frame: str | None, widths: dict[str, BeatWidths]) -> list[str]:
    streams = {"s_frame": frame} if frame else {}
    streams |= zip(("s", "s_other"), cell.inputs, strict=False)
    streams |= zip(("m", "m_other"), cell.outputs, strict=False)
    wires = [".clk_i(ap_clk)", ".rst_ni(ap_rst_n)"]
    for port, stream in streams.items():
        forward, backward = "io" if port.startswith("s") else "oi"
        fields = [field for field, bits in widths[stream]._asdict().items() if bits]
        if port == "s" and not cell.kernel.has_user_input:
            fields = ["data"]
        wires += [f".{port}_t{field}_{forward}({stream}_t{field})" for field in (*fields, "valid")]
        wires.append(f".{port}_tready_{backward}({stream}_tready)")
    return wires

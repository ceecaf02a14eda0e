"""Generates the engine's top level, which names each AXI port's signals for Vivado."""

from skipflow.hardware.boards import Board
from skipflow.hardware.codegen import verilog
from skipflow.hardware.codegen.rtl_top import TOP_MODULE, read_kernel_sources
from skipflow.hardware.shared.config import EngineConfig

CONTROL_BUS = "s_axi_control"
_RAM_DEFAULT, _RAM_ULTRA = 0, 2  # sf_pkg::ram_style_e; the top level is plain Verilog, for Vivado
# The width of each signal that the master drives, and of each that the slave drives.
_CONTROL_SIGNALS = (
    {"awaddr": 6, "awvalid": 1, "wdata": 32, "wstrb": 4, "wvalid": 1, "bready": 1}
    | {"araddr": 6, "arvalid": 1, "rready": 1},
    {"awready": 1, "wready": 1, "bresp": 2, "bvalid": 1}
    | {"arready": 1, "rdata": 32, "rresp": 2, "rvalid": 1},
)
_ADDRESS_SIGNALS = {"addr": 40, "len": 8, "size": 3, "burst": 2, "cache": 4, "prot": 3, "valid": 1}
_MEMORY_SIGNALS = (
    {channel + name: bits for channel in ("ar", "aw") for name, bits in _ADDRESS_SIGNALS.items()}
    | {"rready": 1, "wdata": 128, "wstrb": 16, "wlast": 1, "wvalid": 1, "bready": 1},
    {"arready": 1, "rdata": 128, "rresp": 2, "rlast": 1, "rvalid": 1}
    | {"awready": 1, "wready": 1, "bresp": 2, "bvalid": 1},
)
# Full beats of an INCR burst; normal, non-cacheable and bufferable; unprivileged data.
_ADDRESS_CONSTANTS = {"size": "3'd4", "burst": "2'b01", "cache": "4'b0011", "prot": "3'b000"}


def list_memory_buses(config: EngineConfig) -> list[str]:
    return [f"m_axi_ddr{index}" for index in range(config.port_count)]


def generate_engine_files(
    config: EngineConfig, board: Board, top: str = TOP_MODULE
) -> dict[str, str]:
    """Return the text of the kernels and of the top level `top`, by file name."""
    buses, ports = list_memory_buses(config), _declare_bus(CONTROL_BUS, *_CONTROL_SIGNALS)
    body = [f"wire [{config.port_count - 1}:0] wstrb;", "wire [7:0] arlen, awlen;"]
    body.append(f"assign {{{CONTROL_BUS}_bresp, {CONTROL_BUS}_rresp}} = 4'b0;")
    for index, bus in enumerate(buses):
        ports |= _declare_bus(bus, *reversed(_MEMORY_SIGNALS))
        values = {"rready": "1'b1", "bready": "1'b1", "wstrb": f"{{16{{wstrb[{index}]}}}}"}
        for channel in ("ar", "aw"):
            values[f"{channel}len"] = f"{channel}len"
            values |= {channel + name: value for name, value in _ADDRESS_CONSTANTS.items()}
        body += [f"assign {bus}_{name} = {value};" for name, value in values.items()]

    def join_ports(signal: str) -> str:
        return "{" + ", ".join(f"{bus}_{signal}" for bus in reversed(buses)) + "}"

    connections = {"clk_i": "ap_clk", "clk2x_i": "ap_clk2x" if config.double_rate else "1'b0"}
    connections["rst_ni"] = "ap_rst_n"
    for signals, suffix in zip(_CONTROL_SIGNALS, "io", strict=True):
        names = (name for name in signals if name not in ("wstrb", "bresp", "rresp"))
        connections |= {f"s_{name}_{suffix}": f"{CONTROL_BUS}_{name}" for name in names}
    for name in ("araddr", "arvalid", "awaddr", "awvalid", "wdata", "wlast", "wvalid"):
        connections[f"{name}_o"] = join_ports(name)
    for name in ("arready", "rdata", "rvalid", "awready", "wready", "bvalid"):
        connections[f"{name}_i"] = join_ports(name)
    connections |= {f"{name}_o": name for name in ("arlen", "awlen", "wstrb")}
    connections |= {f"{channel}error_i": join_ports(f"{channel}resp[1]") for channel in "rb"}
    parameters = {
        "ID": f"32'h{config.identity:08x}",
        "PORTS": config.port_count,
        "LANES": config.lanes,
        "PARTS": config.parts,
        "WEIGHT_ROWS": config.weight_rows,
        "DOUBLE_RATE": f"1'b{config.double_rate:d}",
        "PRIMITIVE": "1'b1",
        "SUM_DEPTH": config.sum_depth,
        "ACTIVATION_WORDS": config.activation_words,
        "ACTIVATION_STYLE": _RAM_ULTRA if board.uram else _RAM_DEFAULT,
    }
    wires = (f".{port}({signal})" for port, signal in connections.items())
    body.append(verilog.format_instance("sf_engine", "u_engine", parameters, wires))
    module = verilog.format_module(top, ports, body, config.double_rate)
    return read_kernel_sources("shared") | {f"{top}.v": module}


def _declare_bus(bus: str, inputs: dict[str, int], outputs: dict[str, int]) -> dict[str, str]:
    return {
        f"{bus}_{name}": f"{direction} wire" + f" [{bits - 1}:0]" * (bits > 1)
        for direction, signals in (("input", inputs), ("output", outputs))
        for name, bits in signals.items()
    }

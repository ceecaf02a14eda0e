"""Generates the real-time deblurrer's top level: the wiring between its hand-written modules."""

from collections.abc import Mapping

from skipflow.hardware.accelerator import Accelerator, TopLevel
from skipflow.hardware.bits import FRAME_HEADER_BITS
from skipflow.hardware.codegen import rtl_top, verilog
from skipflow.hardware.kernels.base import RtlInstance

RTL_SUBDIRECTORY = "deblur"
#: The modules besides the network, the tile restorer and the edge engine.
INTERCONNECT_MODULES = ("sf_host_port", "sf_network_arbiter")

_CLOCKING = (".clk_i(ap_clk)", ".rst_ni(ap_rst_n)")
_CLIENTS = ("edges", "restorer", "host")  # of the network, by priority
_NETWORK_BITS = {"frame": FRAME_HEADER_BITS, "pixel": 8, "result": 8}
_STREAM_BITS = {
    **{"tile": 64, "tap": 16, "blurred": 96, "restored": 32},
    **{"edge_frame": FRAME_HEADER_BITS, "edge_pixel": 24, "strength": 32},
    **{
        f"{owner}_{stream}": bits
        for owner in (*_CLIENTS, "network")
        for stream, bits in _NETWORK_BITS.items()
    },
}
# The stream at each port of each instance.
_CONNECTIONS = {
    "host": {
        **{"s_frame": "frame_V", "s": "in0_V", "m": "out0_V", "m_tile": "tile", "m_tap": "tap"},
        **{"m_blurred": "blurred", "s_restored": "restored", "s_strength": "strength"},
        **{"m_edge_frame": "edge_frame", "m_edge_pixel": "edge_pixel"},
        **{"m_network_frame": "host_frame", "m_network": "host_pixel", "s_network": "host_result"},
    },
    "restorer": {
        **{"s_tile": "tile", "s_tap": "tap", "s_pixel": "blurred", "m_pixel": "restored"},
        **{"m_frame": "restorer_frame", "m_network": "restorer_pixel"},
        **{"s_network": "restorer_result"},
    },
    "edges": {
        **{"s_frame": "edge_frame", "s": "edge_pixel", "m": "strength"},
        **{"m_network_frame": "edges_frame", "m_network": "edges_pixel"},
        **{"s_network": "edges_result"},
    },
}
_UNUSED_OUTPUTS = {"restorer": ".m_pixel_tlast_o()", "edges": ".m_tlast_o()"}


def generate_files(
    top_level: TopLevel,
    network: Accelerator,
    instances: Mapping[str, RtlInstance],
    name: str,
    memory_prefix: str,
) -> dict[str, str]:
    """Generate the RTL of a real-time deblurrer.

    Args:
        top_level: Its ports.
        network: The network accelerator.
        instances: The tile restorer and any edge engine, as "restorer" and "edges".
        name: The name of the top module.
        memory_prefix: The path prefix at which the Verilog reads the memory files.

    Returns:
        The text of each file by name, with the sources in compilation order.
    """
    files = rtl_top.read_kernel_sources(RTL_SUBDIRECTORY)
    files |= rtl_top.generate_files(network, f"{name}_network", memory_prefix)
    lines = [
        f"logic [{bits - 1}:0] {stream}_TDATA;\nlogic {stream}_TVALID, {stream}_TREADY;"
        for stream, bits in _STREAM_BITS.items()
    ]
    for role, instance in {"host": RtlInstance("sf_host_port", {}), **instances}.items():
        wires = [*_CLOCKING, *filter(None, [_UNUSED_OUTPUTS.get(role)])]
        for port, stream in _CONNECTIONS[role].items():
            wires += verilog.connect_stream(port, *_list_signals(stream))
        parameters = instance.resolve_parameters(memory_prefix + role)
        lines.append(verilog.format_instance(instance.module, f"u_{role}", parameters, wires))
        files |= instance.generate_memory_files(role)
    if "edges" not in instances:
        for port, stream in _CONNECTIONS["edges"].items():
            data, valid, ready = _list_signals(stream)
            lines.append(f"assign {ready if port[0] == 's' else f'{{{data}, {valid}}}'} = '0;")
    lines += [*_format_arbiter(), _format_network(f"{name}_network")]
    text = verilog.format_module(name, rtl_top.declare_ports(top_level), lines)
    return files | {f"{name}.sv": text}


def _list_signals(stream: str) -> list[str]:
    return [f"{stream}_{end}" for end in ("TDATA", "TVALID", "TREADY")]


def _format_arbiter() -> list[str]:
    def concat_clients(stream: str) -> list[str]:
        signals = (_list_signals(f"{client}_{stream}") for client in reversed(_CLIENTS))
        return [f"{{{', '.join(group)}}}" for group in zip(*signals, strict=True)]

    wires = [*_CLOCKING]
    for port, stream in {"s_frame": "frame", "s_pixel": "pixel"}.items():
        wires += verilog.connect_stream(port, *concat_clients(stream))
    wires += verilog.connect_stream("m_result", "result", *concat_clients("result")[1:])
    for port, stream in {"m_frame": "frame", "m_pixel": "pixel", "s_result": "result"}.items():
        wires += verilog.connect_stream(port, *_list_signals(f"network_{stream}"))
    return [
        "logic [7:0] result;",
        *(f"assign {client}_result_TDATA = result;" for client in _CLIENTS),
        verilog.format_instance(
            "sf_network_arbiter", "u_arbiter", {"CLIENTS": len(_CLIENTS)}, wires
        ),
    ]


def _format_network(module: str) -> str:
    wires = [".ap_clk", ".ap_rst_n"]
    for port, stream in {"frame_V": "frame", "in0_V": "pixel", "out0_V": "result"}.items():
        pairs = zip(_list_signals(port), _list_signals(f"network_{stream}"), strict=True)
        wires += [f".{inner}({outer})" for inner, outer in pairs]
    return verilog.format_instance(module, "u_network", {}, wires)

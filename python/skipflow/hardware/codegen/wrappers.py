"""Plain Verilog wrappers, because a Vivado block design cannot instantiate SystemVerilog."""

from collections.abc import Sequence

from skipflow.hardware.accelerator import Accelerator, TopLevel
from skipflow.hardware.bits import FRAME_HEADER_BITS
from skipflow.hardware.codegen import rtl_top, verilog

BLOCK_BITS = 12  # the DMA engines move blocks of 2**BLOCK_BITS beats

_MAX_INPUT_BITS = 256  # twice the memory port's width; more would only pad narrow pixels
_CLOCKING = (".clk_i(ap_clk)", ".rst_ni(ap_rst_n)")
# Each AXI-Lite signal's width, negative for an output.
_AXI_LITE = {
    **{"AWADDR": 5, "AWVALID": 1, "AWREADY": -1, "WDATA": 32, "WVALID": 1, "WREADY": -1},
    **{"BVALID": -1, "BREADY": 1, "ARADDR": 5, "ARVALID": 1, "ARREADY": -1},
    **{"RDATA": -32, "RVALID": -1, "RREADY": 1},
}
_UNUSED_AXI_LITE = {"WSTRB": 4, "BRESP": -2, "RRESP": -2}


def generate_wrapped_kernels(
    accelerator: Accelerator, name: str, memory_prefix: str = ""
) -> dict[str, str]:
    """Return the files of `rtl_top.generate_files`, with a Verilog top module `name` added."""
    files = rtl_top.generate_files(accelerator, f"{name}_core", memory_prefix)
    return files | generate_wrapper(accelerator, name)


def generate_wrapper(top_level: TopLevel, name: str) -> dict[str, str]:
    """Return the file of a Verilog module `name` that instantiates the module `name`_core."""
    ports = rtl_top.declare_ports(top_level)
    clocks = ("ap_clk", "ap_clk2x") if top_level.double_rate else ("ap_clk",)
    connections = (f".{port}({port})" for port in (*clocks, "ap_rst_n", *ports))
    instance = verilog.format_instance(f"{name}_core", "u_core", {}, connections)
    return {f"{name}.v": verilog.format_module(name, ports, [instance], top_level.double_rate)}


def compute_dma_beat_bytes(accelerators: Sequence[TopLevel]) -> tuple[int, int]:
    """Return the bytes in a beat of the input and of the output DMA. A pixel may span beats."""
    input_bits = min(max(item.input_ports["in0_V"] for item in accelerators), _MAX_INPUT_BITS)
    output_bits = max(item.output_ports["out0_V"] for item in accelerators)
    return -(-input_bits // 8), -(-output_bits // 8)


def generate_dma_shell(accelerators: Sequence[TopLevel], name: str) -> dict[str, str]:
    """Return the files of the DMA shell for `accelerators`, whose Verilog top module is `name`."""
    in_bits, out_bits = (8 * count for count in compute_dma_beat_bytes(accelerators))
    ports = {
        f"s_axilite_{signal}": f"{'in' if bits > 0 else 'out'}put wire"
        + (f" [{abs(bits) - 1}:0]" if abs(bits) > 1 else "")
        for signal, bits in (_AXI_LITE | _UNUSED_AXI_LITE).items()
    }
    connections = [*_CLOCKING]
    for signal, bits in _AXI_LITE.items():
        connections.append(f".{signal.lower()}_{'i' if bits > 0 else 'o'}(s_axilite_{signal})")
    ports |= verilog.declare_stream_ports("in0_V", in_bits, True)
    ports |= verilog.declare_stream_ports("out0_V", out_bits, False)
    connections += verilog.connect_stream("s", "in0_V_TDATA", "in0_V_TVALID", "in0_V_TREADY")
    connections += verilog.connect_stream("m", "out0_V_TDATA", "out0_V_TVALID", "out0_V_TREADY")
    # The shell has a slot for each ID. The slots of one accelerator share its streams.
    identities = [identity for item in accelerators for identity in item.identities]
    count, first_slot = len(identities), 0
    body = [
        f"wire [{FRAME_HEADER_BITS - 1}:0] frame;",
        f"wire [{in_bits - 1}:0] beat;",
        f"wire [{count * out_bits - 1}:0] results;",
        f"wire [{count - 1}:0] frame_valid, frame_ready, beat_valid, beat_ready;",
        f"wire [{count - 1}:0] result_valid, result_ready;",
        "assign {s_axilite_BRESP, s_axilite_RRESP} = 4'd0;",
    ]
    for index, accelerator in enumerate(accelerators):
        frame, pixel, result = (f"{name}{index}_V" for name in ("frame", "pixel", "result"))
        pixel_bits = verilog.round_up_to_bytes(accelerator.input_ports["in0_V"])
        ports |= verilog.declare_stream_ports(frame, FRAME_HEADER_BITS, False)
        ports |= verilog.declare_stream_ports(pixel, pixel_bits, False)
        ports |= verilog.declare_stream_ports(result, accelerator.output_ports["out0_V"], True)
        slots = f"[{first_slot} +: {len(accelerator.identities)}]"
        body.append(f"wire beat{index}_ready;")
        body.append(f"assign {frame}_TDATA = frame;")
        body.append(f"assign {frame}_TVALID = |frame_valid{slots};")
        body.append(f"assign {result}_TREADY = |result_ready{slots};")
        beats = ("beat", f"|beat_valid{slots}", f"beat{index}_ready")
        body += _format_pixel_port(index, beats, in_bits, pixel_bits)
        for slot, _ in enumerate(accelerator.identities, first_slot):
            body.append(f"assign frame_ready[{slot}] = {frame}_TREADY;")
            body.append(f"assign beat_ready[{slot}] = beat{index}_ready;")
            body.append(f"assign result_valid[{slot}] = {result}_TVALID;")
            body.append(f"assign results[{slot * out_bits} +: {out_bits}] = {result}_TDATA;")
        first_slot += len(accelerator.identities)
    connections += verilog.connect_stream("m_frame", "frame", "frame_valid", "frame_ready")
    connections += verilog.connect_stream("m_pixel", "beat", "beat_valid", "beat_ready")
    connections += verilog.connect_stream("s_result", "results", "result_valid", "result_ready")
    digits = "".join(f"{identity:016x}" for identity in reversed(identities))
    widths = {"IN_BITS": in_bits, "OUT_BITS": out_bits, "BLOCK_BITS": BLOCK_BITS}
    ids = {"ACCELERATORS": count, "IDS": f"{64 * count}'h{digits}"}
    body.append(verilog.format_instance("sf_dma_shell", "u_shell", widths | ids, connections))
    sources = rtl_top.read_kernel_sources()
    files = {file: sources[file] for file in ("sf_pkg.sv", "sf_upsizer.sv", "sf_dma_shell.sv")}
    return files | {f"{name}.v": verilog.format_module(name, ports, body)}


def _format_pixel_port(
    index: int, beats: Sequence[str], beat_bits: int, pixel_bits: int
) -> list[str]:
    """Return the logic that converts the DMA's `beats` to the pixels of accelerator `index`."""
    data, valid, ready = (f"pixel{index}_V_{end}" for end in ("TDATA", "TVALID", "TREADY"))
    if pixel_bits <= beat_bits:
        pairs = ((data, f"beat[{pixel_bits - 1}:0]"), (valid, beats[1]), (beats[2], ready))
        return [f"assign {signal} = {value};" for signal, value in pairs]
    widths = {"IN_BITS": beat_bits, "BEATS": -(-pixel_bits // beat_bits), "OUT_BITS": pixel_bits}
    connections = [*_CLOCKING, *verilog.connect_stream("s", *beats)]
    connections += verilog.connect_stream("m", data, valid, ready)
    return [verilog.format_instance("sf_upsizer", f"u_gather{index}", widths, connections)]

"""The registers that timing closure depends on, checked on Yosys' word-level netlist."""

import json
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from cosim.stimuli import U4
from cosim.test_network import NetworkBuilder
from skipflow.hardware.codegen.rtl_top import TOP_MODULE, generate_files, read_kernel_sources
from skipflow.hardware.folding import Folding
from skipflow.toolchain import tools
from skipflow.util.files import write_texts

SLANG_OPTIONS = "--ignore-assertions -Wno-undefined-param-override"


class Netlist:
    def __init__(self, directory, files, top, **parameters):
        overrides = " ".join(f"-G {name}={value}" for name, value in parameters.items())
        sources = " ".join(tools.filter_hdl_sources(files))
        script = f"""
            read_verilog -lib +/xilinx/cells_xtra.v
            read_slang {SLANG_OPTIONS} --top {top} {overrides} {sources}
            opt; memory_dff; memory_collect; opt_clean; write_json netlist.json
        """
        write_texts(directory, files | {"netlist.ys": script})
        tools.run_tool("yosys", ["-s", "netlist.ys"], directory)
        module = json.loads((directory / "netlist.json").read_text())["modules"][top]
        self.ports, self.cells = module["ports"], list(module["cells"].values())
        self.registers = [cell for cell in self.cells if "Q" in cell["connections"]]
        self.loads = defaultdict(list)
        for cell in self.cells:
            for port, bits in cell["connections"].items():
                if cell["port_directions"][port] == "input":
                    for bit in bits:
                        self.loads[bit].append(cell)

    def find_cells(self, cell_type):
        return [cell for cell in self.cells if cell["type"] == cell_type]

    def find_combinational_cone(self, bit):
        cone = [bit]
        for source in cone:
            for cell in self.loads[source]:
                cone += set(cell["connections"].get("Y", ())).difference(cone)
        return set(cone)

    def get_register_outputs(self, bits):
        """Assert that only registers read `bits`, and return those registers' outputs."""
        loads = [cell for bit in bits for cell in self.loads[bit]]
        assert loads and all("Q" in cell["connections"] for cell in loads)
        pairs = (
            zip(cell["connections"]["D"], cell["connections"]["Q"], strict=True) for cell in loads
        )
        return {output for pair in pairs for source, output in pair if source in bits}


@pytest.mark.parametrize("boundary_fifo_depth", [0, 4], ids=["standalone", "finn-node"])
def test_output_tready_reaches_only_the_register_slice(tmp_path, boundary_fifo_depth):
    builder = NetworkBuilder((1, 4, 4), U4)
    builder.add_conv(
        "0",
        input_channels=1,
        output_channels=2,
        input_range=U4,
        output_range=U4,
        folding=Folding(1, 1, 1, False),
    )
    accelerator = replace(builder.build_accelerator(), boundary_fifo_depth=boundary_fifo_depth)
    netlist = Netlist(tmp_path, generate_files(accelerator), TOP_MODULE)
    cone = netlist.find_combinational_cone(*netlist.ports["out0_V_TREADY"]["bits"])
    loads = {id(cell): cell for bit in cone for cell in netlist.loads[bit]}.values()
    assert not [cell for cell in loads if cell["type"] == "$mem_v2"]
    flip_flop_count = sum(len(cell["connections"].get("Q", ())) for cell in loads)
    assert 0 < flip_flop_count <= accelerator.output_streams[0].bits + 2


def test_compactor_high_fanout_enables_are_registered(tmp_path):
    netlist = Netlist(tmp_path, read_kernel_sources(), "sf_compactor", ELEMENT_COUNT=96, LANES=4)
    register_outputs = {bit for cell in netlist.registers for bit in cell["connections"]["Q"]}
    fanouts = Counter()
    for cell in netlist.registers:
        for enable in cell["connections"].get("EN", ()):
            fanouts[enable] += len(cell["connections"]["Q"])
    assert fanouts.total() > 3000
    assert sum(count for bit, count in fanouts.items() if bit not in register_outputs) < 128


def test_two_registers_follow_the_multiplier(tmp_path):
    netlist = Netlist(tmp_path, read_kernel_sources(), "sf_dsp", IS_FIRST=1, A_BITS=22, SUM_BITS=31)
    (multiplier,) = netlist.find_cells("$mul")
    m_register = netlist.get_register_outputs(multiplier["connections"]["Y"])
    assert len(netlist.get_register_outputs(m_register)) == len(m_register) == 31


@pytest.mark.parametrize(
    ("module", "parameter"),
    [("sf_fifo", "DEPTH"), ("sf_line_buffer", "MAX_WIDTH"), ("sf_upsample", "MAX_WIDTH")],
)
@pytest.mark.parametrize(("depth", "style"), [(64, "distributed"), (128, "block")])
def test_ram_has_style_attribute_and_block_ram_has_output_register(
    tmp_path, module, parameter, depth, style
):
    netlist = Netlist(tmp_path, read_kernel_sources(), module, **{parameter: depth})
    (memory,) = [
        cell for cell in netlist.find_cells("$mem_v2") if int(cell["parameters"]["SIZE"], 2) > 4
    ]
    assert memory["attributes"]["ram_style"] == style
    if style == "block":
        check_output_register(netlist, memory)


def test_block_rom_has_output_register(tmp_path):
    files = read_kernel_sources() | {"rom.mem": "".join(f"{17 * index:x}\n" for index in range(16))}
    netlist = Netlist(tmp_path, files, "sf_rom", BLOCK=1)
    check_output_register(netlist, *netlist.find_cells("$mem_v2"))


def check_output_register(netlist, memory):
    assert memory["parameters"]["RD_CLK_ENABLE"] == "1"
    read_data = memory["connections"]["RD_DATA"]
    assert len(netlist.get_register_outputs(read_data)) == len(read_data)

"""Runs an IP's exported testbench on the netlist that Yosys synthesizes from its RTL."""

import re
from pathlib import Path

from skipflow.deploy.ip.testbench import write_testbench
from skipflow.deploy.ip.writer import write_ip
from skipflow.toolchain import tools, yosys

CELL_MODELS = Path(tools.find_tool("yosys")).resolve().parents[1] / "share/yosys/xilinx/cells_sim.v"
_NETLIST_COMMANDS = "opt_clean -purge\nsetundef -zero -params\nwrite_verilog -noattr netlist.v\n"


def write_netlist_ip(directory, accelerator):
    """Write an IP and its testbench, with the sources replaced by a netlist. Returns the netlist.

    Yosys' block RAM models are empty, so all memories are mapped to LUTs.
    """
    ip = write_ip(directory, accelerator)
    write_testbench(directory, accelerator, ip, is_fixed_size=False)
    paths = [directory / name for name in (*ip["library_sources"], *ip["top_sources"])]
    for path in paths:
        path.write_text(re.sub(r'r[ao]m_style = "(block|ultra)"', "unused", path.read_text()))
    family = accelerator.network.board.family
    names = [path.name for path in paths]
    script = yosys.format_synthesis_script(names, ip["top"], family, synthesis_options=["-nobram"])
    (directory / "netlist.ys").write_text(script + _NETLIST_COMMANDS)
    tools.run_tool("yosys", ["-s", "../netlist.ys"], directory / "src")
    netlist = (directory / "src/netlist.v").read_text()
    assert not re.search(r"(?m)^\s*(RAMB|URAM)", netlist), "the netlist has a cell with no model"
    for path in paths:
        path.write_text("")
    paths[-2].write_text(CELL_MODELS.read_text())
    paths[-1].write_text(netlist)
    return netlist

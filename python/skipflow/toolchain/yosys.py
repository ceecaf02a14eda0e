"""Resource estimates from Yosys. One script serves skipflow's RTL and FINN's."""

import json
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from skipflow.toolchain import tools
from skipflow.util.files import check_cache_writable, get_cache_path, write_json, write_texts

# The LUT count of each cell type that is built from LUTs. Vivado would absorb most inverters.
_LUT_COUNTS = {
    **{f"LUT{inputs}": 1 for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "LUT6_2", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), 4),
    **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM256X1D", "RAM512X1S"), 8),
    **dict.fromkeys(("RAM32X16DR8", "RAM64X8SW"), 8),
}
_SLANG_OPTIONS = (
    *("--unroll-limit 1000000", "--ignore-assertions", "--ignore-timing"),
    "-Wno-undefined-param-override",  # Yosys' black boxes for the primitives have no parameters
)
_SYNTHESIS_SCRIPT = """\
read_verilog -lib +/xilinx/cells_sim.v +/xilinx/cells_xtra.v
read_slang --top {top} {options} {sources}
{synthesis_command} {synthesis_options}
"""
_SYNTHESIS_COMMAND = "synth_xilinx -family {family} -top {top} -flatten -noiopad -noclkbuf"
# Contents do not change how a block ROM is mapped, and formatting them takes seconds for each one.
_REPORT_SCRIPT = """\
setparam -set INIT 0 t:$mem_v2 a:rom_style=block %i
{synthesis_command} -run map_memory:
tee -q -o cells.json stat -json
select -set clocked t:FD* t:DSP* t:RAM* t:SRL* t:URAM* %u %u %u %u
tee -q -o depth.txt ltp @clocked %n
"""
# The fan-in of the cells on the doubled clock, bit by bit, as far as the previous clocked cells.
# `ltp` needs every wire of the selected cells, including their outputs outside the fan-in.
_FAST_CLOCK_SCRIPT = """\
splitnets -ports
select -set fast_cells w:ap_clk2x %co1 @clocked %i
tee -q -a fast_depth.txt ltp @fast_cells %ci1 %ci*:@clocked @clocked %d w:* %u
"""


@dataclass(frozen=True)
class SynthesisEstimate:
    """The resources of a Yosys netlist. The sum of two estimates keeps the greater depth.

    Attributes:
        lut: LUTs, including LUT RAM and shift registers.
        ff: Flip-flops.
        dsp: DSP48 slices.
        bram36: Block RAM, in units of 36 Kib.
        logic_depth: The maximum number of cells between registers, DSPs and memories. A CARRY4 or
            MUXF counts as one.
        uram: UltraRAM blocks.
        fast_logic_depth: The logic depth of the paths that end in the domain of `ap_clk2x`, or 0.
    """

    lut: int
    ff: int
    dsp: int
    bram36: float
    logic_depth: int
    uram: int = 0
    fast_logic_depth: int = 0

    def __add__(self, other: SynthesisEstimate) -> SynthesisEstimate:
        return SynthesisEstimate(
            lut=self.lut + other.lut,
            ff=self.ff + other.ff,
            dsp=self.dsp + other.dsp,
            bram36=self.bram36 + other.bram36,
            logic_depth=max(self.logic_depth, other.logic_depth),
            uram=self.uram + other.uram,
            fast_logic_depth=max(self.fast_logic_depth, other.fast_logic_depth),
        )


def describe_flow() -> str:
    """Return Yosys' version and this module's text, which determine an estimate for given RTL.

    Raises:
        SkipflowError: Yosys is missing or fails.
    """
    return tools.run_tool("yosys", ["--version"], Path.cwd()) + Path(__file__).read_text()


def format_synthesis_script(
    file_names: Iterable[str],
    top: str,
    family: str,
    options: Sequence[str] = (),
    synthesis_options: Sequence[str] = (),
) -> str:
    """Return the Yosys commands that read RTL and map it to a flat netlist.

    Args:
        file_names: The sources, in compilation order. Other files are ignored.
        top: The top module's name.
        family: The device family, as `synth_xilinx` names it.
        options: Additional options for the SystemVerilog front end.
        synthesis_options: Additional options for `synth_xilinx`.
    """
    return _SYNTHESIS_SCRIPT.format(
        top=top,
        synthesis_command=_SYNTHESIS_COMMAND.format(family=family, top=top),
        sources=" ".join(tools.filter_hdl_sources(file_names)),
        options=" ".join([*_SLANG_OPTIONS, *options]),
        synthesis_options=" ".join(synthesis_options),
    )


def estimate_resources(
    files: Mapping[str, str], top: str, family: str, options: Sequence[str] = ()
) -> SynthesisEstimate:
    """Synthesize RTL with Yosys, and count its cells.

    Args:
        files: The text of each source and memory file, by name.
        top: The top module's name.
        family: The device family, as `synth_xilinx` names it.
        options: Additional options for the SystemVerilog front end.

    Returns:
        The resource counts.

    Raises:
        SkipflowError: Yosys is missing or fails.
    """
    script = format_synthesis_script(files, top, family, options, ["-run :map_memory"])
    command = _SYNTHESIS_COMMAND.format(family=family, top=top)
    script += _REPORT_SCRIPT.format(synthesis_command=command)
    if any("ap_clk2x" in text for text in files.values()):
        script += _FAST_CLOCK_SCRIPT
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        write_texts(directory, {**files, "estimate.ys": script, "fast_depth.txt": ""})
        tools.run_tool("yosys", ["-s", "estimate.ys"], directory)
        cells = json.loads((directory / "cells.json").read_text())["design"]["num_cells_by_type"]
        depth, fast_depth = (
            max(map(int, re.findall(r"length=(\d+)", (directory / name).read_text())), default=0)
            for name in ("depth.txt", "fast_depth.txt")
        )

    def count_cells(prefix: str) -> int:
        return sum(count for cell, count in cells.items() if cell.startswith(prefix))

    return SynthesisEstimate(
        lut=sum(_LUT_COUNTS.get(cell, 0) * count for cell, count in cells.items()),
        ff=count_cells("FD"),
        dsp=count_cells("DSP48"),
        bram36=count_cells("RAMB36") + count_cells("RAMB18") / 2,
        logic_depth=depth,
        uram=count_cells("URAM"),
        fast_logic_depth=fast_depth,
    )


def estimate_resources_cached(
    files: Mapping[str, str], top: str, family: str, options: Sequence[str] = ()
) -> SynthesisEstimate:
    """Like `estimate_resources`, but reuse the result of an earlier run on the same sources."""
    scripts = [format_synthesis_script(files, top, family, options), _REPORT_SCRIPT]
    path = get_cache_path("synthesis", [*scripts, *files.values()])
    with suppress(OSError, ValueError, TypeError):
        return SynthesisEstimate(**json.loads(path.read_bytes()))
    check_cache_writable(path)
    estimate = estimate_resources(files, top, family, options)
    write_json(path, asdict(estimate))
    return estimate

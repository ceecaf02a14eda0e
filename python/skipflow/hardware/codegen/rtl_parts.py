"""Divides an accelerator's RTL into modules of consecutive layers, to synthesize them separately.

The parts hold exactly the top level's instances. A stream between two parts is a port of both.
"""

import re
from collections import defaultdict

from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.codegen import rtl_top
from skipflow.hardware.netlist import Cell


def generate_part_files(accelerator: Accelerator, max_luts: float) -> list[dict[str, str]]:
    """Return the files of each part, in the format of `rtl_top.generate_files`.

    Args:
        accelerator: The accelerator.
        max_luts: The most modelled LUTs in a part that has several layers.
    """
    wiring, by_layer = rtl_top.Wiring(accelerator), defaultdict[int, list[Cell]](list)
    for cell in wiring.cells:
        match = re.match(r"layer(\d+)", cell.name)
        by_layer[int(match[1]) if match else 0].append(cell)
    parts: list[list[Cell]] = [[]]
    for _, cells in sorted(by_layer.items()):
        lut_count = sum(cell.kernel.estimate_resources().lut for cell in (*parts[-1], *cells))
        if parts[-1] and lut_count > max_luts:
            parts.append([])
        parts[-1] += cells
    return [_generate_part(wiring, cells) for cells in parts]


def _generate_part(wiring: rtl_top.Wiring, cells: list[Cell]) -> dict[str, str]:
    produced = {stream for cell in cells for stream in cell.outputs}
    consumed = {stream for cell in cells for stream in cell.inputs}
    consumed |= {wiring.header_streams.get(cell.name, "") for cell in cells}
    ports: dict[str, str] = {}
    for stream, beat in wiring.widths.items():
        if (stream in produced) != (stream in consumed):
            forward, backward = ("output", "input") if stream in produced else ("input", "output")
            fields = (item for item in (beat._asdict() | {"valid": 1}).items() if item[1])
            ports |= {f"{stream}_t{key}": f"{forward} wire [{bits - 1}:0]" for key, bits in fields}
            ports[f"{stream}_tready"] = f"{backward} wire"
    lines = wiring.declare_streams(sorted(produced & consumed))
    return wiring.generate_module(rtl_top.TOP_MODULE, ports, lines, cells)

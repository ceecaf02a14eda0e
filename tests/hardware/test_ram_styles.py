"""Buffers leave block RAM only where that lowers the board's utilization."""

from dataclasses import replace

import pytest

from cosim.stimuli import U8
from cosim.test_network import NetworkBuilder
from skipflow.hardware import netlist
from skipflow.hardware.boards import BOARDS
from skipflow.hardware.codegen import hls_top, rtl_top
from skipflow.hardware.folding import Folding
from skipflow.hardware.kernels.links import FifoKernel, RegisterSlice
from skipflow.hardware.network import Network
from skipflow.hardware.ram_styles import choose_ram_styles
from skipflow.hardware.resources import RamStyle
from skipflow.toolchain import yosys

LARGE, NARROW = FifoKernel(72, 4096), FifoKernel(2, 128)
DEFAULT, DISTRIBUTED, ULTRA = RamStyle


@pytest.mark.parametrize(
    ("board", "kernels", "expected"),
    [
        ("kv260", [LARGE], [ULTRA]),
        ("zcu102", [LARGE], [DEFAULT]),
        ("zcu102", [LARGE, NARROW], [DEFAULT, DISTRIBUTED]),
        ("kv260", [LARGE] * 9, [ULTRA] * 7 + [DEFAULT] * 2),
        ("kv260", [RegisterSlice(20_000), LARGE, NARROW], [DEFAULT] * 2),
    ],
    ids=["ultra", "no-ultra", "luts", "balanced", "bound-by-luts"],
)
def test_styles_lower_utilization(board, kernels, expected):
    styled = choose_ram_styles(kernels, BOARDS[board])
    assert [kernel.ram_style for kernel in styled if kernel.has_buffer] == expected


@pytest.mark.slow
def test_line_buffer_is_ultra_ram_in_the_model_the_rtl_and_the_hls():
    builder = NetworkBuilder((2, 3, 2048), U8)
    folding = Folding(3, 1, 1, False, input_channels=1, engine="dense")
    builder.add_conv("0", input_channels=2, output_channels=1, output_range=None, folding=folding)
    accelerator = builder.build_accelerator()
    board = replace(BOARDS["zcu104"], bram36=100)
    layers = tuple(replace(layer, board=board) for layer in accelerator.network.layers)
    accelerator = replace(accelerator, network=Network(layers, accelerator.network.outputs))
    synthesized = yosys.estimate_resources(
        rtl_top.generate_files(accelerator), rtl_top.TOP_MODULE, "xcup"
    )
    assert (
        (synthesized.bram36, synthesized.uram)
        == netlist.estimate_resources(accelerator)[2:]
        == (0, 1)
    )
    assert "RamStyle::kUltra" in hls_top.assemble_top(accelerator).format_source()

"""Yosys' netlist equals the golden model, so synthesis reads the RTL as simulation does."""

import os
import re
import subprocess
from dataclasses import replace

import pytest

import skipflow
from bench.synthetic import ConvSpec, QuantizerRange, write_random_chain
from cosim.gate_level import write_netlist_ip
from skipflow.hardware.folding import Folding
from skipflow.toolchain import tools


def build_small_accelerator(directory, board, double_rate, engine="skip"):
    """Return one padded 8-bit layer, with two folds on a cascade of two packed DSPs."""
    spec = ConvSpec(2, kernel=(2, 2), pads=(0, 1, 1, 0))
    path = write_random_chain(directory / "m.onnx", (2, 5, 7), QuantizerRange(), [spec])
    (accelerator,) = skipflow.compile_model(path, dsp=2, board=board).accelerators
    folding = Folding(2, 1, 1, False, engine=engine, double_rate=double_rate)
    return replace(accelerator, plans=(replace(accelerator.plans[0], folding=folding),))


@pytest.mark.parametrize(
    "double_rate",
    [pytest.param(False, marks=pytest.mark.slow), True],
    ids=["single_rate", "double_rate"],
)
def test_netlist_equals_the_golden_model(tmp_path, double_rate):
    accelerator = build_small_accelerator(tmp_path, "pynq-z2", double_rate)
    netlist = write_netlist_ip(tmp_path / "ip", accelerator)
    dsp_clocks = re.findall(r"(?ms)^  DSP48E1 .*?\.CLK\((\w+)\)", netlist)
    assert dsp_clocks == ["ap_clk2x" if double_rate else "ap_clk"] * 2
    environment = os.environ | tools.get_tool_environment("verilator") | {"OPT": "-O0"}
    command = ["sh", tmp_path / "ip/sim/run.sh"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "16 frames equal the golden model" in process.stdout

import re

import pytest

from cosim.test_network import build_chain_network
from skipflow.hardware.accelerator import Accelerator
from skipflow.hardware.codegen.wrappers import generate_dma_shell, generate_wrapped_kernels
from skipflow.hardware.kernels.base import Kernel


@pytest.mark.parametrize(
    ("port", "interface", "parameter"),
    [
        ("ap_clk", "xilinx.com:signal:clock:1.0 ap_clk CLK", "ASSOCIATED_RESET ap_rst_n"),
        ("ap_rst_n", "xilinx.com:signal:reset:1.0 ap_rst_n RST", "POLARITY ACTIVE_LOW"),
    ],
)
def test_clock_and_reset_have_interface_attributes(port, interface, parameter):
    accelerator = build_chain_network("value")
    for files in (
        generate_wrapped_kernels(accelerator, "wrapper"),
        generate_dma_shell([accelerator], "wrapper"),
    ):
        declaration = re.search(rf"((?:\(\*.*\*\)\s+)+)input wire {port}\b", files["wrapper.v"])
        attributes = dict(re.findall(r'(\w+) = "(.*)"', declaration[1]))
        assert attributes["X_INTERFACE_INFO"] == interface
        assert parameter in attributes["X_INTERFACE_PARAMETER"]


@pytest.mark.parametrize(("double_rate", "clock"), [(False, "ap_clk"), (True, "ap_clk2x")])
def test_fast_clock_is_a_port_only_at_double_rate(monkeypatch, double_rate, clock):
    monkeypatch.setattr(Accelerator, "double_rate", double_rate)
    monkeypatch.setattr(Kernel, "has_fast_clock", True)
    files = generate_wrapped_kernels(build_chain_network("value"), "wrapper")
    assert set(re.findall(r"\.clk2x_i\((\w+)\)", files["wrapper_core.sv"])) == {clock}
    assert (".ap_clk2x(ap_clk2x)" in files["wrapper.v"]) == double_rate
    for name in ("wrapper.v", "wrapper_core.sv"):
        assert ("input wire ap_clk2x" in files[name]) == double_rate
        assert ("clock:1.0 ap_clk2x CLK" in files[name]) == double_rate

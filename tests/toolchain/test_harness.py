"""The Verilator harness's clocks."""

import numpy as np

from skipflow.hardware.codegen import verilog
from skipflow.toolchain import verilator
from skipflow.toolchain.simulators import Traffic

# Outputs the count of fast cycles, and a base-clock counter that has crossed to the fast clock and
# back through two registers. If the rising edges were not simultaneous, it would skip a register.
CLOCK_PROBE = """
logic [7:0] fast_count, base_count, fast_delay1, fast_delay2, returned_count;
always_ff @(posedge ap_clk2x) begin
  fast_count <= ap_rst_n ? fast_count + 1 : 0;
  {fast_delay2, fast_delay1} <= {fast_delay1, base_count};
end
always_ff @(posedge ap_clk) begin
  base_count <= ap_rst_n ? base_count + 1 : 0;
  returned_count <= fast_delay2;
end
assign out0_V_TDATA = {returned_count, fast_delay1, base_count, fast_count};
assign {out0_V_TVALID, in0_V_TREADY} = {in0_V_TVALID, out0_V_TREADY};
"""


def test_fast_clock_is_doubled_and_aligned():
    ports = verilog.declare_stream_ports("in0_V", 8, True)
    ports |= verilog.declare_stream_ports("out0_V", 32, False)
    files = {"probe.sv": verilog.format_module("probe", ports, [CLOCK_PROBE], double_rate=True)}
    traffic = Traffic({"in0_V": 8}, {"out0_V": 32}, {"in0_V": np.zeros((9, 1), np.uint8)}, [9])
    (beats,), cycle_count = verilator.simulate_top(files, "probe", traffic)
    assert cycle_count == 9
    assert beats.tolist() == [[2 * n + 1, n, n, max(n - 2, 0)] for n in range(9)]

from skipflow.toolchain import yosys

# A 216-input XOR takes at least three levels of LUTs, and a bit of a short sum fewer. Both are
# bits of one vector, and the sum's other bits end in the slow clock.
TWO_CLOCKS = """
module top (
    input ap_clk, ap_clk2x, input [215:0] data, output logic [4:0] slow_q, output logic fast_q);
  logic [215:0] data_q;
  wire [3:0] sum = data_q[3:0] + data_q[7:4];
  wire [1:0] results = {^data_q, sum[3]};
  always_ff @(posedge ap_clk) {data_q, slow_q} <= {data, sum, results[1]};
  always_ff @(posedge ap_clk2x) fast_q <= results[0];
endmodule
"""


def test_fast_logic_depth_counts_only_paths_into_the_doubled_clock():
    estimate = yosys.estimate_resources({"top.sv": TWO_CLOCKS}, "top", "xcup")
    assert estimate.logic_depth >= 3
    assert 1 <= estimate.fast_logic_depth < estimate.logic_depth
    assert (estimate + estimate).fast_logic_depth == estimate.fast_logic_depth

// Exact linear interpolation: start_i * (2**FRACTION_BITS - weight_i) + end_i * weight_i.
//
// Handshake: none.
// Latency: 2 cycles.
module sf_edge_lerp #(
    parameter int BITS = 8,
    parameter int FRACTION_BITS = 3,
    localparam int RESULT_BITS = BITS + FRACTION_BITS
) (
    input logic clk_i,

    input logic signed [BITS-1:0] start_i,
    input logic signed [BITS-1:0] end_i,
    input logic [FRACTION_BITS:0] weight_i,  // up to 2**FRACTION_BITS

    output logic signed [RESULT_BITS-1:0] result_o
);
  logic signed [BITS-1:0] start_q;
  logic signed [BITS:0] difference_q;
  logic signed [FRACTION_BITS+1:0] weight_q;

  always_ff @(posedge clk_i) begin
    {start_q, weight_q} <= {start_i, 1'b0, weight_i};
    difference_q <= (BITS + 1)'(end_i) - (BITS + 1)'(start_i);
    result_o <= (RESULT_BITS'(start_q) <<< FRACTION_BITS) +
        RESULT_BITS'(difference_q) * RESULT_BITS'(weight_q);
  end
endmodule

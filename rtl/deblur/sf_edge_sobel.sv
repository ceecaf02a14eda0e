// The three five-tap Sobel filters along one axis, on signed values.
//
// Handshake: none.
// Latency: 2 cycles.
module sf_edge_sobel #(
    parameter int BITS = 13,
    localparam int RESULT_BITS = BITS + 4
) (
    input logic                 clk_i,
    input logic [4:0][BITS-1:0] taps_i,

    // By derivative order: the filters 1 4 6 4 1, then -1 -2 0 2 1, then 1 0 -2 0 1.
    output logic [2:0][RESULT_BITS-1:0] results_o
);
  logic [4:0][RESULT_BITS-1:0] taps;
  logic [RESULT_BITS-1:0] outer_sum_q, inner_sum_q, centre_q;
  logic [RESULT_BITS-1:0] outer_difference_q, inner_difference_q;

  for (genvar tap = 0; tap < 5; tap++) begin : gen_tap
    assign taps[tap] = RESULT_BITS'($signed(taps_i[tap]));
  end

  always_ff @(posedge clk_i) begin
    {outer_sum_q, outer_difference_q} <= {taps[4] + taps[0], taps[4] - taps[0]};
    {inner_sum_q, inner_difference_q} <= {taps[3] + taps[2] + taps[1], taps[3] - taps[1]};
    centre_q <= taps[2];
    results_o[0] <= outer_sum_q + (inner_sum_q << 2) + (centre_q << 1);
    results_o[1] <= outer_difference_q + (inner_difference_q << 1);
    results_o[2] <= outer_sum_q - (centre_q << 1);
  end
endmodule

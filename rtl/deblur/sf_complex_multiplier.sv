// Complex multiplier in four DSPs. It rounds half up, and its parent ensures that the result fits.
//
// Handshake: none.
// Latency: sf_deblur_pkg::MULTIPLIER_LATENCY cycles.
module sf_complex_multiplier #(
    parameter int VALUE_BITS = 27,
    parameter int FACTOR_BITS = 18,
    parameter int FRACTION = 16,  // fraction bits of a factor
    parameter int PRODUCT_BITS = 27
) (
    input logic clk_i,

    // Element 0 is the real part.
    input  logic signed [VALUE_BITS-1:0]   value_i[2],
    input  logic signed [FACTOR_BITS-1:0]  factor_i[2],
    output logic signed [PRODUCT_BITS-1:0] product_o[2]
);
  localparam int SUM_BITS = PRODUCT_BITS + FRACTION;

  logic signed [VALUE_BITS-1:0] value_q[2];
  logic signed [FACTOR_BITS-1:0] factor_q[2];
  logic signed [SUM_BITS-1:0] direct_q[2], crossed_q[2], sum_q[2];

  always_ff @(posedge clk_i) begin
    for (int part = 0; part < 2; part++) begin
      value_q[part] <= value_i[part];
      factor_q[part] <= factor_i[part];
      direct_q[part] <= SUM_BITS'(value_q[part]) * SUM_BITS'(factor_q[0]);
      crossed_q[part] <= SUM_BITS'(value_q[1-part]) * SUM_BITS'(factor_q[1]);
      sum_q[part] <= part == 0 ? direct_q[0] - crossed_q[0] : direct_q[1] + crossed_q[1];
      product_o[part] <= PRODUCT_BITS'(sf_deblur_pkg::shift_rounded(64'(sum_q[part]), FRACTION));
    end
  end
endmodule

// Extends periodic sequences: beyond their length, it ramps from the last value to the first.
//
// The indices may come in any order that starts with the first value. At an index beyond the
// length, values_i must repeat the last value, unless HOLD_LAST is set. A result is between those
// two values, so it cannot overflow.
//
// Handshake: none. enable_i and length_i are constant during a pass.
// Latency: sf_deblur_pkg::RAMP_LATENCY cycles.
module sf_border_ramp #(
    parameter int SIZE = 16,
    parameter int COUNT = 2,  // sequences
    parameter int BITS = 17,
    parameter bit HOLD_LAST = 1'b0,  // the indices are in order, so it can keep the last value
    localparam int INDEX_BITS = $clog2(SIZE)
) (
    input logic                clk_i,
    input logic                enable_i,  // if it is low, there is no ramp
    input logic [INDEX_BITS:0] length_i,  // 1 to SIZE

    input  logic [INDEX_BITS-1:0]  index_i,
    input  logic                   is_first_i,
    input  logic                   clear_i,  // replace these values with zeros
    input  logic signed [BITS-1:0] values_i[COUNT],
    output logic signed [BITS-1:0] values_o[COUNT]
);
  localparam int FRACTION = 16, PRODUCT_BITS = BITS + 1 + FRACTION;

  logic [FRACTION-1:0] steps[SIZE], step_q, fraction_q;
  logic [INDEX_BITS-1:0] distance_q;  // from the last value
  logic is_outside;

  for (genvar gap = 0; gap < SIZE; gap++) begin : gen_step
    assign steps[gap] = FRACTION'((2 ** FRACTION - 1) / (gap + 1));
  end

  assign is_outside = enable_i && {1'b0, index_i} >= length_i;

  always_ff @(posedge clk_i) begin
    step_q <= steps[-INDEX_BITS'(length_i)];
    distance_q <= is_outside ? index_i - INDEX_BITS'(length_i) + 1'b1 : '0;
    fraction_q <= FRACTION'(distance_q) * step_q;
  end

  for (genvar index = 0; index < COUNT; index++) begin : gen_sequence
    logic signed [BITS-1:0] first_q, value_q[3];
    logic signed [BITS:0] difference_q;
    logic signed [PRODUCT_BITS-1:0] product_q;

    always_ff @(posedge clk_i) begin
      if (is_first_i) first_q <= values_i[index];
      if (!(HOLD_LAST && is_outside)) value_q[0] <= clear_i ? '0 : values_i[index];
      difference_q <= (BITS + 1)'(first_q) - (BITS + 1)'(value_q[0]);
      value_q[1] <= value_q[0];
      product_q <= PRODUCT_BITS'(difference_q) * PRODUCT_BITS'($signed({1'b0, fraction_q}));
      value_q[2] <= value_q[1];
      values_o[index] <=
          value_q[2] + BITS'(sf_deblur_pkg::shift_rounded(64'(product_q), FRACTION));
    end
  end
endmodule

// Collects the compactor's beats of one group column into beats that are PARTS times as wide, and
// drops the empty ones. Unused parts of a column's last beat are zero.
//
// A full beat is held until more elements or the end of the column arrive. So a column with n
// non-empty input beats produces max(1, ceil(n / PARTS)) output beats.
//
// Handshake: none. It accepts a beat in every cycle, and its output cannot be stalled.
// Latency: 1 cycle from the last beat of a column.
module sf_lane_collector #(
    parameter int PART_BITS = 8,  // of an input beat
    parameter int PARTS = 2,
    parameter int USER_BITS = 1
) (
    input logic clk_i,
    input logic rst_ni,

    input logic [PART_BITS-1:0] data_i,
    input logic [USER_BITS-1:0] user_i,  // equal in all beats of a column
    input logic                 empty_i,  // the beat has no element
    input logic                 last_i,  // last beat of a column
    input logic                 valid_i,

    output logic [PARTS-1:0][PART_BITS-1:0] data_o,
    output logic [USER_BITS-1:0]            user_o,
    output logic                            last_o,
    output logic                            valid_o
);
  logic [PARTS:0] next_part_q, next_part;  // one-hot; bit PARTS: the beat is full
  logic has_elements;

  assign has_elements = valid_i && !empty_i;
  assign valid_o = last_o || (has_elements && next_part_q[PARTS]);
  assign next_part = valid_o ? (PARTS + 1)'(1) : next_part_q;

  always_ff @(posedge clk_i) begin
    // Every unused part is cleared in each cycle, so the data needs no reset.
    for (int part = 0; part < PARTS; part++) begin
      if (valid_o || next_part_q << (PARTS - part) != '0) begin
        data_o[part] <= has_elements && next_part[part] ? data_i : '0;
      end
    end
    next_part_q <= has_elements ? next_part << 1 : next_part;
    if (valid_i) user_o <= user_i;
    last_o <= valid_i && last_i;
    if (!rst_ni) {next_part_q, last_o} <= {(PARTS + 1)'(1), 1'b0};
  end
endmodule

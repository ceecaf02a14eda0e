// Counts through the rows and columns of two spans in raster order, modulo 2**BITS.
//
// Handshake: start_i selects the first pixel. Assert step_i only while is_active_o is high. The
//   spans are not empty, and are constant from start_i until is_active_o falls.
// Latency: 1 cycle from start_i or step_i to the outputs.
module sf_span_scanner
  import sf_deblur_pkg::*;
#(
    parameter int BITS = 4
) (
    input logic clk_i,
    input logic rst_ni,

    input logic  start_i,
    input span_t rows_i,
    input span_t columns_i,
    input logic  step_i,

    output logic            is_active_o,
    output logic [BITS-1:0] row_o,
    output logic [BITS-1:0] column_o,
    output logic [BITS:0]   remaining_columns_o,  // in this row, including this one
    output logic            is_last_o
);
  logic [BITS:0] remaining_rows_q;
  logic is_row_end;

  assign is_row_end = remaining_columns_o == 1;
  assign is_last_o  = is_row_end && remaining_rows_q == 1;

  always_ff @(posedge clk_i) begin
    if (step_i) begin
      column_o <= column_o + 1'b1;
      remaining_columns_o <= remaining_columns_o - 1'b1;
      if (is_row_end) {row_o, remaining_rows_q} <= {row_o + 1'b1, remaining_rows_q - 1'b1};
      if (is_last_o) is_active_o <= 1'b0;
    end
    if (start_i || (step_i && is_row_end)) begin
      {column_o, remaining_columns_o} <= {columns_i.first[BITS-1:0], columns_i.count[BITS:0]};
    end
    if (start_i) begin
      {row_o, remaining_rows_q} <= {rows_i.first[BITS-1:0], rows_i.count[BITS:0]};
      is_active_o <= 1'b1;
    end
    if (!rst_ni) is_active_o <= 1'b0;
  end
endmodule

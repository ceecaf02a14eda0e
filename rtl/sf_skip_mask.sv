// Computes the skip mask of one beat of a window column: a mask bit is set if its element must be multiplied.
//
// An element that equals its channel's skip value contributes nothing, because the MAC array's
// accumulator initial values are the sums of a window that has only skip values. Here, "nonzero"
// means different from the skip value.
//
// Handshake: none. handshake_i reports the handshakes of the window column stream.
// Latency: 0 cycles (combinational).
module sf_skip_mask
  import sf_pkg::*;
#(
    parameter skip_e SKIP = SKIP_VALUE,  // zero-skipping mode
    parameter int CHANNELS = 4,  // per beat
    parameter int BEATS = 1,  // per window column
    parameter int KERNEL_H = 3,
    parameter int KERNEL_W = 3,  // window columns that SKIP_COLUMN tests together
    parameter int BITS = 8,  // of an element
    localparam int ELEMENT_COUNT = KERNEL_H * CHANNELS
) (
    input logic clk_i,

    input logic [ELEMENT_COUNT-1:0][BITS-1:0] values_i,
    input logic [CHANNELS-1:0][BITS-1:0]      skip_values_i,
    input logic                               window_last_i,  // the column is the last of a window
    // the beat is transferred in this cycle
    input logic                               handshake_i,

    output logic [ELEMENT_COUNT-1:0] mask_o
);
  logic [ELEMENT_COUNT-1:0] nonzero;

  always_comb begin
    for (int i = 0; i < ELEMENT_COUNT; i++) nonzero[i] = values_i[i] != skip_values_i[i%CHANNELS];
  end

  if (SKIP == SKIP_VALUE) begin : gen_value
    assign mask_o = nonzero;
  end else if (SKIP == SKIP_COLUMN) begin : gen_column
    // All mask bits are set if the window that ends at this column has a nonzero element. So such a
    // window costs one dense column, and any other window costs none. The first columns of a row
    // end no window; their mask bits are set if the column itself has a nonzero element.
    // Each beat of a column is tested separately.
    logic [KERNEL_W*BEATS-1:0] history, history_q;
    logic [KERNEL_W-1:0] column_nonzero;

    assign history = (KERNEL_W * BEATS)'({history_q, |nonzero});
    always_comb for (int k = 0; k < KERNEL_W; k++) column_nonzero[k] = history[k*BEATS];
    assign mask_o   = {ELEMENT_COUNT{window_last_i ? |column_nonzero : column_nonzero[0]}};
    always_ff @(posedge clk_i) begin
      if (handshake_i) history_q <= history;
    end
  end else begin : gen_off
    assign mask_o = '1;
  end
endmodule

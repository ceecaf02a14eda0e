// Counts the beats of frames in raster order, and flags the last one of each row and frame.
//
// Handshake: none. width_i and height_i are at least 1, and stable during a frame.
// Latency: 1 cycle from increment_i to the outputs.
module sf_frame_position #(
    parameter int BITS = 10  // of a dimension
) (
    input logic clk_i,
    input logic rst_ni,

    input logic [BITS-1:0] width_i,  // beats per row
    input logic [BITS-1:0] height_i,
    input logic            increment_i,

    output logic row_last_o,   // the current beat ends its row
    output logic frame_last_o  // the current beat ends the frame
);
  logic [BITS-1:0] x_q, y_q;  // from 1

  assign row_last_o   = x_q == width_i;
  assign frame_last_o = row_last_o && y_q == height_i;

  always_ff @(posedge clk_i) begin
    if (increment_i) x_q <= x_q + 1'b1;
    if (increment_i && row_last_o) y_q <= y_q + 1'b1;
    if (!rst_ni || (increment_i && row_last_o)) x_q <= BITS'(1);
    if (!rst_ni || (increment_i && frame_last_o)) y_q <= BITS'(1);
  end
endmodule

// Removes the margins of a frame, and outputs every STRIDE-th row and column of the rest.
//
// Index 0 of MARGIN_BEGIN, MARGIN_END and STRIDE applies to the width, and index 1 to the height.
//
// Handshake: the sf_pkg rules, one input beat per cycle. A frame's beats are accepted after its
//   frame header. A beat that is dropped does not wait for m_tready_i.
// Latency: 0 cycles (combinational).
module sf_crop
  import sf_pkg::*;
#(
    parameter int WIDTH = 8,  // of a beat
    parameter int BEATS = 2,  // per pixel
    parameter logic [1:0][15:0] MARGIN_BEGIN = {16'd0, 16'd1},  // top and left
    parameter logic [1:0][15:0] MARGIN_END = {16'd1, 16'd0},  // bottom and right
    parameter logic [1:0][15:0] STRIDE = {16'd1, 16'd2}
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_frame_tdata_i,  // frame header of the input
    input  logic   s_frame_tvalid_i,
    output logic   s_frame_tready_o,

    input  logic [WIDTH-1:0] s_tdata_i,
    input  logic             s_tvalid_i,
    output logic             s_tready_o,

    output logic [WIDTH-1:0] m_tdata_o,
    output logic             m_tvalid_o,
    input  logic             m_tready_i
);
  logic [1:0][15:0] sizes;
  logic [15:0] width_q;
  logic [get_index_bits(BEATS)-1:0] beat_q;
  logic [1:0] increment, selected, last;
  logic busy_q, last_beat;

  assign sizes = {s_frame_tdata_i.height, busy_q ? width_q : s_frame_tdata_i.width};
  assign last_beat = BEATS == 1 || int'(beat_q) == BEATS - 1;
  assign increment = {last[0], 1'b1} & {2{s_tvalid_i && s_tready_o && last_beat}};

  assign m_tdata_o = s_tdata_i;
  assign m_tvalid_o = busy_q && &selected && s_tvalid_i;
  assign s_tready_o = busy_q && (m_tready_i || !(&selected));
  assign s_frame_tready_o = !busy_q;

  for (genvar axis = 0; axis < 2; axis++) begin : gen_axis
    localparam int GAP_BITS = get_index_bits(int'(MARGIN_BEGIN[axis]) + int'(STRIDE[axis]));

    logic [15:0] remaining_q;  // positions from the current one to the last, both included
    logic [GAP_BITS-1:0] gap_q;  // positions to drop before the next one on the stride's grid
    logic in_margin_q, last_q;

    assign selected[axis] = gap_q == 0 && !in_margin_q;
    assign last[axis] = last_q;

    always_ff @(posedge clk_i) begin
      if (!busy_q || (increment[axis] && last_q)) begin
        remaining_q <= sizes[axis];
        gap_q <= GAP_BITS'(MARGIN_BEGIN[axis]);
        {in_margin_q, last_q} <= {1'b0, sizes[axis] == 1};
      end else if (increment[axis]) begin
        remaining_q <= remaining_q - 1'b1;
        gap_q <= gap_q == 0 ? GAP_BITS'(STRIDE[axis] - 1'b1) : gap_q - 1'b1;
        last_q <= remaining_q == 2;
        if (MARGIN_END[axis] != 0 && remaining_q == MARGIN_END[axis] + 1'b1) in_margin_q <= 1'b1;
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (!busy_q) begin
      {busy_q, width_q} <= {s_frame_tvalid_i, s_frame_tdata_i.width};
      beat_q <= '0;
    end else if (s_tvalid_i && s_tready_o) begin
      beat_q <= last_beat ? '0 : beat_q + 1'b1;
      if (increment[1] && last[1]) busy_q <= 1'b0;
    end
    if (!rst_ni) busy_q <= 1'b0;
  end
endmodule

// Surrounds a frame with BORDER copies of its outermost rows and columns.
//
// Handshake: the sf_pkg rules, one output beat per cycle and one idle cycle per row. A frame's
//   beats are accepted after its size, and the next size after its last row has been generated.
// Latency: 3 cycles.
module sf_edge_padder
  import sf_edge_pkg::*;
#(
    parameter int WIDTH = 8,  // of a beat
    parameter int BORDER = 2,
    parameter int MAX_WIDTH = 16  // of the input
) (
    input logic clk_i,
    input logic rst_ni,

    input  size_t s_size_tdata_i,  // of the output
    input  logic  s_size_tvalid_i,
    output logic  s_size_tready_o,

    input  logic [WIDTH-1:0] s_tdata_i,
    input  logic             s_tvalid_i,
    output logic             s_tready_o,

    output logic [WIDTH-1:0] m_tdata_o,
    output logic [1:0]       m_tuser_o,  // last row, last column
    output logic             m_tvalid_o,
    input  logic             m_tready_i
);
  localparam int DEPTH = MAX_WIDTH + 2 * BORDER, ADDR_BITS = $clog2(DEPTH);

  logic [1:0][15:0] index, remaining;
  logic [1:0] last, is_new;  // is_new: this column or row differs from the previous one
  logic [ADDR_BITS-1:0] address_q;
  logic [WIDTH-1:0] pixel_q, pixel_above;
  logic busy, active, room, step, is_new_row_q;
  tag_t tag_q;

  for (genvar axis = 0; axis < 2; axis++) begin : gen_axis
    assign is_new[axis] =
        index[axis] == 0 || (index[axis] > 16'(BORDER) && remaining[axis] >= 16'(BORDER));
  end

  assign s_size_tready_o = !busy;
  assign s_tready_o = active && room && &is_new;
  assign step = active && room && (s_tvalid_i || !(&is_new));

  sf_edge_scan u_scan (
      .clk_i, .rst_ni, .size_i(s_size_tdata_i), .start_i(s_size_tvalid_i), .step_i(step),
      .busy_o(busy), .active_o(active), .index_o(index), .remaining_o(remaining), .last_o(last)
  );
  sf_ram #(
      .WIDTH(WIDTH), .DEPTH(DEPTH), .STYLE(sf_pkg::RAM_DISTRIBUTED)
  ) u_row_buffer (
      .clk_i, .write_enable_i(tag_q.valid && is_new_row_q), .write_address_i(address_q),
      .write_data_i(pixel_q), .read_enable_i(1'b1), .read_address_i(ADDR_BITS'(index[0])),
      .read_data_o(pixel_above)
  );

  always_ff @(posedge clk_i) begin
    if (s_tready_o) pixel_q <= s_tdata_i;
    {tag_q, is_new_row_q, address_q} <= {step, last, is_new[1], ADDR_BITS'(index[0])};
    if (!rst_ni) tag_q.valid <= 1'b0;
  end

  sf_fifo #(
      .WIDTH(WIDTH + 2), .DEPTH(8), .RESERVE(2)
  ) u_output_fifo (
      .clk_i, .rst_ni,
      .s_tdata_i({tag_q.last_row, tag_q.last_column, is_new_row_q ? pixel_q : pixel_above}),
      .s_tvalid_i(tag_q.valid), .s_tready_o(), .s_ready_next_o(), .room_o(room),
      .m_tdata_o({m_tuser_o, m_tdata_o}), .m_tvalid_o, .m_tready_i
  );
endmodule

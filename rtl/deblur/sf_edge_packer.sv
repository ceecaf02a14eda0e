// Converts tagged 2x2 blocks of bytes to raster order, with OUT_PIXELS in a beat.
//
// Blocks are cropped to the frame's size, and each row is zero-padded to whole beats.
//
// Handshake: the sf_pkg rules, one output beat per cycle and one idle cycle per row. A frame's
//   blocks follow its size. After room_o falls, at most RESERVE more blocks may arrive.
// Latency: 4 cycles from every second block, or 5 with FIFOs in block RAM.
module sf_edge_packer
  import sf_edge_pkg::*;
#(
    parameter int OUT_PIXELS = 2,  // 1, 2 or 4
    parameter int MAX_WIDTH = 16,
    parameter int RESERVE = 2
) (
    input logic clk_i,
    input logic rst_ni,

    input  size_t s_size_tdata_i,  // of the output, in pixels
    input  logic  s_size_tvalid_i,
    output logic  s_size_tready_o,

    input  tag_t                 tag_i,
    input  logic [1:0][1:0][7:0] block_i,  // by row, then column
    output logic                 room_o,

    output logic [8*OUT_PIXELS-1:0] m_tdata_o,
    output logic                    m_tlast_o,  // the frame's last beat
    output logic                    m_tvalid_o,
    input  logic                    m_tready_i
);
  localparam int WORD_BEATS = 4 / OUT_PIXELS;  // a FIFO word has four pixels

  if (OUT_PIXELS != 1 && OUT_PIXELS != 2 && OUT_PIXELS != 4) begin : gen_bad_pixels
    $error("%m: OUT_PIXELS must be 1, 2 or 4");
  end

  logic [1:0][15:0] index;
  logic [1:0][WORD_BEATS-1:0][8*OUT_PIXELS-1:0] words;
  logic [1:0] last, word_valid, room;
  logic [sf_pkg::get_index_bits(WORD_BEATS)-1:0] beat;
  logic odd_height_q, odd_width_q, odd_block_q, ends_word;
  logic busy, active, output_valid, output_ready, step, pop;

  assign ends_word = tag_i.valid && (odd_block_q || tag_i.last_column);
  assign room_o = &room;

  always_ff @(posedge clk_i) begin
    if (!busy) {odd_height_q, odd_width_q} <= {s_size_tdata_i.height[0], s_size_tdata_i.width[0]};
    if (tag_i.valid) odd_block_q <= !ends_word;
    if (!rst_ni) odd_block_q <= 1'b0;
  end

  // The odd rows' FIFO must hold a whole row while the even row is output.
  for (genvar row = 0; row < 2; row++) begin : gen_row
    logic [15:0] pair;
    logic [31:0] word_q;
    logic push_q;

    assign pair = {tag_i.last_column && odd_width_q ? 8'd0 : block_i[row][1], block_i[row][0]};
    always_ff @(posedge clk_i) begin
      if (tag_i.valid) word_q <= odd_block_q ? {pair, word_q[15:0]} : {16'd0, pair};
      push_q <= rst_ni && ends_word && !(row == 1 && tag_i.last_row && odd_height_q);
    end

    sf_fifo #(
        .WIDTH(32), .DEPTH(sf_pkg::ceil_div(MAX_WIDTH, 4) + 2 * RESERVE + 2), .RESERVE(RESERVE + 1)
    ) u_fifo (
        .clk_i, .rst_ni, .s_tdata_i(word_q), .s_tvalid_i(push_q), .s_tready_o(), .s_ready_next_o(),
        .room_o(room[row]), .m_tdata_o(words[row]), .m_tvalid_o(word_valid[row]),
        .m_tready_i(pop && index[1][0] == 1'(row))
    );
  end

  assign s_size_tready_o = !busy;
  assign beat = $bits(beat)'(index[0] % 16'(WORD_BEATS));
  assign output_valid = active && word_valid[index[1][0]];
  assign step = output_valid && output_ready;
  assign pop = step && (last[0] || int'(beat) == WORD_BEATS - 1);

  sf_edge_scan u_scan (
      .clk_i, .rst_ni,
      .size_i({s_size_tdata_i.height, reduce_length(s_size_tdata_i.width, $clog2(OUT_PIXELS))}),
      .start_i(s_size_tvalid_i), .step_i(step), .busy_o(busy), .active_o(active), .index_o(index),
      .remaining_o(), .last_o(last)
  );
  sf_register_slice #(
      .WIDTH(8 * OUT_PIXELS + 1)
  ) u_output_slice (
      .clk_i, .rst_ni, .s_tdata_i({&last, words[index[1][0]][beat]}), .s_tvalid_i(output_valid),
      .s_tready_o(output_ready), .m_tdata_o({m_tlast_o, m_tdata_o}), .m_tvalid_o, .m_tready_i
  );
endmodule

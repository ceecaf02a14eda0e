// sf_network_arbiter with two clients, around a mock network that adds the bank to each pixel.
module network_arbiter_bench
  import sf_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  frame_t     s_frame_tdata_i, s_other_frame_tdata_i,
    input  logic       s_frame_tvalid_i, s_other_frame_tvalid_i,
    output logic       s_frame_tready_o, s_other_frame_tready_o,
    input  logic [7:0] s_tdata_i, s_other_tdata_i,
    input  logic       s_tvalid_i, s_other_tvalid_i,
    output logic       s_tready_o, s_other_tready_o,
    output logic [7:0] m_tdata_o, m_other_tdata_o,
    output logic       m_tvalid_o, m_other_tvalid_o,
    input  logic       m_tready_i, m_other_tready_i
);
  frame_t frame;
  logic [7:0] pixel, tagged_pixel, result;
  logic [3:0] bank;
  logic frame_valid, frame_ready, pixel_valid, pixel_ready;
  logic tagged_valid, tagged_ready, result_valid, result_ready;

  assign m_other_tdata_o = m_tdata_o;

  sf_network_arbiter #(.CLIENTS(2), .SIZE_BITS(4)) u_arbiter (
      .clk_i, .rst_ni,
      .s_frame_tdata_i({s_other_frame_tdata_i, s_frame_tdata_i}),
      .s_frame_tvalid_i({s_other_frame_tvalid_i, s_frame_tvalid_i}),
      .s_frame_tready_o({s_other_frame_tready_o, s_frame_tready_o}),
      .s_pixel_tdata_i({s_other_tdata_i, s_tdata_i}),
      .s_pixel_tvalid_i({s_other_tvalid_i, s_tvalid_i}),
      .s_pixel_tready_o({s_other_tready_o, s_tready_o}),
      .m_result_tdata_o(m_tdata_o), .m_result_tvalid_o({m_other_tvalid_o, m_tvalid_o}),
      .m_result_tready_i({m_other_tready_i, m_tready_i}),
      .m_frame_tdata_o(frame), .m_frame_tvalid_o(frame_valid), .m_frame_tready_i(frame_ready),
      .m_pixel_tdata_o(pixel), .m_pixel_tvalid_o(pixel_valid), .m_pixel_tready_i(pixel_ready),
      .s_result_tdata_i(result), .s_result_tvalid_i(result_valid), .s_result_tready_o(result_ready)
  );
  sf_bank_tagger #(.ELEMENT_COUNT(1), .BEATS(1), .OUT_BITS(8), .BANKS(16)) u_tagger (
      .clk_i, .rst_ni,
      .s_frame_tdata_i(frame), .s_frame_tvalid_i(frame_valid), .s_frame_tready_o(frame_ready),
      .s_tdata_i(pixel), .s_tvalid_i(pixel_valid), .s_tready_o(pixel_ready),
      .m_tdata_o(tagged_pixel), .m_tuser_o(bank), .m_tvalid_o(tagged_valid),
      .m_tready_i(tagged_ready)
  );
  sf_fifo #(.DEPTH(32)) u_pipeline (
      .clk_i, .rst_ni, .s_tdata_i(tagged_pixel + 8'(bank)), .s_tvalid_i(tagged_valid),
      .s_tready_o(tagged_ready), .s_ready_next_o(), .room_o(),
      .m_tdata_o(result), .m_tvalid_o(result_valid), .m_tready_i(result_ready)
  );
endmodule

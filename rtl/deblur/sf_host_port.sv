// Connects the DMA shell's streams to the real-time deblurrer. A frame header selects their format:
//   - With the bank PACKET_BANK, they carry any number of tile packets (sf_packet_pkg).
//   - With any other bank, they carry one network frame, with a pixel in the lowest byte of a beat.
//     So the host's deconvolution can use the network, as it would a separate accelerator.
//
// Handshake: the sf_pkg rules. As in sf_dma_shell, a frame header is valid only once the previous
//   output is complete, and no later than its first input beat. Every data path has a register.
// Latency: 2 cycles from the input to sf_tile_restorer, and 2 cycles to the output.
module sf_host_port
  import sf_pkg::*;
  import sf_packet_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    // From and to the DMA shell.
    input  frame_t                      s_frame_tdata_i,
    input  logic                        s_frame_tvalid_i,
    output logic                        s_frame_tready_o,
    input  logic [PACKET_BEAT_BITS-1:0] s_tdata_i,
    input  logic                        s_tvalid_i,
    output logic                        s_tready_o,
    output logic [PACKET_BEAT_BITS-1:0] m_tdata_o,
    output logic                        m_tvalid_o,
    input  logic                        m_tready_i,

    // To and from sf_tile_restorer.
    output logic [63:0] m_tile_tdata_o,
    output logic        m_tile_tvalid_o,
    input  logic        m_tile_tready_i,
    output logic [15:0] m_tap_tdata_o,
    output logic        m_tap_tvalid_o,
    input  logic        m_tap_tready_i,
    output logic [95:0] m_blurred_tdata_o,
    output logic        m_blurred_tvalid_o,
    input  logic        m_blurred_tready_i,
    input  logic [23:0] s_restored_tdata_i,
    input  logic        s_restored_tvalid_i,
    output logic        s_restored_tready_o,

    // To and from sf_edge_engine.
    output frame_t      m_edge_frame_tdata_o,
    output logic        m_edge_frame_tvalid_o,
    input  logic        m_edge_frame_tready_i,
    output logic [23:0] m_edge_pixel_tdata_o,
    output logic        m_edge_pixel_tvalid_o,
    input  logic        m_edge_pixel_tready_i,
    input  logic [31:0] s_strength_tdata_i,
    input  logic        s_strength_tvalid_i,
    output logic        s_strength_tready_o,

    // To and from the network.
    output frame_t     m_network_frame_tdata_o,
    output logic       m_network_frame_tvalid_o,
    input  logic       m_network_frame_tready_i,
    output logic [7:0] m_network_tdata_o,
    output logic       m_network_tvalid_o,
    input  logic       m_network_tready_i,
    input  logic [7:0] s_network_tdata_i,
    input  logic       s_network_tvalid_i,
    output logic       s_network_tready_o
);
  localparam int HEADER_BITS = $bits(packet_header_t), HEADER_DEPTH = 4;

  logic [PACKET_BEAT_BITS-1:0] input_beat, output_beat;
  packet_header_t header, tile_header, forked_header, queued_header;
  logic is_packet_mode_q, is_network_mode_q, packet_open, network_open;
  logic slice_ready, input_valid, input_ready, output_valid, output_ready;
  logic network_slice_ready;
  logic header_valid, header_ready, forked_valid, forked_ready, queued_valid, queued_ready;

  assign s_frame_tready_o = !m_network_frame_tvalid_o;
  assign packet_open = is_packet_mode_q && !s_frame_tvalid_i;
  assign network_open = is_network_mode_q && !s_frame_tvalid_i;
  assign s_tready_o = (packet_open && slice_ready) || (network_open && network_slice_ready);
  assign s_network_tready_o = output_ready && is_network_mode_q;
  assign m_tile_tdata_o = tile_header[63:0];

  always_ff @(posedge clk_i) begin
    if (m_network_frame_tready_i) m_network_frame_tvalid_o <= 1'b0;
    if (s_frame_tvalid_i && s_frame_tready_o) begin
      is_packet_mode_q <= s_frame_tdata_i.bank == PACKET_BANK;
      {is_network_mode_q, m_network_frame_tvalid_o} <= {2{s_frame_tdata_i.bank != PACKET_BANK}};
      m_network_frame_tdata_o <= s_frame_tdata_i;
    end
    if (!rst_ni) {is_packet_mode_q, is_network_mode_q, m_network_frame_tvalid_o} <= '0;
  end

  sf_register_slice u_network_slice (
      .clk_i, .rst_ni, .s_tdata_i(s_tdata_i[7:0]), .s_tvalid_i(s_tvalid_i && network_open),
      .s_tready_o(network_slice_ready),
      .m_tdata_o(m_network_tdata_o), .m_tvalid_o(m_network_tvalid_o),
      .m_tready_i(m_network_tready_i)
  );
  sf_register_slice #(
      .WIDTH(PACKET_BEAT_BITS)
  ) u_input_slice (
      .clk_i, .rst_ni, .s_tdata_i, .s_tvalid_i(s_tvalid_i && packet_open), .s_tready_o(slice_ready),
      .m_tdata_o(input_beat), .m_tvalid_o(input_valid), .m_tready_i(input_ready)
  );
  sf_packet_reader u_reader (
      .clk_i, .rst_ni, .s_tdata_i(input_beat), .s_tvalid_i(input_valid), .s_tready_o(input_ready),
      .m_header_tdata_o(header), .m_header_tvalid_o(header_valid), .m_header_tready_i(header_ready),
      .m_tap_tdata_o, .m_tap_tvalid_o, .m_tap_tready_i,
      .m_pixel_tdata_o(m_blurred_tdata_o), .m_pixel_tvalid_o(m_blurred_tvalid_o),
      .m_pixel_tready_i(m_blurred_tready_i)
  );
  sf_fork #(
      .WIDTH(HEADER_BITS)
  ) u_header_fork (
      .clk_i, .rst_ni, .s_tdata_i(header), .s_tvalid_i(header_valid), .s_tready_o(header_ready),
      .m_tdata_o(tile_header), .m_tvalid_o(m_tile_tvalid_o), .m_tready_i(m_tile_tready_i),
      .m_other_tdata_o(forked_header), .m_other_tvalid_o(forked_valid),
      .m_other_tready_i(forked_ready)
  );
  sf_fifo #(
      .WIDTH(HEADER_BITS), .DEPTH(HEADER_DEPTH)
  ) u_headers (
      .clk_i, .rst_ni, .s_tdata_i(forked_header), .s_tvalid_i(forked_valid),
      .s_tready_o(forked_ready), .s_ready_next_o(), .room_o(),
      .m_tdata_o(queued_header), .m_tvalid_o(queued_valid), .m_tready_i(queued_ready)
  );
  sf_packet_writer u_writer (
      .clk_i, .rst_ni, .s_header_tdata_i(queued_header), .s_header_tvalid_i(queued_valid),
      .s_header_tready_o(queued_ready),
      .s_pixel_tdata_i(s_restored_tdata_i), .s_pixel_tvalid_i(s_restored_tvalid_i),
      .s_pixel_tready_o(s_restored_tready_o),
      .m_frame_tdata_o(m_edge_frame_tdata_o), .m_frame_tvalid_o(m_edge_frame_tvalid_o),
      .m_frame_tready_i(m_edge_frame_tready_i),
      .m_pixel_tdata_o(m_edge_pixel_tdata_o), .m_pixel_tvalid_o(m_edge_pixel_tvalid_o),
      .m_pixel_tready_i(m_edge_pixel_tready_i),
      .s_edge_tdata_i(s_strength_tdata_i), .s_edge_tvalid_i(s_strength_tvalid_i),
      .s_edge_tready_o(s_strength_tready_o),
      .m_tdata_o(output_beat), .m_tvalid_o(output_valid), .m_tready_i(output_ready)
  );
  sf_register_slice #(
      .WIDTH(PACKET_BEAT_BITS)
  ) u_output_slice (
      .clk_i, .rst_ni,
      .s_tdata_i(is_network_mode_q ? PACKET_BEAT_BITS'(s_network_tdata_i) : output_beat),
      .s_tvalid_i(is_network_mode_q ? s_network_tvalid_i : output_valid), .s_tready_o(output_ready),
      .m_tdata_o, .m_tvalid_o, .m_tready_i
  );
endmodule

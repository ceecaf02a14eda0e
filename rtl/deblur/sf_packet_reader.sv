// Splits input packets (sf_packet_pkg) into the header, tap and pixel streams of sf_tile_restorer.
//
// Handshake: the sf_pkg rules, one output beat per cycle. The three outputs share a register, so
//   they are in packet order. s_tready_o depends combinationally on their TREADY inputs.
// Latency: 1 cycle.
module sf_packet_reader
  import sf_packet_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  logic [PACKET_BEAT_BITS-1:0] s_tdata_i,
    input  logic                        s_tvalid_i,
    output logic                        s_tready_o,

    output packet_header_t m_header_tdata_o,
    output logic           m_header_tvalid_o,
    input  logic           m_header_tready_i,

    output logic [15:0] m_tap_tdata_o,
    output logic        m_tap_tvalid_o,
    input  logic        m_tap_tready_i,

    output logic [95:0] m_pixel_tdata_o,  // 4 pixels; a grey value is in all 3 bytes of its pixel
    output logic        m_pixel_tvalid_o,
    input  logic        m_pixel_tready_i
);
  typedef enum logic [1:0] {HEADER, TAPS, PIXELS} state_e;

  state_e state_q;
  packet_header_t header;
  logic [PACKET_BEAT_BITS-1:0] data_q;
  logic [3:0][7:0] grey_pixels;
  logic [PACKET_SIZE_BITS-1:0] width_q, height_q;  // of the current section, in output beats
  logic [PACKET_SIZE_BITS-1:0] group_count_q, row_count_q;  // of the pixel section
  logic [2:0] part_q, last_part_q;  // the index of an output beat within the input beat
  logic is_colour_q, advance, step, row_last, frame_last, beat_last;

  assign header = $bits(header)'(s_tdata_i);
  assign m_header_tdata_o = $bits(header)'(data_q);
  assign m_tap_tdata_o = data_q[15:0];
  assign m_pixel_tdata_o = data_q;
  assign advance = (!m_header_tvalid_o || m_header_tready_i) && (!m_tap_tvalid_o || m_tap_tready_i)
      && (!m_pixel_tvalid_o || m_pixel_tready_i);
  assign step = advance && s_tvalid_i;
  assign beat_last = state_q == HEADER || row_last || part_q == last_part_q;
  assign s_tready_o = advance && beat_last;
  assign grey_pixels = part_q[1] ? s_tdata_i[95:64] : s_tdata_i[32*part_q[0]+:32];

  sf_frame_position #(
      .BITS(PACKET_SIZE_BITS)
  ) u_position (
      .clk_i, .rst_ni, .width_i(width_q), .height_i(height_q),
      .increment_i(step && state_q != HEADER), .row_last_o(row_last), .frame_last_o(frame_last)
  );

  always_ff @(posedge clk_i) begin
    if (advance) begin
      m_header_tvalid_o <= s_tvalid_i && state_q == HEADER;
      m_tap_tvalid_o <= s_tvalid_i && state_q == TAPS;
      m_pixel_tvalid_o <= s_tvalid_i && state_q == PIXELS;
      data_q <= s_tdata_i;
      for (int i = 0; i < 6; i++) begin
        if (state_q == TAPS && part_q == 3'(i)) data_q[15:0] <= s_tdata_i[16*i+:16];
      end
      for (int i = 0; i < 4; i++) begin
        if (state_q == PIXELS && !is_colour_q) data_q[24*i+:24] <= {3{grey_pixels[i]}};
      end
    end
    if (step) begin
      part_q <= beat_last ? '0 : part_q + 1'b1;
      if (state_q == HEADER) begin
        state_q <= TAPS;
        {last_part_q, is_colour_q} <= {3'd5, header.is_colour};
        width_q <= PACKET_SIZE_BITS'(header.kernel_width);
        height_q <= PACKET_SIZE_BITS'(header.kernel_height);
        group_count_q <= count_pixel_groups(header.width);
        row_count_q <= PACKET_SIZE_BITS'(header.height);
      end else if (frame_last) begin
        state_q <= state_q == TAPS ? PIXELS : HEADER;
        last_part_q <= is_colour_q ? 3'd0 : 3'd2;
        {width_q, height_q} <= {group_count_q, row_count_q};
      end
    end
    if (!rst_ni) begin
      {m_header_tvalid_o, m_tap_tvalid_o, m_pixel_tvalid_o} <= '0;
      state_q <= HEADER;
    end
  end
endmodule

// Writes output packets (sf_packet_pkg): a tile's restored pixels, and then its edge map. A row is
// padded with zeros. If the header requests edges, the pixels are also sent to sf_edge_engine.
//
// The edge engine's frame header waits for the tile's first pixel. Otherwise the engine could be
// granted the network while sf_tile_restorer still needs it for that tile.
//
// Handshake: the sf_pkg rules, one input beat per cycle. The inputs' TREADY depend combinationally
//   on m_tready_i and m_pixel_tready_i.
// Latency: 1 cycle from the last input beat of an output beat. A header takes 1 cycle.
module sf_packet_writer
  import sf_pkg::*;
  import sf_packet_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input  packet_header_t s_header_tdata_i,
    input  logic           s_header_tvalid_i,
    output logic           s_header_tready_o,

    // From sf_tile_restorer. A grey value is in all 3 bytes.
    input  logic [23:0] s_pixel_tdata_i,
    input  logic        s_pixel_tvalid_i,
    output logic        s_pixel_tready_o,

    // To and from sf_edge_engine.
    output frame_t      m_frame_tdata_o,
    output logic        m_frame_tvalid_o,
    input  logic        m_frame_tready_i,
    output logic [23:0] m_pixel_tdata_o,
    output logic        m_pixel_tvalid_o,
    input  logic        m_pixel_tready_i,
    input  logic [31:0] s_edge_tdata_i,  // 4 strengths of one row
    input  logic        s_edge_tvalid_i,
    output logic        s_edge_tready_o,

    output logic [PACKET_BEAT_BITS-1:0] m_tdata_o,
    output logic                        m_tvalid_o,
    input  logic                        m_tready_i
);
  typedef enum logic [1:0] {HEADER, PIXELS, EDGES} state_e;

  state_e state_q;
  logic [PACKET_SIZE_BITS-1:0] width_q, height_q;  // of the current section, in input beats
  logic [3:0] part_q, last_part_q;  // the index of an input beat within the output beat
  logic is_colour_q, has_edges_q, advance, pixel_advance, start, step;
  logic row_last, frame_last, beat_last;

  assign advance = !m_tvalid_o || m_tready_i;
  assign pixel_advance = !m_pixel_tvalid_o || m_pixel_tready_i;
  assign s_header_tready_o = state_q == HEADER && s_pixel_tvalid_i && !m_frame_tvalid_o;
  assign s_pixel_tready_o = state_q == PIXELS && advance && pixel_advance;
  assign s_edge_tready_o = state_q == EDGES && advance;
  assign start = s_header_tvalid_i && s_header_tready_o;
  assign step = (s_pixel_tvalid_i && s_pixel_tready_o) || (s_edge_tvalid_i && s_edge_tready_o);
  assign beat_last = row_last || part_q == last_part_q;

  sf_frame_position #(
      .BITS(PACKET_SIZE_BITS)
  ) u_position (
      .clk_i, .rst_ni, .width_i(width_q), .height_i(height_q), .increment_i(step),
      .row_last_o(row_last), .frame_last_o(frame_last)
  );

  for (genvar i = 0; i < PACKET_BEAT_BITS / 8; i++) begin : gen_byte
    logic [7:0] value;
    logic [3:0] part;  // that writes this byte

    assign value = state_q == EDGES ? s_edge_tdata_i[8*(i%4)+:8] : s_pixel_tdata_i[8*(i%3)+:8];
    assign part  = state_q == EDGES ? 4'(i / 4) : is_colour_q ? 4'(i / 3) : 4'(i);

    always_ff @(posedge clk_i) begin
      if (step && (part_q == part || part_q == 0)) m_tdata_o[8*i+:8] <= part_q == part ? value : '0;
    end
  end

  always_ff @(posedge clk_i) begin
    if (advance) m_tvalid_o <= step && beat_last;
    if (pixel_advance) begin
      m_pixel_tvalid_o <= step && state_q == PIXELS && has_edges_q;
      m_pixel_tdata_o  <= s_pixel_tdata_i;
    end
    if (m_frame_tready_i) m_frame_tvalid_o <= 1'b0;
    if (step) part_q <= beat_last ? '0 : part_q + 1'b1;
    if (step && frame_last) begin
      state_q <= state_q == PIXELS && has_edges_q ? EDGES : HEADER;
      {width_q, last_part_q} <= {count_pixel_groups(16'(width_q)), 4'd2};
    end
    if (start) begin
      state_q <= PIXELS;
      {is_colour_q, has_edges_q} <= {s_header_tdata_i.is_colour, s_header_tdata_i.has_edges};
      {part_q, last_part_q} <= {4'd0, s_header_tdata_i.is_colour ? 4'd3 : 4'd11};
      width_q <= PACKET_SIZE_BITS'(s_header_tdata_i.width);
      height_q <= PACKET_SIZE_BITS'(s_header_tdata_i.height);
      m_frame_tdata_o <= {16'd0, s_header_tdata_i.height, s_header_tdata_i.width};
      m_frame_tvalid_o <= s_header_tdata_i.has_edges;
    end
    if (!rst_ni) begin
      {m_tvalid_o, m_pixel_tvalid_o, m_frame_tvalid_o} <= '0;
      state_q <= HEADER;
    end
  end
endmodule

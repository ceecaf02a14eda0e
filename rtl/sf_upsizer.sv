// Data width converter: concatenates BEATS input beats into one output beat, the first in the
// lowest bits. Bits above OUT_BITS are discarded: they are the channels that pad the last fold.
//
// An output beat never spans two pixels. If BEATS does not divide PIXEL_BEATS, the upper bits of a
// pixel's last output beat are padding, with an arbitrary value.
//
// Handshake: the sf_pkg rules, one input beat per cycle. s_tready_o depends combinationally on
//   m_tready_i.
// Latency: 1 cycle from the last input beat.
module sf_upsizer #(
    parameter int IN_BITS = 16,
    parameter int BEATS = 2,  // input beats per output beat
    parameter int OUT_BITS = 32,  // at most IN_BITS * BEATS
    parameter int PIXEL_BEATS = BEATS  // input beats per pixel
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [IN_BITS-1:0] s_tdata_i,
    input  logic               s_tvalid_i,
    output logic               s_tready_o,

    output logic [OUT_BITS-1:0] m_tdata_o,
    output logic                m_tvalid_o,
    input  logic                m_tready_i
);
  localparam bit IS_PADDED = PIXEL_BEATS % BEATS != 0;

  if (OUT_BITS > IN_BITS * BEATS) begin : gen_bad_width
    $error("%m: OUT_BITS must be at most IN_BITS * BEATS");
  end

  logic [BEATS-1:0][IN_BITS-1:0] parts_q;
  logic [sf_pkg::get_index_bits(BEATS)-1:0] part;
  logic handshake, last;

  assign s_tready_o = !m_tvalid_o || m_tready_i;
  assign handshake = s_tvalid_i && s_tready_o;
  assign m_tdata_o = OUT_BITS'(parts_q);

  sf_part_counter #(
      .PARTS(BEATS), .PIXEL_PARTS(PIXEL_BEATS)
  ) u_part_counter (
      .clk_i, .rst_ni, .increment_i(handshake), .part_o(part), .last_o(last)
  );

  always_ff @(posedge clk_i) begin
    if (s_tready_o) m_tvalid_o <= s_tvalid_i && last;
    // A shift register needs no address decoder, but it must receive every part.
    if (handshake && !IS_PADDED) parts_q <= (IN_BITS * BEATS)'({s_tdata_i, parts_q} >> IN_BITS);
    for (int i = 0; i < (IS_PADDED ? BEATS : 0); i++) begin
      if (handshake && int'(part) == i) parts_q[i] <= s_tdata_i;
    end
    if (!rst_ni) m_tvalid_o <= 1'b0;
  end
endmodule

// Concatenates the channels of two folded streams: outputs a pixel's beats of `s`, and then its
// beats of `s_other`.
//
// Handshake: the sf_pkg rules. TVALID and TREADY of the selected input pass through unchanged.
// Latency: 0 cycles (combinational).
module sf_interleaver #(
    parameter int CHANNELS = 2,  // per beat, on all three streams
    parameter int BEATS = 2,  // per pixel of `s`
    parameter int IN_BITS = 8,  // of an element of `s`
    parameter bit SIGNED = 1'b0,  // the elements of `s` are signed
    parameter int OTHER_BEATS = 3,  // the same three parameters for `s_other`
    parameter int OTHER_BITS = 4,
    parameter bit OTHER_SIGNED = 1'b1,
    parameter int BITS = 9  // of an output element; every element is extended to it
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [CHANNELS-1:0][IN_BITS-1:0] s_tdata_i,
    input  logic                             s_tvalid_i,
    output logic                             s_tready_o,

    input  logic [CHANNELS-1:0][OTHER_BITS-1:0] s_other_tdata_i,
    input  logic                                s_other_tvalid_i,
    output logic                                s_other_tready_o,

    output logic [CHANNELS-1:0][BITS-1:0] m_tdata_o,
    output logic                          m_tvalid_o,
    input  logic                          m_tready_i
);
  logic [sf_pkg::get_index_bits(BEATS+OTHER_BEATS)-1:0] beat;
  logic is_other_q, handshake, last;

  assign m_tvalid_o = (is_other_q ? s_other_tvalid_i : s_tvalid_i);
  assign {s_other_tready_o, s_tready_o} = {is_other_q, !is_other_q} & {2{m_tready_i}};
  assign handshake = m_tvalid_o && m_tready_i;

  always_comb begin
    for (int i = 0; i < CHANNELS; i++) begin
      m_tdata_o[i] = is_other_q
          ? BITS'($signed({OTHER_SIGNED && s_other_tdata_i[i][OTHER_BITS-1], s_other_tdata_i[i]}))
          : BITS'($signed({SIGNED && s_tdata_i[i][IN_BITS-1], s_tdata_i[i]}));
    end
  end

  sf_counter #(
      .COUNT(BEATS + OTHER_BEATS)
  ) u_beat_counter (
      .clk_i, .rst_ni, .increment_i(handshake), .index_o(beat), .last_o(last)
  );

  always_ff @(posedge clk_i) begin
    if (handshake) is_other_q <= is_other_q ? !last : int'(beat) == BEATS - 1;
    if (!rst_ni) is_other_q <= 1'b0;
  end
endmodule

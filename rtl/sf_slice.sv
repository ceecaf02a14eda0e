// Outputs a bit range of some of each pixel's beats, and discards the other beats. It selects a
// range of channels, or removes padding channels.
//
// Handshake: the sf_pkg rules, one input beat per cycle. For a selected beat, TVALID and TREADY
//   pass through unchanged.
// Latency: 0 cycles (combinational).
module sf_slice #(
    parameter int IN_BITS = 40,
    parameter int LOW = 8,  // index of the lowest input bit in the range
    parameter int OUT_BITS = 16,
    parameter int IN_BEATS = 1,  // input beats per pixel
    parameter int FIRST_BEAT = 0,  // index of the first selected beat
    parameter int OUT_BEATS = 1  // selected beats per pixel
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
  if (LOW + OUT_BITS > IN_BITS || FIRST_BEAT + OUT_BEATS > IN_BEATS) begin : gen_bad_range
    $error("%m: the range must be within IN_BITS bits and IN_BEATS beats");
  end

  logic [sf_pkg::get_index_bits(IN_BEATS)-1:0] beat;
  logic is_selected;

  assign is_selected = OUT_BEATS == IN_BEATS
      || (int'(beat) >= FIRST_BEAT && int'(beat) < FIRST_BEAT + OUT_BEATS);
  assign m_tdata_o = s_tdata_i[LOW+:OUT_BITS];
  assign m_tvalid_o = s_tvalid_i && is_selected;
  assign s_tready_o = m_tready_i || !is_selected;

  sf_counter #(
      .COUNT(IN_BEATS)
  ) u_beat_counter (
      .clk_i, .rst_ni, .increment_i(s_tvalid_i && s_tready_o), .index_o(beat), .last_o()
  );

`ifndef SYNTHESIS
  a_input_tdata_stable :
  assert property (@(posedge clk_i)
    rst_ni && s_tvalid_i && !s_tready_o ##1 rst_ni |-> $stable(s_tdata_i));
`endif
endmodule

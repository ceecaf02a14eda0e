// Attaches the frame's bank to each beat as TUSER, and extends the elements to signed values. This
// is the input format of sf_add and sf_requant.
//
// Handshake: the sf_pkg rules, one beat per cycle. A frame's beats are accepted after its frame
//   header, which takes 1 cycle. With one bank, frame headers are discarded, and beats do not wait.
// Latency: 0 cycles (combinational).
module sf_bank_tagger
  import sf_pkg::*;
#(
    parameter int ELEMENT_COUNT = 2,  // per beat
    parameter int BEATS = 3,  // beats per pixel
    parameter int BITS = 8,  // of an input element
    parameter bit SIGNED = 1'b0,  // sign-extend the elements, rather than zero-extend them
    parameter int OUT_BITS = 9,  // of an output element
    parameter int BANKS = 2,
    parameter int MAX_HEIGHT = 64,  // maximum frame size, in pixels
    parameter int MAX_WIDTH = 64
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_frame_tdata_i,
    input  logic   s_frame_tvalid_i,
    output logic   s_frame_tready_o,

    input  logic [ELEMENT_COUNT-1:0][BITS-1:0] s_tdata_i,
    input  logic                               s_tvalid_i,
    output logic                               s_tready_o,

    output logic [ELEMENT_COUNT-1:0][OUT_BITS-1:0] m_tdata_o,
    output logic [get_index_bits(BANKS)-1:0]       m_tuser_o,  // bank
    output logic                                   m_tvalid_o,
    input  logic                                   m_tready_i
);
  localparam int X_BITS = get_index_bits(MAX_WIDTH), Y_BITS = get_index_bits(MAX_HEIGHT);

  // The counters start at 1, and are compared with the size modulo their range.
  logic [X_BITS-1:0] x_q, width_q;
  logic [Y_BITS-1:0] y_q, height_q;
  logic [get_index_bits(BANKS)-1:0] bank_q;
  logic busy_q, is_open, last_beat, next_pixel, next_row;

  assign is_open = BANKS == 1 || busy_q;
  assign s_frame_tready_o = BANKS == 1 || !busy_q;
  assign m_tvalid_o = s_tvalid_i && is_open;
  assign s_tready_o = m_tready_i && is_open;
  assign m_tuser_o = BANKS > 1 ? bank_q : '0;
  assign next_pixel = m_tvalid_o && m_tready_i && last_beat;
  assign next_row = next_pixel && x_q == width_q;

  always_comb begin
    for (int i = 0; i < ELEMENT_COUNT; i++) begin
      m_tdata_o[i] = OUT_BITS'($signed({SIGNED && s_tdata_i[i][BITS-1], s_tdata_i[i]}));
    end
  end

  sf_counter #(
      .COUNT(BEATS)
  ) u_beat_counter (
      .clk_i, .rst_ni, .increment_i(m_tvalid_o && m_tready_i), .index_o(), .last_o(last_beat)
  );

  always_ff @(posedge clk_i) begin
    if (next_pixel) x_q <= x_q + 1'b1;
    if (next_row) {y_q, busy_q} <= {y_q + 1'b1, y_q != height_q};
    if (next_row || !busy_q) x_q <= X_BITS'(1);
    if (!busy_q) begin
      busy_q <= s_frame_tvalid_i;
      bank_q <= $bits(bank_q)'(s_frame_tdata_i.bank);
      width_q <= X_BITS'(s_frame_tdata_i.width);
      height_q <= Y_BITS'(s_frame_tdata_i.height);
      y_q <= Y_BITS'(1);
    end
    if (!rst_ni) busy_q <= 1'b0;
  end
endmodule

// Im2Col without zero skipping: outputs every element of each window column, for the dense and LUT
// engines of sf_mac_array. An output beat has one input beat from each kernel row.
//
// An input beat holds either a part of one convolution group, or SETS whole groups. The output's
// elements are in the order (group, kernel row, channel).
//
// Handshake: the sf_pkg rules, one beat per cycle. A frame's pixels are accepted after its frame
//   header. s_tready_o depends combinationally on m_tready_i.
// Latency: 2 cycles.
module sf_dense_im2col
  import sf_pkg::*;
#(
    parameter int CHANNELS = 4,  // per input pixel
    parameter int BEAT_CHANNELS = 2,  // per input beat; must divide CHANNELS
    parameter int GROUPS = 1,  // convolution groups
    parameter int BITS = 8,  // of an element
    parameter int KERNEL_H = 3,  // this and the following parameters: see sf_im2col
    parameter int KERNEL_W = 3,
    parameter int DILATION_H = 1,
    parameter int STRIDE_H = 1,
    parameter int STRIDE_W = 1,
    parameter int PAD_TOP = 1,
    parameter int PAD_LEFT = 1,
    parameter int PAD_BOTTOM = 1,
    parameter int PAD_RIGHT = 1,
    parameter logic [BITS-1:0] PAD_VALUE = '0,
    parameter int MAX_WIDTH = 64,
    parameter int RAM_STYLE = RAM_DEFAULT,  // of the line buffer
    parameter int BANKS = 1,
    localparam int BANK_BITS = get_index_bits(BANKS)
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_frame_tdata_i,  // frame header
    input  logic   s_frame_tvalid_i,
    output logic   s_frame_tready_o,

    input  logic [BEAT_CHANNELS*BITS-1:0] s_tdata_i,
    input  logic                          s_tvalid_i,
    output logic                          s_tready_o,

    output logic [KERNEL_H*BEAT_CHANNELS*BITS-1:0] m_tdata_o,
    output logic [BANK_BITS+1:0]                   m_tuser_o,  // {bank, stride_start, window_last}
    output logic                                   m_tlast_o,  // last beat of a group column
    output logic                                   m_tvalid_o,
    input  logic                                   m_tready_i
);
  localparam int GROUP_CHANNELS = CHANNELS / GROUPS;
  localparam int SETS = ceil_div(BEAT_CHANNELS, GROUP_CHANNELS);  // groups per beat
  localparam int GROUP_BEATS = ceil_div(GROUP_CHANNELS, BEAT_CHANNELS);  // beats per group
  localparam int SET_BITS = BEAT_CHANNELS / SETS * BITS;

  if (GROUP_CHANNELS * SETS != BEAT_CHANNELS * GROUP_BEATS) begin : gen_bad_beat_channels
    $error("%m: BEAT_CHANNELS must be a divisor or a multiple of CHANNELS / GROUPS");
  end

  logic [KERNEL_H-1:0][SETS-1:0][SET_BITS-1:0] rows;
  logic [get_index_bits(GROUP_BEATS)-1:0] beat_q;

  sf_line_buffer #(
      .BEAT_BITS(BEAT_CHANNELS * BITS), .BEATS(CHANNELS / BEAT_CHANNELS),
      .KERNEL_H(KERNEL_H), .KERNEL_W(KERNEL_W),
      .DILATION_H(DILATION_H), .STRIDE_H(STRIDE_H), .STRIDE_W(STRIDE_W),
      .PAD_TOP(PAD_TOP), .PAD_LEFT(PAD_LEFT), .PAD_BOTTOM(PAD_BOTTOM), .PAD_RIGHT(PAD_RIGHT),
      .PAD_BEAT({BEAT_CHANNELS{PAD_VALUE}}), .MAX_WIDTH(MAX_WIDTH), .BANK_BITS(BANK_BITS),
      .RAM_STYLE(RAM_STYLE)
  ) u_line_buffer (
      .clk_i, .rst_ni,
      .s_frame_tdata_i, .s_frame_tvalid_i, .s_frame_tready_o,
      .s_tdata_i, .s_tvalid_i, .s_tready_o,
      .m_tdata_o(rows), .m_tuser_o, .m_tvalid_o, .m_tready_i
  );

  for (genvar set = 0; set < SETS; set++) begin : gen_set
    for (genvar row = 0; row < KERNEL_H; row++) begin : gen_row
      assign m_tdata_o[(set*KERNEL_H+row)*SET_BITS+:SET_BITS] = rows[row][set];
    end
  end

  assign m_tlast_o = GROUP_BEATS == 1 || int'(beat_q) == GROUP_BEATS - 1;
  always_ff @(posedge clk_i) begin
    if (m_tvalid_o && m_tready_i) beat_q <= m_tlast_o ? '0 : beat_q + 1'b1;
    if (!rst_ni) beat_q <= '0;
  end
endmodule

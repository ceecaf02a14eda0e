// Zero-skipping Im2Col: accepts pixels, and outputs only the elements that must be multiplied.
//
//   pixels -> line buffer -> skip mask -> compactor -> minus skip value -> collector -> FIFO -> lanes
//
// Adjacent windows share all their window columns but one. So each window column is sent once, and
// sf_mac_array applies it to every kernel column. It is sent as one group column per convolution
// group.
//
// The line buffer, the mask and the compactor handle BEAT_CHANNELS channels of each kernel row at a
// time, and the compactor selects COMPACTOR_LANES elements per cycle. So their size follows the
// throughput, not the channel count.
//
// Each lane of m_tdata_o is {index, delta}:
//   index  The element's position in its group column, in the order (beat, kernel row, channel).
//   delta  The element minus its skip value: signed, BITS + 1 bits. It is 0 in an unused lane.
//
// Handshake: the sf_pkg rules. A frame's pixels are accepted after its frame header. A beat of a
//   window column with n elements to multiply has p = ceil(n / COMPACTOR_LANES) parts, and takes
//   max(1, p) cycles. An output beat has LANES / COMPACTOR_LANES parts of one group column, and a
//   group column has at least one output beat.
// Latency: 11 + ceil(clog2(ceil(BEAT_ELEMENTS / 8)) / 2) cycles.
module sf_im2col
  import sf_pkg::*;
#(
    parameter skip_e SKIP = SKIP_VALUE,  // zero-skipping mode
    parameter int CHANNELS = 4,  // per input pixel
    parameter int BEAT_CHANNELS = 2,  // per input beat; must divide CHANNELS / GROUPS
    parameter int BITS = 8,  // of an element
    parameter bit SIGNED = 1'b0,  // the elements are signed
    parameter int KERNEL_H = 3,  // kernel rows, without dilation
    parameter int KERNEL_W = 3,  // window width in pixels, including dilation
    parameter int DILATION_H = 1,
    parameter int STRIDE_H = 1,
    parameter int STRIDE_W = 1,
    parameter int GROUPS = 1,  // convolution groups; must divide CHANNELS
    parameter int PAD_TOP = 1,
    parameter int PAD_LEFT = 1,
    parameter int PAD_BOTTOM = 1,
    parameter int PAD_RIGHT = 1,
    parameter logic [BITS-1:0] PAD_VALUE = '0,  // value of every element of the padding
    parameter int MAX_WIDTH = 64,  // maximum frame width, without padding
    parameter int RAM_STYLE = RAM_DEFAULT,  // of the line buffer
    parameter int LANES = 2,  // elements per output beat
    parameter int COMPACTOR_LANES = 1,  // must divide LANES; at most KERNEL_H * BEAT_CHANNELS
    parameter int BANKS = 1,  // weight banks
    parameter logic [BANKS-1:0][CHANNELS-1:0][BITS-1:0] SKIP_VALUES = '0,
    localparam int ELEMENT_COUNT = KERNEL_H * CHANNELS / GROUPS,  // per group column
    localparam int INDEX_BITS = get_index_bits(ELEMENT_COUNT),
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

    output logic [LANES-1:0][INDEX_BITS+BITS:0] m_tdata_o,
    // {bank, stride_start, window_last}, from sf_line_buffer
    output logic [BANK_BITS+1:0]                m_tuser_o,
    output logic                                m_tlast_o,  // last beat of a group column
    output logic                                m_tvalid_o,
    input  logic                                m_tready_i
);
  localparam int BEATS = CHANNELS / BEAT_CHANNELS;  // per pixel
  localparam int GROUP_BEATS = BEATS / GROUPS;
  localparam int BEAT_ELEMENTS = KERNEL_H * BEAT_CHANNELS;
  localparam int ROW_BITS = get_index_bits(BANKS * BEATS);

  if (CHANNELS % (GROUPS * BEAT_CHANNELS) != 0) begin : gen_bad_beat_channels
    $error("%m: BEAT_CHANNELS must divide CHANNELS / GROUPS");
  end
  if (LANES % COMPACTOR_LANES != 0) begin : gen_bad_compactor_lanes
    $error("%m: COMPACTOR_LANES must divide LANES");
  end

  logic [BANKS*BEATS-1:0][BEAT_CHANNELS*BITS-1:0] skip_table;
  logic [BEAT_ELEMENTS-1:0][BITS-1:0] column, lane_skip_values;
  logic [BEAT_ELEMENTS-1:0] mask;
  logic [BANK_BITS+1:0] column_user, lane_user;
  logic [ROW_BITS-1:0] column_row, lane_row;
  logic column_valid, column_ready, lane_last, lane_valid, lane_ready_q, lane_handshake, has_room;
  logic [BITS-1:0] value[COMPACTOR_LANES];
  logic [get_index_bits(BEAT_ELEMENTS)-1:0] index[COMPACTOR_LANES];
  logic active[COMPACTOR_LANES];

  assign skip_table = SKIP_VALUES;

  sf_line_buffer #(
      .BEAT_BITS(BEAT_CHANNELS * BITS), .BEATS(BEATS), .KERNEL_H(KERNEL_H), .KERNEL_W(KERNEL_W),
      .DILATION_H(DILATION_H), .STRIDE_H(STRIDE_H), .STRIDE_W(STRIDE_W),
      .PAD_TOP(PAD_TOP), .PAD_LEFT(PAD_LEFT), .PAD_BOTTOM(PAD_BOTTOM), .PAD_RIGHT(PAD_RIGHT),
      .PAD_BEAT({BEAT_CHANNELS{PAD_VALUE}}), .MAX_WIDTH(MAX_WIDTH), .BANK_BITS(BANK_BITS),
      .RAM_STYLE(RAM_STYLE)
  ) u_line_buffer (
      .clk_i, .rst_ni,
      .s_frame_tdata_i, .s_frame_tvalid_i, .s_frame_tready_o,
      .s_tdata_i, .s_tvalid_i, .s_tready_o,
      .m_tdata_o(column), .m_tuser_o(column_user),
      .m_tvalid_o(column_valid), .m_tready_i(column_ready)
  );

  sf_row_counter #(
      .BEATS(BEATS), .BANKS(BANKS)
  ) u_column_row_counter (
      .clk_i, .rst_ni, .bank_i(column_user[2+:BANK_BITS]),
      .increment_i(column_valid && column_ready), .row_o(column_row)
  );
  sf_skip_mask #(
      .SKIP(SKIP), .CHANNELS(BEAT_CHANNELS), .BEATS(BEATS), .KERNEL_H(KERNEL_H), .BITS(BITS),
      .KERNEL_W(STRIDE_W > 1 ? 1 : KERNEL_W)
  ) u_skip_mask (
      .clk_i, .values_i(column), .skip_values_i(skip_table[BANKS*BEATS > 1 ? column_row : '0]),
      .window_last_i(column_user[0]), .handshake_i(column_valid && column_ready), .mask_o(mask)
  );

  sf_compactor #(
      .ELEMENT_COUNT(BEAT_ELEMENTS), .BITS(BITS), .LANES(COMPACTOR_LANES), .USER_BITS(BANK_BITS + 2)
  ) u_compactor (
      .clk_i, .rst_ni,
      .s_values_i(column), .s_mask_i(mask), .s_tuser_i(column_user),
      .s_tvalid_i(column_valid), .s_tready_o(column_ready),
      .m_value_o(value), .m_index_o(index), .m_active_o(active), .m_tuser_o(lane_user),
      .m_tlast_o(lane_last), .m_tvalid_o(lane_valid), .m_ready_next_i(has_room)
  );

  function automatic logic [BITS:0] extend_element(input logic [BITS-1:0] element);
    return {SIGNED && element[BITS-1], element};
  endfunction

  logic [INDEX_BITS-1:0] first_index_q, first_index;  // of the beat that the lanes come from
  logic [COMPACTOR_LANES-1:0][INDEX_BITS+BITS:0] part;
  logic is_last_beat;

  assign lane_handshake = lane_valid && lane_ready_q;
  assign first_index = GROUP_BEATS > 1 ? first_index_q : '0;
  assign is_last_beat = int'(first_index) == ELEMENT_COUNT - BEAT_ELEMENTS;

  always_ff @(posedge clk_i) begin
    lane_ready_q <= has_room;
    if (lane_handshake && lane_last) begin
      first_index_q <= is_last_beat ? '0 : first_index_q + INDEX_BITS'(BEAT_ELEMENTS);
    end
    if (!rst_ni) first_index_q <= '0;
  end

  sf_row_counter #(
      .BEATS(BEATS), .BANKS(BANKS)
  ) u_lane_row_counter (
      .clk_i, .rst_ni, .bank_i(lane_user[2+:BANK_BITS]),
      .increment_i(lane_handshake && lane_last), .row_o(lane_row)
  );
  assign lane_skip_values = {KERNEL_H{skip_table[BANKS*BEATS > 1 ? lane_row : '0]}};

  always_comb begin
    for (int lane = 0; lane < COMPACTOR_LANES; lane++) begin
      automatic logic [BITS-1:0] skip_value = lane_skip_values[index[lane]];

      part[lane] = {
        first_index + INDEX_BITS'(index[lane]),
        active[lane] ? extend_element(value[lane]) - extend_element(skip_value) : '0
      };
    end
  end

  logic [LANES-1:0][INDEX_BITS+BITS:0] beat;
  logic [BANK_BITS+1:0] beat_user;
  logic beat_last, beat_valid, beat_ready;

  sf_lane_collector #(
      .PART_BITS($bits(part)), .PARTS(LANES / COMPACTOR_LANES), .USER_BITS(BANK_BITS + 2)
  ) u_collector (
      .clk_i, .rst_ni,
      .data_i(part), .user_i(lane_user), .empty_i(!active[0]), .last_i(lane_last && is_last_beat),
      .valid_i(lane_handshake),
      .data_o(beat), .user_o(beat_user), .last_o(beat_last), .valid_o(beat_valid)
  );

  // This FIFO averages the compactor's rate, and isolates the MAC array's TREADY from the clock
  // enables of the wide registers above.
  sf_fifo #(
      .WIDTH($bits(beat) + BANK_BITS + 3), .DEPTH(32), .RESERVE(3)
  ) u_output_fifo (
      .clk_i, .rst_ni,
      .s_tdata_i({beat_user, beat_last, beat}), .s_tvalid_i(beat_valid), .s_tready_o(beat_ready),
      .s_ready_next_o(), .room_o(has_room),
      .m_tdata_o({m_tuser_o, m_tlast_o, m_tdata_o}), .m_tvalid_o, .m_tready_i
  );

`ifndef SYNTHESIS
  a_no_fifo_overflow :
  assert property (@(posedge clk_i) disable iff (!rst_ni) beat_valid |-> beat_ready);
`endif
endmodule

// Pooling: outputs each window's maximum, or its sum for average pooling.
//
// It iterates over the padded frame as sf_line_buffer does, but stores no pixels. One sf_pool_axis
// reduces each row of a window to one value, and a second one reduces those values. Windows that do
// not overlap vertically need one partial result for each beat of an output row.
//
// Handshake: the sf_pkg rules, one beat of a padded position per cycle. A frame's pixels are
//   accepted after its frame header, which takes 1 cycle. s_tready_o is low during padding, and
//   depends combinationally on m_tready_i.
// Latency: 4 cycles from a beat of a window's last pixel.
module sf_pool
  import sf_pkg::*;
#(
    parameter bit IS_MAX = 1'b1,  // 1: maximum; 0: sum
    parameter int CHANNELS = 4,  // per beat
    parameter int BEATS = 1,  // beats per pixel
    parameter int BITS = 8,  // of an input element
    parameter bit SIGNED = 1'b0,  // the elements are signed
    parameter int OUT_BITS = 8,  // of an output element
    parameter int KERNEL_H = 3,
    parameter int KERNEL_W = 3,
    parameter int STRIDE_H = 2,
    parameter int STRIDE_W = 2,
    parameter int PAD_TOP = 1,
    parameter int PAD_LEFT = 1,
    parameter int PAD_BOTTOM = 1,
    parameter int PAD_RIGHT = 1,
    parameter logic [BITS-1:0] PAD_VALUE = '0,  // value of every element of the padding
    parameter int MAX_HEIGHT = 64,  // maximum frame size, without padding
    parameter int MAX_WIDTH = 64,
    parameter int RAM_STYLE = RAM_DEFAULT  // of the partial results of an output row
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_frame_tdata_i,  // frame header
    input  logic   s_frame_tvalid_i,
    output logic   s_frame_tready_o,

    input  logic [CHANNELS*BITS-1:0] s_tdata_i,
    input  logic                     s_tvalid_i,
    output logic                     s_tready_o,

    output logic [CHANNELS-1:0][OUT_BITS-1:0] m_tdata_o,
    output logic                              m_tvalid_o,
    input  logic                              m_tready_i
);
  localparam int X_BITS = $clog2(MAX_WIDTH + PAD_LEFT + PAD_RIGHT + 1);
  localparam int Y_BITS = $clog2(MAX_HEIGHT + PAD_TOP + PAD_BOTTOM + 1);
  localparam int SKIPPED_ROWS = PAD_TOP < KERNEL_H ? PAD_TOP : KERNEL_H - 1;  // they end no window
  localparam int ROW_BEATS = ((MAX_WIDTH + PAD_LEFT + PAD_RIGHT - KERNEL_W) / STRIDE_W + 1) * BEATS;
  localparam int SUM_BITS = BITS + $clog2(KERNEL_W);
  localparam int ROW_BITS = SUM_BITS < OUT_BITS ? SUM_BITS : OUT_BITS;  // of a window row's result
  localparam logic [OUT_BITS-1:0] PAD_ROW =
      OUT_BITS'($signed({SIGNED && PAD_VALUE[BITS-1], PAD_VALUE}))
      * OUT_BITS'(IS_MAX ? 1 : KERNEL_W);

  typedef struct packed {
    logic stride_start;
    logic window_last;
  } axis_t;
  typedef struct packed {
    axis_t x, y;
    logic  top_row;
    logic  row_last;  // last beat of the padded row
  } control_t;

  control_t control, control_q[3];
  logic [2:0] valid_q;
  logic [1:0][CHANNELS*BITS-1:0] input_q;
  logic [CHANNELS*ROW_BITS-1:0] row_result, row_result_q;
  logic [CHANNELS*OUT_BITS-1:0] result;
  logic [get_index_bits(BEATS)-1:0] beat;
  logic [get_index_bits(STRIDE_H)-1:0] row_phase;
  logic [get_index_bits(ROW_BEATS)-1:0] address_q;
  logic busy_q, top_row_q, narrow_frame_q, advance, can_increment, increment, next_row;
  logic in_frame_x, in_frame_y, last_beat, last_x, last_y;

  assign advance = !m_tvalid_o || m_tready_i;
  // A row of one or two beats must stall until its partial results are written.
  assign can_increment = busy_q && advance && !(narrow_frame_q && valid_q[1:0] != 0);
  assign increment = can_increment && (s_tvalid_i || !(in_frame_x && in_frame_y));
  assign next_row = increment && control.row_last;
  assign s_tready_o = can_increment && in_frame_x && in_frame_y;
  assign s_frame_tready_o = !busy_q;
  assign control.y.stride_start =
      int'(row_phase) == (STRIDE_H - SKIPPED_ROWS % STRIDE_H) % STRIDE_H;
  assign control.top_row = top_row_q;
  assign control.row_last = last_beat && last_x;

  sf_counter #(
      .COUNT(BEATS)
  ) u_beat_counter (
      .clk_i, .rst_ni(busy_q), .increment_i(increment), .index_o(beat), .last_o(last_beat)
  );
  sf_axis_counter #(
      .BITS(X_BITS), .PAD_BEGIN(PAD_LEFT), .PAD_END(PAD_RIGHT),
      .FIRST_WINDOW_END(KERNEL_W - 1 - PAD_LEFT), .STRIDE(STRIDE_W)
  ) u_column_counter (
      .clk_i, .load_i(!busy_q), .size_i(X_BITS'(s_frame_tdata_i.width)),
      .increment_i(increment && last_beat), .position_o(), .in_frame_o(in_frame_x),
      .stride_start_o(control.x.stride_start), .window_last_o(control.x.window_last),
      .in_window_o(), .last_o(last_x)
  );
  sf_axis_counter #(
      .BITS(Y_BITS), .PAD_BEGIN(PAD_TOP - SKIPPED_ROWS), .PAD_END(PAD_BOTTOM),
      .FIRST_WINDOW_END(KERNEL_H - 1 - PAD_TOP), .STRIDE(STRIDE_H)
  ) u_row_counter (
      .clk_i, .load_i(!busy_q), .size_i(Y_BITS'(s_frame_tdata_i.height)), .increment_i(next_row),
      .position_o(), .in_frame_o(in_frame_y), .stride_start_o(),
      .window_last_o(control.y.window_last), .in_window_o(), .last_o(last_y)
  );
  sf_counter #(
      .COUNT(STRIDE_H)
  ) u_row_phase_counter (
      .clk_i, .rst_ni(busy_q), .increment_i(next_row), .index_o(row_phase), .last_o()
  );

  sf_pool_axis #(
      .IS_MAX(IS_MAX), .CHANNELS(CHANNELS), .IN_BITS(BITS), .BITS(ROW_BITS), .SIGNED(SIGNED),
      .KERNEL(KERNEL_W), .STRIDE(STRIDE_W), .SKIPPED(0), .DEPTH(BEATS),
      .IS_SHIFT_REGISTER(BEATS < 3)
  ) u_horizontal (
      .clk_i, .enable_i(advance), .address_i(beat), .is_first_i(1'b0), .valid_i(valid_q[1]),
      .stride_start_i(control_q[1].x.stride_start), .value_i(input_q[1]), .result_o(row_result)
  );
  sf_pool_axis #(
      .IS_MAX(IS_MAX), .CHANNELS(CHANNELS), .IN_BITS(ROW_BITS), .BITS(OUT_BITS), .SIGNED(SIGNED),
      .KERNEL(KERNEL_H), .STRIDE(STRIDE_H), .SKIPPED(SKIPPED_ROWS), .PAD_VALUE(PAD_ROW),
      .DEPTH(ROW_BEATS), .RAM_STYLE(RAM_STYLE)
  ) u_vertical (
      .clk_i, .enable_i(advance), .address_i(address_q), .is_first_i(control_q[1].top_row),
      .valid_i(valid_q[2]), .stride_start_i(control_q[2].y.stride_start),
      .value_i(row_result_q), .result_o(result)
  );

  always_ff @(posedge clk_i) begin
    if (next_row) {busy_q, top_row_q} <= {!last_y, 1'b0};
    if (!busy_q) begin
      {busy_q, top_row_q} <= {s_frame_tvalid_i, 1'b1};
      narrow_frame_q <= KERNEL_H > 1 && BEATS <= 2
          && int'(s_frame_tdata_i.width) <= 2 / BEATS - PAD_LEFT - PAD_RIGHT;
    end
    if (advance) begin
      valid_q <= {valid_q[1] && control_q[1].x.window_last, valid_q[0], increment};
      control_q <= '{control, control_q[0], control_q[1]};
      input_q <= {input_q[0], in_frame_x && in_frame_y ? s_tdata_i : {CHANNELS{PAD_VALUE}}};
      row_result_q <= row_result;
      {m_tvalid_o, m_tdata_o} <= {valid_q[2] && control_q[2].y.window_last, result};
      if (valid_q[0] && control_q[0].x.window_last) address_q <= address_q + 1'b1;
      if (valid_q[0] && control_q[0].row_last) address_q <= '0;
    end
    if (!rst_ni) {busy_q, valid_q, m_tvalid_o, address_q} <= '0;
  end

`ifndef SYNTHESIS
  a_frame_size_within_max :
  assert property (@(posedge clk_i) disable iff (!rst_ni)
    s_frame_tvalid_i |-> int'(s_frame_tdata_i.width) <= MAX_WIDTH
           && int'(s_frame_tdata_i.height) <= MAX_HEIGHT);
`endif
endmodule

// Line buffer: converts pixels to window columns (the KERNEL_H pixels under one kernel column).
//
// It iterates over the padded frame. Each position takes BEATS cycles, one for each beat of a pixel.
// For each output row, it outputs one window column for each x position that is in a window. An
// output beat has the same beat of each of the column's pixels.
//
// m_tuser_o is {bank, stride_start, window_last}:
//   stride_start  The column's position in the padded row is a multiple of STRIDE_W.
//   window_last   The column is the last of a window.
//
// Handshake: the sf_pkg rules. A frame's pixels are accepted after its frame header, which takes 1
//   cycle. s_tready_o is low during padding, and depends combinationally on m_tready_i.
// Latency: 2 cycles from a window column's bottom pixel.
module sf_line_buffer
  import sf_pkg::*;
#(
    parameter int BEAT_BITS = 32,
    parameter int BEATS = 1,  // beats per pixel
    parameter int KERNEL_H = 3,  // kernel rows, without dilation
    parameter int KERNEL_W = 3,  // window width in pixels, including dilation
    parameter int DILATION_H = 1,
    parameter int STRIDE_H = 1,
    parameter int STRIDE_W = 1,
    parameter int PAD_TOP = 1,
    parameter int PAD_LEFT = 1,
    parameter int PAD_BOTTOM = 1,
    parameter int PAD_RIGHT = 1,
    parameter logic [BEAT_BITS-1:0] PAD_BEAT = '0,  // value of every beat of the padding
    parameter int MAX_WIDTH = 64,  // maximum frame width, without padding
    parameter int BANK_BITS = 1,
    parameter int RAM_STYLE = RAM_DEFAULT
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_frame_tdata_i,  // frame header
    input  logic   s_frame_tvalid_i,
    output logic   s_frame_tready_o,

    input  logic [BEAT_BITS-1:0] s_tdata_i,
    input  logic                  s_tvalid_i,
    output logic                  s_tready_o,

    output logic [KERNEL_H-1:0][BEAT_BITS-1:0] m_tdata_o,  // the top row is element 0
    output logic [BANK_BITS+1:0]                m_tuser_o,
    output logic                                m_tvalid_o,
    input  logic                                m_tready_i
);
  localparam int X_BITS = $clog2(MAX_WIDTH + PAD_LEFT + PAD_RIGHT + 1);
  localparam int ADDR_BITS = get_index_bits(MAX_WIDTH * BEATS);
  localparam int LINES = (KERNEL_H - 1) * DILATION_H;  // rows in the RAM

  typedef struct packed {
    logic [BANK_BITS-1:0] bank;
    logic [ADDR_BITS-1:0] address;
    logic top_row;
    logic in_frame_x;
    logic stride_start;
    logic window_last;
    logic is_output;
  } control_t;

  // Position counters. In the top row, padding replaces the RAM's contents. So the counters omit up
  // to LINES rows of top padding.
  logic busy_q, top_row_q, narrow_frame_q, frame_handshake, advance, can_increment, increment;
  logic in_frame_x, in_frame_y, stride_start, in_window;
  logic window_last_x, window_last_y, last_x, last_y;
  logic [BANK_BITS-1:0] bank_q;
  logic [X_BITS-1:0] x;
  logic [ADDR_BITS-1:0] address, address_q;
  logic [get_index_bits(BEATS)-1:0] beat_q;
  logic read_valid_q, write_valid_q, last_beat, next_position;

  assign advance = !m_tvalid_o || m_tready_i;
  // A word is written back two steps after it is read, so a row of one or two steps must stall
  // until the write is complete.
  assign can_increment = busy_q && advance && !(narrow_frame_q && (read_valid_q || write_valid_q));
  assign increment = can_increment && (s_tvalid_i || !(in_frame_x && in_frame_y));
  assign last_beat = BEATS == 1 || int'(beat_q) == BEATS - 1;
  assign next_position = increment && last_beat;
  assign address = BEATS == 1 ? ADDR_BITS'(x) : address_q;
  assign s_tready_o = can_increment && in_frame_x && in_frame_y;
  assign s_frame_tready_o = !busy_q;
  assign frame_handshake = s_frame_tvalid_i && !busy_q;

  sf_axis_counter #(
      .BITS(X_BITS), .PAD_BEGIN(PAD_LEFT), .PAD_END(PAD_RIGHT),
      .FIRST_WINDOW_END(KERNEL_W - 1 - PAD_LEFT),
      .STRIDE(STRIDE_W)
  ) u_column_counter (
      .clk_i, .load_i(frame_handshake),
      .size_i(X_BITS'(s_frame_tdata_i.width)), .increment_i(next_position),
      .position_o(x), .in_frame_o(in_frame_x),
      .stride_start_o(stride_start), .window_last_o(window_last_x),
      .in_window_o(in_window), .last_o(last_x)
  );
  sf_axis_counter #(
      .BITS(16), .PAD_BEGIN(PAD_TOP > LINES ? PAD_TOP - LINES : 0), .PAD_END(PAD_BOTTOM),
      .FIRST_WINDOW_END(LINES - PAD_TOP), .STRIDE(STRIDE_H)
  ) u_row_counter (
      .clk_i, .load_i(frame_handshake),
      .size_i(s_frame_tdata_i.height), .increment_i(next_position && last_x),
      .position_o(), .in_frame_o(in_frame_y), .stride_start_o(), .window_last_o(window_last_y),
      .in_window_o(), .last_o(last_y)
  );

  always_ff @(posedge clk_i) begin
    if (frame_handshake) begin
      busy_q <= 1'b1;
      top_row_q <= 1'b1;
      bank_q <= BANK_BITS'(s_frame_tdata_i.bank);
      narrow_frame_q <= KERNEL_H > 1 && BEATS <= 2
          && int'(s_frame_tdata_i.width) <= 2 / BEATS - PAD_LEFT - PAD_RIGHT;
    end else if (next_position && last_x) begin
      busy_q <= !last_y;
      top_row_q <= 1'b0;
    end
    if (frame_handshake || next_position) beat_q <= '0;
    else if (increment) beat_q <= beat_q + 1'b1;
    if (frame_handshake || (next_position && last_x)) address_q <= '0;
    else if (increment && in_frame_x) address_q <= address_q + 1'b1;
    if (!rst_ni) busy_q <= 1'b0;
  end

  // The read stage reads the rows above. The write stage outputs the window column, and writes all
  // but its top row back.
  control_t read_q, write_q;
  logic [BEAT_BITS-1:0] pixel_q, bottom_row_q;

  always_ff @(posedge clk_i) begin
    if (advance) begin
      read_q <= '{bank_q, address, top_row_q, in_frame_x, stride_start, window_last_x,
                  in_window && window_last_y};
      pixel_q <= in_frame_x && in_frame_y ? s_tdata_i : PAD_BEAT;
      read_valid_q <= increment;
      write_q <= read_q;
      bottom_row_q <= pixel_q;
      write_valid_q <= read_valid_q;
    end
    if (!rst_ni) {read_valid_q, write_valid_q} <= '0;
  end

  assign m_tuser_o  = {write_q.bank, write_q.stride_start, write_q.window_last};
  assign m_tvalid_o = write_valid_q && write_q.is_output;

  if (KERNEL_H > 1) begin : gen_lines
    logic [LINES-1:0][BEAT_BITS-1:0] read_data, upper_rows_q;
    logic [LINES:0][BEAT_BITS-1:0] column;

    // Only the top row can read a word while it is written, and that row ignores the read data.
    sf_ram #(
        .WIDTH(LINES * BEAT_BITS), .DEPTH(MAX_WIDTH * BEATS), .STYLE(RAM_STYLE)
    ) u_line_ram (
        .clk_i, .write_enable_i(advance && write_valid_q && write_q.in_frame_x),
        .write_address_i(write_q.address), .write_data_i(column[LINES:1]),
        .read_enable_i(advance), .read_address_i(address), .read_data_o(read_data)
    );

    // The RAM's output register. The padding is its synchronous reset value.
    always_ff @(posedge clk_i) begin
      if (advance) begin
        upper_rows_q <= read_q.in_frame_x && !read_q.top_row ? read_data : {LINES{PAD_BEAT}};
      end
    end
    assign column = {bottom_row_q, upper_rows_q};
    always_comb for (int row = 0; row < KERNEL_H; row++) m_tdata_o[row] = column[row*DILATION_H];
  end else begin : gen_no_lines
    assign m_tdata_o = bottom_row_q;
  end

`ifndef SYNTHESIS
  a_frame_width_within_max :
  assert property (@(posedge clk_i) disable iff (!rst_ni)
    frame_handshake |-> int'(s_frame_tdata_i.width) <= MAX_WIDTH);
  a_frame_contains_window :
  assert property (@(posedge clk_i) disable iff (!rst_ni)
    frame_handshake |-> int'(s_frame_tdata_i.width) + PAD_LEFT + PAD_RIGHT >= KERNEL_W
           && int'(s_frame_tdata_i.height) + PAD_TOP + PAD_BOTTOM > LINES);
`endif
endmodule

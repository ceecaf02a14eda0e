// Upsampling: expands each pixel into a block of BLOCK_H x BLOCK_W pixels.
//
// Every input beat is written to a line buffer, and every output beat is read from there. For
// DepthToSpace, an input beat has BLOCK_H * BLOCK_W times the channels of an output beat.
//
// Handshake: the sf_pkg rules, one output beat per cycle. A frame's pixels are accepted after its
//   frame header, which takes 1 cycle. s_tready_o is high only during the first pixel of a block,
//   and depends combinationally on m_tready_i.
// Latency: 3 cycles to a block's first beat, or 4 if the line buffer has an output register.
module sf_upsample
  import sf_pkg::*;
#(
    parameter int ORDER = 2,  // 0: nearest neighbor; 1 and 2: ONNX DepthToSpace, modes DCR and CRD
    parameter int CHANNELS = 3,  // per output beat
    parameter int BEATS = 1,  // beats per pixel, on both streams
    parameter int BITS = 8,  // of an element
    parameter int BLOCK_H = 2,
    parameter int BLOCK_W = 2,
    parameter int MAX_HEIGHT = 64,  // maximum input frame size
    parameter int MAX_WIDTH = 64,
    parameter int RAM_STYLE = RAM_DEFAULT,
    localparam int PARTS = ORDER == 0 ? 1 : BLOCK_H * BLOCK_W,  // output beats in an input beat
    localparam int IN_CHANNELS = CHANNELS * PARTS
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_frame_tdata_i,  // frame header of the input
    input  logic   s_frame_tvalid_i,
    output logic   s_frame_tready_o,

    input  logic [IN_CHANNELS*BITS-1:0] s_tdata_i,
    input  logic                        s_tvalid_i,
    output logic                        s_tready_o,

    output logic [CHANNELS*BITS-1:0] m_tdata_o,
    output logic                     m_tvalid_o,
    input  logic                     m_tready_i
);
  localparam int X_BITS = get_index_bits(MAX_WIDTH), Y_BITS = get_index_bits(MAX_HEIGHT);
  // If no row is repeated, the buffer alternates between two pixels.
  localparam int DEPTH = (BLOCK_H > 1 ? MAX_WIDTH : 2) * BEATS;

  typedef logic [get_index_bits(DEPTH)-1:0] address_t;
  // The source of an output beat: an input beat of the pixel, and a part of that beat.
  typedef struct packed {
    logic [get_index_bits(BEATS)-1:0] beat;
    logic [get_index_bits(PARTS)-1:0] part;
  } source_t;
  typedef struct packed {
    logic valid;
    logic [get_index_bits(PARTS)-1:0] part;
  } stage_t;

  source_t source_q, next_source, row_source_q;  // row_source_q is the first of this block row
  stage_t address_stage_q, read_stage_q, select_stage;
  address_t base_q, write_address, read_address_q;
  logic [IN_CHANNELS-1:0][BITS-1:0] read_data, word;
  logic [PARTS-1:0][CHANNELS-1:0][BITS-1:0] parts;
  logic [CHANNELS*BITS-1:0] selected;
  // The position counters start at 1, and are compared with the size modulo their range.
  logic [X_BITS-1:0] x_q, width_q;
  logic [Y_BITS-1:0] y_q, height_q;
  logic [get_index_bits(BEATS)-1:0] beat;
  logic [get_index_bits(BLOCK_W)-1:0] column;
  logic [get_index_bits(BLOCK_H)-1:0] row;
  logic busy_q, advance, is_input, is_collision, increment, next_pixel, next_row;
  logic last_beat, last_column, last_row, last_source_beat, last_part;

  assign advance = !m_tvalid_o || m_tready_i;
  assign is_input = row == 0 && column == 0;
  assign write_address = base_q + address_t'(beat);
  // In a row of one beat, the next write must wait for the last read.
  assign is_collision =
      BEATS == 1 && BLOCK_H > 1 && address_stage_q.valid && read_address_q == write_address;
  assign s_tready_o = busy_q && advance && is_input && !is_collision;
  assign s_frame_tready_o = !busy_q;
  assign increment = is_input ? s_tvalid_i && s_tready_o : busy_q && advance;
  assign next_pixel = increment && last_beat && last_column;
  assign next_row = next_pixel && x_q == width_q;

  sf_counter #(
      .COUNT(BEATS)
  ) u_beat_counter (
      .clk_i, .rst_ni, .increment_i(increment), .index_o(beat), .last_o(last_beat)
  );
  sf_counter #(
      .COUNT(BLOCK_W)
  ) u_column_counter (
      .clk_i, .rst_ni, .increment_i(increment && last_beat), .index_o(column), .last_o(last_column)
  );
  sf_counter #(
      .COUNT(BLOCK_H)
  ) u_row_counter (
      .clk_i, .rst_ni, .increment_i(next_row), .index_o(row), .last_o(last_row)
  );

  // In mode DCR, consecutive output beats are consecutive parts. Otherwise they are the same part
  // of consecutive input beats.
  assign last_part = int'(source_q.part) == PARTS - 1;
  assign last_source_beat = int'(source_q.beat) == BEATS - 1;
  always_comb begin
    next_source = source_q;
    if (ORDER == 1 || last_beat) next_source.part = last_part ? '0 : source_q.part + 1'b1;
    if (last_part) next_source.beat = last_source_beat ? '0 : source_q.beat + 1'b1;
  end

  sf_ram #(
      .WIDTH(IN_CHANNELS * BITS), .DEPTH(DEPTH), .STYLE(RAM_STYLE)
  ) u_line_ram (
      .clk_i, .write_enable_i(s_tvalid_i && s_tready_o), .write_address_i(write_address),
      .write_data_i(s_tdata_i), .read_enable_i(advance),
      .read_address_i(read_address_q), .read_data_o(read_data)
  );

  if (is_block_ram(DEPTH)) begin : gen_output_register
    always_ff @(posedge clk_i) begin
      if (advance) {select_stage, word} <= {read_stage_q, read_data};
      if (!rst_ni) select_stage.valid <= 1'b0;
    end
  end else begin : gen_direct
    assign {select_stage, word} = {read_stage_q, read_data};
  end

  always_comb begin
    for (int part = 0; part < PARTS; part++) begin
      for (int c = 0; c < CHANNELS; c++) begin
        parts[part][c] = word[ORDER == 2 ? c * PARTS + part : part * CHANNELS + c];
      end
    end
  end

  sf_mux #(
      .WIDTH(CHANNELS * BITS), .COUNT(PARTS)
  ) u_mux (
      .words_i(parts), .index_i(select_stage.part), .word_o(selected)
  );

  always_ff @(posedge clk_i) begin
    if (increment) source_q <= next_pixel && !next_row ? row_source_q : next_source;
    if (next_row) row_source_q <= next_source;
    if (next_pixel) {x_q, base_q} <= {x_q + 1'b1, base_q + address_t'(BEATS)};
    if (BLOCK_H > 1 ? next_row : next_pixel && base_q != 0) base_q <= '0;
    if (next_row && last_row) {y_q, busy_q} <= {y_q + 1'b1, y_q != height_q};
    if (next_row || !busy_q) x_q <= X_BITS'(1);
    if (!busy_q) begin
      busy_q <= s_frame_tvalid_i;
      width_q <= X_BITS'(s_frame_tdata_i.width);
      height_q <= Y_BITS'(s_frame_tdata_i.height);
      y_q <= Y_BITS'(1);
    end
    if (advance) begin
      read_address_q <= ORDER == 1 ? base_q + address_t'(source_q.beat) : write_address;
      address_stage_q <= '{increment, source_q.part};
      read_stage_q <= address_stage_q;
      {m_tvalid_o, m_tdata_o} <= {select_stage.valid, selected};
    end
    if (!rst_ni) begin
      {busy_q, base_q, source_q, row_source_q} <= '0;
      {address_stage_q.valid, read_stage_q.valid, m_tvalid_o} <= '0;
    end
  end
endmodule

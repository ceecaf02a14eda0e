// Bilinear upsampling of a pass's int8 output by 2**shift, to logit units, rounded half up.
//
// Pixel centres are aligned and the border is repeated, as in OpenCV's INTER_LINEAR. Along each
// axis, output n lies between inputs m - 1 and m, where m = (n + 2**shift / 2) >> shift.
//
// Handshake: the sf_pkg rules, one output beat per cycle and one idle cycle per row. A frame's
//   beats are accepted after its size. The input has ceil(length / 2**shift) rows and columns.
// Latency: 10 cycles.
module sf_edge_upsampler
  import sf_edge_pkg::*;
#(
    parameter int MAX_SHIFT = 2,  // at least 1
    parameter int MAX_WIDTH = 16  // of the output
) (
    input logic clk_i,
    input logic rst_ni,

    input  size_t      s_size_tdata_i,  // of the output
    input  logic [2:0] s_size_tuser_i,  // shift
    input  logic       s_size_tvalid_i,
    output logic       s_size_tready_o,

    input  logic [7:0] s_tdata_i,
    input  logic       s_tvalid_i,
    output logic       s_tready_o,

    output logic [TERM_BITS-1:0] m_tdata_o,
    output logic [1:0]           m_tuser_o,  // last row, last column
    output logic                 m_tvalid_o,
    input  logic                 m_tready_i
);
  localparam int FRACTION_BITS = MAX_SHIFT + 1, COLUMN_BITS = 8 + FRACTION_BITS, STAGES = 8;

  if (MAX_SHIFT < 1 || MAX_SHIFT >= MAX_LEVEL) begin : gen_bad_shift
    $error("%m: MAX_SHIFT must be from 1 to MAX_LEVEL - 1");
  end

  // What one output position does to the pair of inputs along one axis.
  typedef struct packed {
    logic is_first;  // both are input 0
    logic advances;  // input m becomes input m - 1
    logic fetches;  // input m is new; past the last input, it is repeated instead
    logic [FRACTION_BITS:0] weight;  // of input m
  } control_t;

  logic [1:0][15:0] index, remaining;
  logic [1:0] last;
  logic [2:0] shift_q;
  logic [MAX_SHIFT-1:0] half_q, mask_q;  // 2**shift / 2, and 2**shift - 1
  logic busy, active, room, step, needs_input;
  control_t [1:0] control, control_q;
  tag_t [STAGES:1] tags;

  for (genvar axis = 0; axis < 2; axis++) begin : gen_axis
    logic [MAX_SHIFT-1:0] phase;
    logic is_first;

    assign is_first = index[axis] == 0;
    assign phase = (MAX_SHIFT'(index[axis]) ^ half_q) & mask_q;
    assign control[axis] = '{
        is_first: is_first,
        advances: phase == 0,
        fetches: is_first || (phase == 0 && remaining[axis] >= 16'(half_q)),
        weight: (shift_q == 0 ? (FRACTION_BITS + 1)'(2) : {1'b0, phase, 1'b1}) <<
            (3'(MAX_SHIFT) - shift_q)
    };
  end

  assign needs_input = control[0].fetches && control[1].fetches;
  assign s_size_tready_o = !busy;
  assign s_tready_o = active && room && needs_input;
  assign step = active && room && (s_tvalid_i || !needs_input);

  sf_edge_scan u_scan (
      .clk_i, .rst_ni, .size_i(s_size_tdata_i), .start_i(s_size_tvalid_i), .step_i(step),
      .busy_o(busy), .active_o(active), .index_o(index), .remaining_o(remaining), .last_o(last)
  );
  sf_edge_tag_delay #(
      .CYCLES(STAGES)
  ) u_tags (
      .clk_i, .rst_ni, .tag_i({step, last}), .tags_o(tags)
  );

  // Stages 1 and 2: the two input rows of each input column.
  logic [sf_pkg::get_index_bits(MAX_WIDTH)-1:0] address_q, write_address_q;
  logic [7:0] pixel_q, stored_upper, stored_lower, upper, lower, upper_q, lower_q;
  logic [FRACTION_BITS:0] row_weight_q;
  logic updates_column;

  assign updates_column = tags[1].valid && control_q[0].fetches;
  assign upper =
      control_q[1].is_first ? pixel_q : control_q[1].advances ? stored_lower : stored_upper;
  assign lower = control_q[1].fetches ? pixel_q : stored_lower;

  sf_ram #(
      .WIDTH(16), .DEPTH(MAX_WIDTH), .STYLE(sf_pkg::RAM_DISTRIBUTED)
  ) u_row_buffer (
      .clk_i, .write_enable_i(updates_column), .write_address_i(write_address_q),
      .write_data_i({upper, lower}), .read_enable_i(1'b1), .read_address_i(address_q),
      .read_data_o({stored_upper, stored_lower})
  );

  always_ff @(posedge clk_i) begin
    if (!busy) begin
      shift_q <= s_size_tuser_i;
      half_q  <= MAX_SHIFT'((1 << s_size_tuser_i) >> 1);
      mask_q  <= ~({MAX_SHIFT{1'b1}} << s_size_tuser_i);
    end
    if (step && control[0].fetches) address_q <= address_q + 1'b1;
    if (!active) address_q <= '0;
    {pixel_q, control_q, write_address_q} <= {s_tdata_i, control, address_q};
    if (updates_column) {upper_q, lower_q} <= {upper, lower};
    row_weight_q <= control_q[1].weight;
  end

  // Stages 3 to 8: interpolate between the rows, then between the columns.
  logic signed [COLUMN_BITS-1:0] column, left_q, right_q;
  logic signed [COLUMN_BITS+FRACTION_BITS-1:0] result;
  logic [FRACTION_BITS:0] column_weight_q;
  logic [TERM_BITS-1:0] term_q;
  control_t column_control;

  sf_edge_lerp #(
      .BITS(8), .FRACTION_BITS(FRACTION_BITS)
  ) u_vertical (
      .clk_i, .start_i(upper_q), .end_i(lower_q), .weight_i(row_weight_q), .result_o(column)
  );
  sf_delay #(
      .WIDTH($bits(control_t)), .CYCLES(3)
  ) u_control_delay (
      .clk_i, .data_i(control_q[0]), .data_o(column_control)
  );
  sf_edge_lerp #(
      .BITS(COLUMN_BITS), .FRACTION_BITS(FRACTION_BITS)
  ) u_horizontal (
      .clk_i, .start_i(left_q), .end_i(right_q), .weight_i(column_weight_q), .result_o(result)
  );

  always_ff @(posedge clk_i) begin
    if (tags[4].valid) begin
      if (column_control.fetches) right_q <= column;
      if (column_control.advances) left_q <= right_q;
      if (column_control.is_first) left_q <= column;
    end
    column_weight_q <= column_control.weight;
    term_q <= TERM_BITS'((result + $bits(result)'(4 ** MAX_SHIFT / 2)) >> 2 * MAX_SHIFT);
  end

  sf_fifo #(
      .WIDTH(TERM_BITS + 2), .DEPTH(16), .RESERVE(STAGES + 1)
  ) u_output_fifo (
      .clk_i, .rst_ni, .s_tdata_i({tags[STAGES].last_row, tags[STAGES].last_column, term_q}),
      .s_tvalid_i(tags[STAGES].valid), .s_tready_o(), .s_ready_next_o(), .room_o(room),
      .m_tdata_o({m_tuser_o, m_tdata_o}), .m_tvalid_o, .m_tready_i
  );
endmodule

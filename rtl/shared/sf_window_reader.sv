// The shared engine's Im2Col, before compaction: for each output pixel of a run, it reads the word
// of each tap, and replaces padding with the tap's skip value.
//
// The taps wait in a ring of TAP_COUNT entries. A run uses the oldest ones, and then frees them.
// Its taps must arrive before it does. Each run that computes is also passed on to m_run_*.
//
// Handshake: the sf_pkg rules, one word per cycle, with 1 idle cycle between runs.
// Latency: 11 cycles from a run to its first word.
module sf_window_reader
  import sf_engine_pkg::*;
#(
    parameter int UNITS = 4  // per word
) (
    input logic clk_i,
    input logic rst_ni,

    input  tap_t s_tap_tdata_i,
    input  logic s_tap_tvalid_i,
    output logic s_tap_tready_o,

    input  run_t s_run_tdata_i,
    input  logic s_run_tvalid_i,
    output logic s_run_tready_o,
    input  logic run_done_i,  // the oldest run in progress completes

    output run_t m_run_tdata_o,
    output logic m_run_tvalid_o,
    input  logic m_run_tready_i,

    // sf_activation_memory's read port.
    output unit_address_t                   read_address_o,
    input  logic [UNITS-1:0][UNIT_BITS-1:0] read_data_i,

    output logic [UNITS-1:0][UNIT_BITS-1:0] m_tdata_o,
    output word_info_t                      m_tuser_o,
    output logic                            m_tvalid_o,
    input  logic                            m_tready_i
);
  localparam int READ_LATENCY = 5, LATENCY = 3 + READ_LATENCY;  // from the issue to the FIFO

  // Stage 0 counts taps and pixels.
  run_t run_q;
  logic [6:0] tap_write_q, tap_base_q, tap_usage;
  logic [5:0] tap_q;
  logic [11:0] x_q;
  logic [7:0] y_q;
  logic [4:0] run_count_q;  // runs in progress
  logic [LATENCY-1:0] valid_q;
  logic is_active_q, is_store, start, run_fifo_ready, has_room, issue;
  logic ends_pixel, ends_row, ends_run;

  assign tap_usage = tap_write_q - tap_base_q;
  assign s_tap_tready_o = !tap_usage[6];
  assign is_store = s_run_tdata_i.mode == MODE_STORE;
  // A store is always a barrier, so that runs complete in order.
  assign s_run_tready_o = !is_active_q && run_fifo_ready
      && (run_count_q == 0 || !(s_run_tdata_i.is_barrier || is_store));
  assign start = s_run_tvalid_i && s_run_tready_o;
  assign issue = is_active_q && has_room;
  assign ends_pixel = tap_q == run_q.last_tap;
  assign ends_row = ends_pixel && x_q == run_q.last_x;
  assign ends_run = ends_row && y_q == run_q.last_y;

  always_ff @(posedge clk_i) begin
    if (s_tap_tvalid_i && s_tap_tready_o) tap_write_q <= tap_write_q + 1'b1;
    if (start) {is_active_q, run_q, tap_q, x_q, y_q} <= {1'b1, s_run_tdata_i, 26'b0};
    if (issue) begin
      tap_q <= ends_pixel ? '0 : tap_q + 1'b1;
      if (ends_pixel) x_q <= ends_row ? '0 : x_q + 1'b1;
      if (ends_row) y_q <= y_q + 1'b1;
      if (ends_run) {is_active_q, tap_base_q} <= {1'b0, tap_base_q + 7'(tap_q) + 1'b1};
    end
    run_count_q <= run_count_q + 5'(start) - 5'(run_done_i);
    valid_q <= {valid_q[LATENCY-2:0], issue};
    if (!rst_ni) {tap_write_q, tap_base_q, is_active_q, run_count_q, valid_q} <= '0;
  end

  sf_fifo #(
      .WIDTH($bits(run_t)), .DEPTH(8)
  ) u_run_fifo (
      .clk_i, .rst_ni, .s_tdata_i(s_run_tdata_i), .s_tvalid_i(start && !is_store),
      .s_tready_o(run_fifo_ready), .s_ready_next_o(), .room_o(),
      .m_tdata_o(m_run_tdata_o), .m_tvalid_o(m_run_tvalid_o), .m_tready_i(m_run_tready_i)
  );

  // Stages 1 to 3 have the tap, its offsets and its address. run_q is valid until stage 1.
  tap_t tap, offset_tap_q;
  word_info_t info_q[3], info;
  logic [11:0] tap_x_q;
  logic [7:0] tap_y_q;
  logic [2:0] flags_q;
  unit_address_t x_offset_q, y_offset_q;
  logic [17:0] column_q, units_to_end_q;  // two's complement
  logic [3:0] unit_count_q;
  logic [8:0] weight_address, next_weight_address_q;
  logic [UNITS-1:0] is_inside_q, is_inside;
  logic has_row_q;

  sf_ram #(
      .WIDTH($bits(tap_t)), .DEPTH(TAP_COUNT)
  ) u_tap_ram (
      .clk_i, .write_enable_i(s_tap_tvalid_i && s_tap_tready_o), .write_address_i(tap_write_q[5:0]),
      .write_data_i(s_tap_tdata_i), .read_enable_i(1'b1), .read_address_i(tap_base_q[5:0] + tap_q),
      .read_data_o(tap)
  );

  assign weight_address = flags_q[2] ? run_q.weight_address : next_weight_address_q;

  always_ff @(posedge clk_i) begin
    {tap_x_q, tap_y_q, flags_q} <= {x_q, y_q, tap_q == 0, ends_pixel, ends_run};

    if (valid_q[0]) begin
      next_weight_address_q <=
          weight_address + (run_q.mode == MODE_MATRIX ? 9'(8 * tap.unit_count) : 1);
    end
    info_q[0] <=
        {run_q.mode, tap.skip_value, run_q.is_dense ? tap.unit_count : '0, weight_address, flags_q};
    offset_tap_q <= tap;
    x_offset_q <= unit_address_t'(tap_x_q) * unit_address_t'(tap.x_step);
    y_offset_q <= unit_address_t'(tap_y_q) * tap.y_step;
    has_row_q <= tap_y_q >= tap.first_y && tap_y_q <= tap.last_y;

    info_q[1] <= info_q[0];
    read_address_o <= offset_tap_q.address + x_offset_q + y_offset_q;
    column_q <= offset_tap_q.column + x_offset_q;
    units_to_end_q <= 18'(offset_tap_q.row_units) - offset_tap_q.column - x_offset_q;
    unit_count_q <= has_row_q ? offset_tap_q.unit_count : '0;

    info_q[2] <= info_q[1];
    for (int i = 0; i < UNITS; i++) begin
      is_inside_q[i] <= 4'(i) < unit_count_q
          && $signed(column_q) >= 18'(-i) && $signed(units_to_end_q) > 18'(i);
    end
  end

  sf_delay #(
      .WIDTH($bits(word_info_t) + UNITS), .CYCLES(READ_LATENCY - 1)
  ) u_info_delay (
      .clk_i, .data_i({info_q[2], is_inside_q}), .data_o({info, is_inside})
  );

  logic [UNITS-1:0][UNIT_BITS-1:0] padded_word;

  for (genvar i = 0; i < UNITS; i++) begin : gen_unit
    assign padded_word[i] = is_inside[i] ? read_data_i[i] : {8{info.skip_value}};
  end

  sf_fifo #(
      .WIDTH($bits(word_info_t) + UNITS * UNIT_BITS), .DEPTH(32), .RESERVE(LATENCY + 1)
  ) u_word_fifo (
      .clk_i, .rst_ni, .s_tdata_i({info, padded_word}), .s_tvalid_i(valid_q[LATENCY-1]),
      .s_tready_o(), .s_ready_next_o(), .room_o(has_room),
      .m_tdata_o({m_tuser_o, m_tdata_o}), .m_tvalid_o, .m_tready_i
  );
endmodule

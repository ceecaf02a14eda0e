// Completes each run: adds partial sums, and either stores them or converts them to activations.
//
//   sums -> + partial sums -> requantizers, or one byte of the sum -> table -> activation memory
//
// A beat is half a word of channels, so a pixel takes 1 or 2 beats. Beat n of a run uses entry n of
// the partial sums. The table applies the clamp, and any function of the quantized value.
//
// Handshake: the sf_pkg rules on the inputs, one beat per cycle, with 3 idle cycles between runs.
//   The outputs cannot be stalled.
// Latency: 15 cycles from a beat to its result, and to run_done_o for a run's last beat.
module sf_output_unit
  import sf_engine_pkg::*;
#(
    parameter int CHANNELS = 16,  // per word
    parameter int MATRIX_BITS = 22,  // of a sum of the matrix unit
    parameter int SUM_DEPTH = 32,  // beats of partial sums
    localparam int LANES = CHANNELS / 2
) (
    input logic clk_i,
    input logic rst_ni,

    input logic [8*CHANNELS-1:0] load_data_i,
    input logic [7:0]            load_address_i,
    input logic                  requant_valid_i,  // the word is for TARGET_REQUANTS
    input logic                  table_valid_i,  // or for TARGET_TABLE

    input  run_t s_run_tdata_i,
    input  logic s_run_tvalid_i,
    output logic s_run_tready_o,

    input  logic [1:0][LANES-1:0][MATRIX_BITS-1:0] s_matrix_tdata_i,
    input  logic                                   s_matrix_tvalid_i,
    output logic                                   s_matrix_tready_o,

    input  logic [1:0][LANES-1:0][SUM_BITS-1:0] s_vector_tdata_i,
    input  logic                                s_vector_tvalid_i,
    output logic                                s_vector_tready_o,

    output logic [LANES-1:0][7:0] result_o,
    output unit_address_t         result_address_o,
    output logic [3:0]            result_units_o,  // 0 if there is no result
    output logic                  run_done_o
);
  localparam int BEAT_UNITS = LANES / 8, REQUANT_LATENCY = 11, LATENCY = 4 + REQUANT_LATENCY;

  typedef logic [$clog2(SUM_DEPTH)-1:0] sum_address_t;

  // Stage 0 counts beats and pixels. run_q is valid until stage 3.
  run_t run_q;
  unit_address_t row_address_q, pixel_address_q;
  sum_address_t sum_address_q[4];
  logic [11:0] x_q;
  logic [7:0] y_q;
  logic [3:0] units;
  logic [2:0] valid_q;
  logic [1:0] half_q;
  logic [LATENCY-1:0] done_q;
  logic [LATENCY-2:0] is_result_q;
  logic is_active_q, is_matrix, half, take, ends_pixel, ends_row, ends_run;

  assign s_run_tready_o = !is_active_q && valid_q[1:0] == '0;
  assign is_matrix = run_q.mode == MODE_MATRIX;
  assign take = is_active_q && (is_matrix ? s_matrix_tvalid_i : s_vector_tvalid_i);
  assign units = run_q.unit_count - (half ? 4'(BEAT_UNITS) : '0);
  assign ends_pixel = half || run_q.unit_count <= 4'(BEAT_UNITS);
  assign ends_row = ends_pixel && x_q == run_q.last_x;
  assign ends_run = ends_row && y_q == run_q.last_y;
  assign s_matrix_tready_o = is_active_q && is_matrix && ends_pixel;
  assign s_vector_tready_o = is_active_q && !is_matrix && ends_pixel;
  assign run_done_o = done_q[LATENCY-1];

  always_ff @(posedge clk_i) begin
    if (s_run_tvalid_i && s_run_tready_o) begin
      {is_active_q, run_q} <= {1'b1, s_run_tdata_i};
      {row_address_q, pixel_address_q} <= {2{s_run_tdata_i.address}};
      {half, x_q, y_q, sum_address_q[0]} <= '0;
    end
    if (take) begin
      half <= !ends_pixel;
      sum_address_q[0] <= sum_address_q[0] + 1'b1;
      if (ends_row) begin
        {x_q, y_q} <= {12'b0, y_q + 1'b1};
        {row_address_q, pixel_address_q} <= {2{row_address_q + run_q.y_step}};
      end else if (ends_pixel) begin
        x_q <= x_q + 1'b1;
        pixel_address_q <= pixel_address_q + unit_address_t'(run_q.x_step);
      end
      if (ends_run) is_active_q <= 1'b0;
    end
    for (int stage = 1; stage < 4; stage++) sum_address_q[stage] <= sum_address_q[stage-1];
    half_q <= {half_q[0], half};
    valid_q <= {valid_q[1:0], take};
    is_result_q <= {is_result_q[LATENCY-3:0], take && run_q.is_final};
    done_q <= {done_q[LATENCY-2:0], take && ends_run};
    if (!rst_ni) {is_active_q, valid_q, is_result_q, done_q} <= '0;
  end

  // The memories' outputs are in stage 1 (partial sums) and stage 3 (requantizers' operands).
  logic [LANES-1:0][SUM_BITS-1:0] partial_sums, sums;
  requant_t [LANES-1:0] requants;
  logic is_raw;

  sf_ram #(
      .WIDTH(LANES * SUM_BITS), .DEPTH(SUM_DEPTH)
  ) u_sum_ram (
      .clk_i, .write_enable_i(valid_q[2] && !run_q.is_final), .write_address_i(sum_address_q[3]),
      .write_data_i(sums), .read_enable_i(1'b1), .read_address_i(sum_address_q[0]),
      .read_data_o(partial_sums)
  );
  for (genvar word = 0; word < 8; word++) begin : gen_requant_word
    sf_ram #(
        .WIDTH(8 * CHANNELS), .DEPTH(32)
    ) u_requant_ram (
        .clk_i, .write_enable_i(requant_valid_i && load_address_i[2:0] == word),
        .write_address_i(load_address_i[7:3]), .write_data_i(load_data_i),
        .read_enable_i(valid_q[1]), .read_address_i({run_q.requant_slot, half_q[1]}),
        .read_data_o(requants[word*BEAT_UNITS+:BEAT_UNITS])
    );
  end

  for (genvar lane = 0; lane < LANES; lane++) begin : gen_lane
    logic [SUM_BITS-1:0] term_q[2], partial_sum_q, addend, sum_q;
    logic [7:0][7:0] planes;
    logic [7:0] quotient, plane_byte;

    assign addend = !run_q.accumulates ? '0 : run_q.shifts ? partial_sum_q << 8 : partial_sum_q;
    assign sums[lane] = sum_q;
    assign planes = 64'($signed({sum_q, 8'b0}));

    always_ff @(posedge clk_i) begin
      term_q[0] <= is_matrix ? SUM_BITS'($signed(s_matrix_tdata_i[half][lane]))
                             : s_vector_tdata_i[half][lane];
      {term_q[1], partial_sum_q} <= {term_q[0], partial_sums[lane]};
      sum_q <= term_q[1] + addend;
    end

    sf_requant_unit #(
        .SUM_BITS(SUM_BITS), .FRACTION_BITS(FRACTION_BITS), .OFFSET_BITS($bits(requants[0].offset)),
        .STEP_BITS($bits(requants[0].step)), .TIE_BITS($bits(requants[0].tie_bias))
    ) u_requant (
        .clk_i, .enable_i(1'b1), .sum_i(sum_q), .invert_i(requants[lane].invert),
        .offset_i(requants[lane].offset), .step_i(requants[lane].step),
        .tie_bias_i(requants[lane].tie_bias), .value_o(quotient)
    );
    sf_delay #(
        .WIDTH(8), .CYCLES(REQUANT_LATENCY)
    ) u_plane_delay (
        .clk_i, .data_i(planes[run_q.plane]), .data_o(plane_byte)
    );
    sf_ram #(
        .WIDTH(8), .DEPTH(256), .STYLE(sf_pkg::RAM_DISTRIBUTED)
    ) u_table (
        .clk_i, .write_enable_i(table_valid_i), .write_address_i(load_address_i),
        .write_data_i(load_data_i[7:0]), .read_enable_i(1'b1),
        .read_address_i(is_raw ? plane_byte : quotient), .read_data_o(result_o[lane])
    );
  end

  unit_address_t result_address;
  logic [3:0] result_units;

  sf_delay #(
      .WIDTH(5 + $bits(unit_address_t)), .CYCLES(LATENCY - 1)
  ) u_result_delay (
      .clk_i, .data_o({is_raw, result_units, result_address}),
      .data_i({
        run_q.plane != 0, ends_pixel ? units : 4'(BEAT_UNITS),
        pixel_address_q + (half ? unit_address_t'(BEAT_UNITS) : '0)
      })
  );
  always_ff @(posedge clk_i) begin
    result_address_o <= result_address;
    result_units_o <= is_result_q[LATENCY-2] && rst_ni ? result_units : '0;
  end
endmodule

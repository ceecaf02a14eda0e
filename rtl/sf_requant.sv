// Requantization: converts the MAC array's sums, PE per beat, to activations, BEAT_CHANNELS per
// beat.
//
// The constant ROMs have one row per (bank, output beat of a pixel), or one per bank if SHARED.
//   - SEARCH_DEPTH = 0: uniform thresholds (sf_requant_unit). A row of PARAMS_FILE has
//     {invert, tie_bias, step, offset} for each channel of the beat.
//   - SEARCH_DEPTH > 0: threshold tables (sf_threshold_unit). A unit's FILE_PREFIX is
//     THRESHOLD_FILE_PREFIX plus two hex digits: the channel's index in the beat, or 0 if SHARED.
//
// Handshake: the sf_pkg rules. An input beat takes PE / BEAT_CHANNELS cycles, and its handshake is
//   in the last. s_tready_o depends combinationally on m_tready_i.
// Latency: LATENCY cycles from s_tvalid_i to the first output beat: 1 more than that of the unit,
//   or 2 more if PARAMS_FILE is in block RAM.
module sf_requant
  import sf_pkg::*;
#(
    parameter int PE = 4,  // sums per input beat
    parameter int FOLDS = 1,  // input beats per pixel
    parameter int BEAT_CHANNELS = 2,  // activations per output beat; must divide PE
    parameter int BANKS = 1,
    parameter int SUM_BITS = 22,
    parameter int FRACTION_BITS = 0,  // this and the parameters up to SHIFTS: see sf_requant_unit
    parameter int OFFSET_BITS = 24,
    parameter int STEP_BITS = 10,
    parameter int TIE_BITS = 1,
    parameter int BITS = 8,
    parameter int MIN = 0,
    parameter int MAX = 255,
    parameter bit SHIFTS = 1'b0,
    parameter PARAMS_FILE = "params.mem",
    parameter int SEARCH_DEPTH = 0,  // binary search levels of a threshold table; 0 for no table
    parameter bit SHARED = 1'b0,  // all channels use the same constants
    parameter THRESHOLD_FILE_PREFIX = "steps"
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [PE*SUM_BITS-1:0]           s_tdata_i,
    input  logic [get_index_bits(BANKS)-1:0] s_tuser_i,  // bank
    input  logic                             s_tvalid_i,
    output logic                             s_tready_o,

    output logic [BEAT_CHANNELS*BITS-1:0] m_tdata_o,
    output logic                          m_tvalid_o,
    input  logic                          m_tready_i
);
  localparam int PARTS = PE / BEAT_CHANNELS;  // output beats per input beat
  localparam int ROWS = SHARED ? BANKS : BANKS * FOLDS * PARTS;
  localparam int TABLE_LATENCY = 2 * SEARCH_DEPTH + 2 + count_block_tables(ROWS, SEARCH_DEPTH);
  localparam bit BLOCK_ROM = ROWS >= 256;  // of the uniform thresholds' parameters
  localparam int UNIFORM_LATENCY = (SHIFTS ? 4 : BITS + 4) + int'(BLOCK_ROM);
  localparam int LATENCY = SEARCH_DEPTH > 0 ? TABLE_LATENCY : UNIFORM_LATENCY;

  if (PE % BEAT_CHANNELS != 0) begin : gen_bad_beat_channels
    $error("%m: BEAT_CHANNELS must divide PE");
  end

  typedef struct packed {
    logic invert;
    logic [TIE_BITS-1:0] tie_bias;
    logic [STEP_BITS-1:0] step;
    logic [OFFSET_BITS-1:0] offset;
  } params_t;

  logic [get_index_bits(PARTS)-1:0] part_q;
  logic [LATENCY-1:0] valid_q;
  logic [get_index_bits(ROWS)-1:0] row[1];
  logic [PARTS-1:0][BEAT_CHANNELS*SUM_BITS-1:0] parts;
  logic [BEAT_CHANNELS*SUM_BITS-1:0] sums_q;
  logic advance, last_part;

  assign m_tvalid_o = valid_q[LATENCY-1];
  assign advance = !m_tvalid_o || m_tready_i;
  assign last_part = PARTS == 1 || int'(part_q) == PARTS - 1;
  assign s_tready_o = advance && last_part;
  assign parts = s_tdata_i;

  sf_row_counter #(
      .BEATS(ROWS / BANKS), .BANKS(BANKS)
  ) u_row_counter (
      .clk_i, .rst_ni, .bank_i(s_tuser_i), .increment_i(advance && s_tvalid_i), .row_o(row[0])
  );

  always_ff @(posedge clk_i) begin
    if (advance) begin
      valid_q <= {valid_q[LATENCY-2:0], s_tvalid_i};
      sums_q  <= parts[PARTS > 1 ? part_q : '0];
      if (s_tvalid_i) part_q <= last_part ? '0 : part_q + 1'b1;
    end
    if (!rst_ni) {valid_q, part_q} <= '0;
  end

  if (SEARCH_DEPTH == 0) begin : gen_uniform
    logic [BEAT_CHANNELS*$bits(params_t)-1:0] params_word[1];
    logic [BEAT_CHANNELS*SUM_BITS-1:0] sums, delayed_sums_q;

    assign sums = BLOCK_ROM ? delayed_sums_q : sums_q;
    always_ff @(posedge clk_i) if (advance) delayed_sums_q <= sums_q;

    sf_rom #(
        .WIDTH(BEAT_CHANNELS * $bits(params_t)), .DEPTH(ROWS), .BLOCK(BLOCK_ROM), .FILE(PARAMS_FILE)
    ) u_params_rom (
        .clk_i, .enable_i(advance), .address_i(row), .data_o(params_word)
    );

    for (genvar channel = 0; channel < BEAT_CHANNELS; channel++) begin : gen_channel
      params_t params;

      assign params = params_word[0][channel*$bits(params_t)+:$bits(params_t)];
      sf_requant_unit #(
          .SUM_BITS(SUM_BITS), .FRACTION_BITS(FRACTION_BITS), .OFFSET_BITS(OFFSET_BITS),
          .STEP_BITS(STEP_BITS), .TIE_BITS(TIE_BITS), .BITS(BITS), .MIN(MIN), .MAX(MAX),
          .SHIFTS(SHIFTS)
      ) u_unit (
          .clk_i, .enable_i(advance),
          .sum_i(sums[channel*SUM_BITS+:SUM_BITS]), .invert_i(params.invert),
          .offset_i(params.offset), .step_i(params.step), .tie_bias_i(params.tie_bias),
          .value_o(m_tdata_o[channel*BITS+:BITS])
      );
    end
  end else begin : gen_threshold_table
    logic [get_index_bits(ROWS)-1:0] row_q;

    always_ff @(posedge clk_i) if (advance) row_q <= row[0];
    for (genvar channel = 0; channel < BEAT_CHANNELS; channel++) begin : gen_channel
      localparam int TABLE = SHARED ? 0 : channel;

      sf_threshold_unit #(
          .ROWS(ROWS), .SEARCH_DEPTH(SEARCH_DEPTH), .SUM_BITS(SUM_BITS), .BITS(BITS),
          .FILE_PREFIX({THRESHOLD_FILE_PREFIX, to_hex_digit(TABLE / 16), to_hex_digit(TABLE)})
      ) u_unit (
          .clk_i, .enable_i(advance), .sum_i(sums_q[channel*SUM_BITS+:SUM_BITS]), .row_i(row_q),
          .value_o(m_tdata_o[channel*BITS+:BITS])
      );
    end
  end
endmodule

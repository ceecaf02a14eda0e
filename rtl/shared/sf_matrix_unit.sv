// The shared engine's zero-skipping MAC array. For each pixel it outputs CHANNELS sums of
// (element - skip value) * weight, over the elements of the pixel's words.
//
//   skip mask -> compactor -> lane FIFO -> weights and dot products -> accumulators -> result FIFO
//
// Element i of a word uses weight row weight_address + i. Each lane has a copy of all rows, so any
// element can use any lane. The compactor outputs PARTS * LANES elements at once, and the array
// takes only the parts that are not empty. With DOUBLE_RATE, all between the two FIFOs runs on
// clk2x_i.
//
// Handshake: the sf_pkg rules, on clk_i. A word with n elements to multiply takes
//   max(1, ceil(n / LANES)) cycles of the array, and max(1, ceil(n / LANES / PARTS)) of clk_i.
// Latency: a weight row may be used 3 cycles after it is written.
module sf_matrix_unit
  import sf_pkg::*;
#(
    parameter int CHANNELS = 16,  // elements of a word, and sums of a pixel; a multiple of 8
    parameter int LANES = 2,
    parameter int PARTS = 3,
    parameter int ROWS = 64,  // of weights: a power of two from CHANNELS to 512
    parameter bit DOUBLE_RATE = 1'b0,
    parameter bit PRIMITIVE = 1'b0,  // see sf_dsp
    localparam int ROW_BITS = $clog2(ROWS),
    localparam int BITS = 16 + ROW_BITS  // of a sum of ROWS products of at most 255 * 128
) (
    input logic clk_i,
    input logic clk2x_i,  // twice as fast as clk_i, with aligned rising edges; only for DOUBLE_RATE
    input logic rst_ni,

    input logic [CHANNELS-1:0][7:0] weights_i,  // signed
    input logic [ROW_BITS-1:0]      weight_address_i,
    input logic                     weight_valid_i,

    input  logic [CHANNELS-1:0][7:0]  s_tdata_i,  // unsigned
    input  sf_engine_pkg::word_info_t s_tuser_i,
    input  logic                      s_tvalid_i,
    output logic                      s_tready_o,

    output logic [CHANNELS-1:0][BITS-1:0] m_tdata_o,  // signed
    output logic                          m_tvalid_o,
    input  logic                          m_tready_i
);
  localparam int INDEX_BITS = $clog2(CHANNELS), PART_BITS = get_index_bits(PARTS);
  // Two 9-bit fields in a DSP's 27 bits are 18 bits apart, which holds the sum of 8 products.
  localparam int SPACING = 18, CASCADES = ceil_div(LANES, 8), CASCADE = ceil_div(LANES, CASCADES);
  localparam int TERM_BITS = SPACING + 1 + $clog2(CASCADES);
  localparam int LATENCY = 6 + CASCADE + $clog2(CASCADES);  // from the issue to the terms

  if (ROWS < CHANNELS || ROWS > 512 || ROWS != 2 ** ROW_BITS) begin : gen_bad_rows
    $error("%m: ROWS must be a power of two from CHANNELS to 512");
  end

  typedef struct packed {
    logic [INDEX_BITS-1:0] index;
    logic [8:0] delta;  // 0 in an unused lane
  } lane_t;
  typedef struct packed {
    logic ends_pixel;
    logic [PART_BITS-1:0] last_part;
    logic [ROW_BITS-1:0] row;
    lane_t [PARTS-1:0][LANES-1:0] lanes;
  } beat_t;

  logic clk;

  assign clk = DOUBLE_RATE ? clk2x_i : clk_i;

  // Compaction. The compactor is ready while an entry of the lane FIFO is reserved for it.
  logic [CHANNELS-1:0] skip_mask, mask;
  logic [7:0] value[PARTS*LANES], skip_value;
  logic [INDEX_BITS-1:0] index[PARTS*LANES];
  logic is_active[PARTS*LANES];
  logic [ROW_BITS-1:0] row;
  logic is_last_word, is_last_beat, compacted_valid, is_reserved_q, stays_reserved, has_lane_credit;
  logic beat_valid_q;
  beat_t beat_q, beat;

  sf_skip_mask #(
      .CHANNELS(CHANNELS), .KERNEL_H(1), .KERNEL_W(1), .BITS(8)
  ) u_skip_mask (
      .clk_i, .values_i(s_tdata_i), .skip_values_i({CHANNELS{s_tuser_i.skip_value}}),
      .window_last_i(1'b0), .handshake_i(1'b0), .mask_o(skip_mask)
  );
  for (genvar unit = 0; unit < CHANNELS / 8; unit++) begin : gen_unit
    assign mask[8*unit+:8] = 4'(unit) < s_tuser_i.dense_units ? '1 : skip_mask[8*unit+:8];
  end

  assign stays_reserved = is_reserved_q && !compacted_valid;
  sf_compactor #(
      .ELEMENT_COUNT(CHANNELS), .BITS(8), .LANES(PARTS * LANES), .USER_BITS(9 + ROW_BITS)
  ) u_compactor (
      .clk_i, .rst_ni, .s_values_i(s_tdata_i), .s_mask_i(mask),
      .s_tuser_i({s_tuser_i.is_last, s_tuser_i.skip_value, ROW_BITS'(s_tuser_i.weight_address)}),
      .s_tvalid_i, .s_tready_o, .m_value_o(value), .m_index_o(index), .m_active_o(is_active),
      .m_tuser_o({is_last_word, skip_value, row}), .m_tlast_o(is_last_beat),
      .m_tvalid_o(compacted_valid), .m_ready_next_i(stays_reserved || has_lane_credit)
  );

  always_ff @(posedge clk_i) begin
    is_reserved_q <= stays_reserved || has_lane_credit;
    beat_valid_q <= is_reserved_q && compacted_valid;
    {beat_q.ends_pixel, beat_q.row} <= {is_last_word && is_last_beat, row};
    beat_q.last_part <= '0;
    for (int i = 0; i < PARTS * LANES; i++) begin
      beat_q.lanes[i/LANES][i%LANES] <=
          {index[i], is_active[i] ? 9'(value[i]) - 9'(skip_value) : '0};
      if (i % LANES == 0 && is_active[i]) beat_q.last_part <= PART_BITS'(i / LANES);
    end
    if (!rst_ni) {is_reserved_q, beat_valid_q} <= '0;
  end

  logic [PART_BITS-1:0] part_q;
  logic beat_valid, has_result_credit, is_last_part, issue;

  sf_credit_fifo #(
      .WIDTH($bits(beat_t)), .DEPTH(32)
  ) u_lane_fifo (
      .write_clk_i(clk_i), .read_clk_i(clk), .rst_ni, .has_credit_o(has_lane_credit),
      .reserve_i(has_lane_credit && !stays_reserved), .write_i(beat_valid_q), .write_data_i(beat_q),
      .m_tdata_o(beat), .m_tvalid_o(beat_valid), .m_tready_i(has_result_credit && is_last_part)
  );

  // Weights, as sf_dsp_cascade's fields. At double rate each row is written twice.
  logic [CHANNELS-1:0][8:0] fields_q;
  logic [ROW_BITS+9*CHANNELS:0] write;
  logic [ROW_BITS-1:0] write_address_q;
  logic write_enable_q;

  always_ff @(posedge clk_i) begin
    {write_enable_q, write_address_q} <= {weight_valid_i, weight_address_i};
    for (int i = 0; i < CHANNELS; i += 2) begin
      fields_q[i] <= 9'($signed(weights_i[i]));
      fields_q[i+1] <= 9'($signed(weights_i[i+1])) - 9'(weights_i[i][7]);
    end
  end
  always_ff @(posedge clk) write <= {write_enable_q, write_address_q, fields_q};

  // Issue stage.
  lane_t [LANES-1:0] lanes;
  logic [INDEX_BITS-1:0] index_q[LANES];
  logic signed [8:0] operand_q[LANES];
  logic [ROW_BITS-1:0] row_q;
  logic [LATENCY-1:0] valid_q;
  logic [LATENCY:0] ends_pixel_q;
  logic is_first_q;

  assign is_last_part = part_q == beat.last_part;
  assign issue = beat_valid && has_result_credit;
  sf_mux #(
      .WIDTH($bits(lanes)), .COUNT(PARTS)
  ) u_part_mux (
      .words_i(beat.lanes), .index_i(part_q), .word_o(lanes)
  );

  always_ff @(posedge clk) begin
    if (issue) part_q <= is_last_part ? '0 : part_q + 1'b1;
    for (int lane = 0; lane < LANES; lane++) {index_q[lane], operand_q[lane]} <= lanes[lane];
    row_q <= beat.row;
    valid_q <= {valid_q[LATENCY-2:0], issue};
    ends_pixel_q <= {ends_pixel_q[LATENCY-1:0], issue && is_last_part && beat.ends_pixel};
    if (valid_q[LATENCY-1]) is_first_q <= ends_pixel_q[LATENCY-1];
    if (!rst_ni) begin
      {part_q, valid_q, ends_pixel_q} <= '0;
      is_first_q <= 1'b1;
    end
  end

  logic signed [TERM_BITS-1:0] term[CHANNELS];
  logic carry[CHANNELS];
  logic [CHANNELS-1:0][BITS-1:0] sums;

  sf_dsp_array #(
      .LANES(LANES), .PRODUCTS(CHANNELS), .OPERAND_BITS(9), .INDEX_BITS(INDEX_BITS), .DEPTH(ROWS),
      .WRITABLE(1'b1), .BLOCK_ROM(1'b1), .CASCADE(CASCADE), .PACK(2), .FIELD_BITS(9),
      .SPACING(SPACING), .OVERLAP(1'b1), .PRIMITIVE(PRIMITIVE)
  ) u_products (
      .clk_i(clk), .write_enable_i(write[ROW_BITS+9*CHANNELS]),
      .write_address_i(write[9*CHANNELS+:ROW_BITS]), .write_data_i(write[9*CHANNELS-1:0]),
      .address_i(row_q), .index_i(index_q), .operand_i(operand_q), .sum_o(term), .carry_o(carry)
  );

  for (genvar pe = 0; pe < CHANNELS; pe++) begin : gen_pe
    logic signed [TERM_BITS-1:0] column_term[1];
    logic column_carry[1];

    assign {column_term[0], column_carry[0]} = {term[pe], carry[pe]};
    sf_accumulator #(
        .COLUMNS(1), .TERM_BITS(TERM_BITS), .BITS(BITS)
    ) u_accumulator (
        .clk_i(clk), .valid_i(valid_q[LATENCY-1]), .first_i(is_first_q), .slot_i('0),
        .initial_value_i('0), .term_i(column_term), .carry_i(column_carry), .sum_o(sums[pe])
    );
  end

  sf_credit_fifo #(
      .WIDTH(CHANNELS * BITS), .DEPTH(32)
  ) u_result_fifo (
      .write_clk_i(clk), .read_clk_i(clk_i), .rst_ni, .has_credit_o(has_result_credit),
      .reserve_i(issue && is_last_part && beat.ends_pixel), .write_i(ends_pixel_q[LATENCY]),
      .write_data_i(sums), .m_tdata_o, .m_tvalid_o, .m_tready_i
  );
endmodule

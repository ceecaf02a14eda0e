// MAC array: accepts the lanes of an Im2Col, and outputs each window's sums, SETS * PE per beat.
//
// It multiplies each lane's operand for every window in progress and for PE output channels:
//
//   [lane FIFO] -> address -> weights and dot products -> accumulators -> result FIFO
//
// ENGINE selects how:
//   ENGINE_SKIP   After sf_im2col. A lane is {index, delta}, and reads the weights for its own
//                 index, so any element can use any lane.
//   ENGINE_DENSE  After sf_dense_im2col. A lane is an element. SETS convolution groups are computed
//                 at once, each from its own LANES lanes: this is the depthwise unit.
//   ENGINE_LUT    As ENGINE_DENSE, with sf_lut_array in place of sf_dsp_array.
//
// A window column's phase is its position within a stride. In the window that began k strides ago,
// its x offset is k * stride + phase. So COLUMNS windows are in progress at once, each in one
// accumulator column. With dilation, some accumulator columns have no weights in any phase.
//
// The weights have one word per (bank, phase, group, fold, index), with products in the order (PE,
// live column). Without ENGINE_SKIP, the index counts the beats of a group column. The file
// {FILE_PREFIX, "acc_init.mem"} has the accumulators' initial values for each (bank, group, fold).
//
// With DOUBLE_RATE, all between the two FIFOs runs on clk2x_i, and "cycle" below means its cycle.
//
// Handshake: the sf_pkg rules, on clk_i. An input beat takes FOLDS cycles, one for each PE output
//   channels of its group. The pipeline never stalls: a fold that completes its sums is issued only
//   if it can reserve an entry of the result FIFO.
// Latency: PRODUCT_LATENCY + 4 cycles from the issue of a fold to its result, at single rate.
module sf_mac_array
  import sf_pkg::*;
#(
    parameter engine_e ENGINE = ENGINE_SKIP,
    parameter bit DOUBLE_RATE = 1'b0,
    parameter int INDEX_COUNT = 12,  // per group column: its elements if ENGINE_SKIP, or its beats
    parameter int BITS = 9,  // of an operand
    parameter bit SIGNED = 1'b1,  // the operands are signed
    parameter int COLUMNS = 3,  // accumulator columns: ceil(window width / stride)
    parameter logic [COLUMNS-1:0] LIVE = '1,  // bit k: accumulator column k has weights
    parameter int PHASES = 1,  // min(stride, window width)
    parameter int GROUPS = 1,  // convolution groups, divided by SETS
    parameter int SETS = 1,  // groups per input beat; if more than 1, FOLDS must be 1
    parameter int LANES = 2,  // operands per set
    parameter int PE = 4,  // output channels of a group that are computed in parallel
    parameter int FOLDS = 1,  // ceil(output channels per group / PE)
    parameter int BANKS = 1,  // weight banks
    parameter int SUM_BITS = 22,  // of an output sum, which is signed
    parameter int RESULT_DEPTH = 32,  // of the result FIFO
    parameter bit BLOCK_ROM = 1'b0,  // store the weights in block RAM, rather than LUTs
    parameter FILE_PREFIX = "",
    parameter int FIELD_BITS = 8,  // of a stored weight
    parameter bit LUT_MULTIPLIERS = 1'b0,  // this and those up to PRIMITIVE: see sf_dsp_array
    parameter int CASCADE = 1,
    parameter int PACK = 2,
    parameter int SPACING = 15,
    parameter bit OVERLAP = 1'b1,
    parameter bit PRIMITIVE = 1'b0,
    parameter logic [63:0] TERM_TABLE = '0,  // this and the following: see sf_lut_array
    parameter int LEAF_LANES = 1,
    parameter int LEAF_BITS = 1,
    parameter bit USES_CARRY = 1'b0,
    localparam int INDEX_BITS = get_index_bits(INDEX_COUNT),
    localparam int LANE_BITS = ENGINE == ENGINE_SKIP ? INDEX_BITS + BITS : BITS,
    localparam int BANK_BITS = get_index_bits(BANKS)
) (
    input logic clk_i,
    input logic clk2x_i,  // twice as fast as clk_i, with aligned rising edges; only for DOUBLE_RATE
    input logic rst_ni,

    input  logic [SETS*LANES-1:0][LANE_BITS-1:0] s_tdata_i,
    input  logic [BANK_BITS+1:0]                 s_tuser_i,  // {bank, stride_start, window_last}
    input  logic                                 s_tlast_i,  // last beat of a group column
    input  logic                                 s_tvalid_i,
    output logic                                 s_tready_o,

    output logic [SETS*PE*SUM_BITS-1:0] m_tdata_o,
    output logic [BANK_BITS-1:0]        m_tuser_o,  // bank
    output logic                        m_tvalid_o,
    input  logic                        m_tready_i
);
  // Returns how many of the first `column_count` accumulator columns have weights.
  function automatic int count_live_columns(input int column_count);
    count_live_columns = 0;
    for (int k = 0; k < column_count; k++) count_live_columns += int'(LIVE[k]);
  endfunction

  localparam int LIVE_COLUMNS = count_live_columns(COLUMNS);
  localparam int PRODUCTS = PE * LIVE_COLUMNS;  // per set
  localparam int SLOTS = GROUPS * FOLDS;  // sums per accumulator column
  localparam int BANK_WORDS = PHASES * SLOTS * INDEX_COUNT;
  localparam int ADDR_BITS = get_index_bits(BANKS * BANK_WORDS);
  localparam bit USES_LUTS = ENGINE == ENGINE_LUT;
  localparam int TREE_DEPTH = $clog2(ceil_div(LANES, USES_LUTS ? LEAF_LANES : CASCADE));
  localparam int TERM_BITS = (USES_LUTS ? LEAF_BITS : SPACING) + 1 + TREE_DEPTH;
  localparam int CASCADE_LATENCY = CASCADE + (LUT_MULTIPLIERS ? $clog2(FIELD_BITS) : 2);
  localparam int PRODUCT_LATENCY = (USES_LUTS ? 3 : 2 + CASCADE_LATENCY) + int'(BLOCK_ROM) + TREE_DEPTH;

  if (SETS > 1 && (FOLDS > 1 || ENGINE == ENGINE_SKIP)) begin : gen_bad_sets
    $error("%m: SETS must be 1 if FOLDS exceeds 1 or ENGINE is ENGINE_SKIP");
  end

  typedef logic [ADDR_BITS-1:0] address_t;
  typedef logic [get_index_bits(SLOTS)-1:0] slot_t;
  typedef struct packed {
    logic [BANK_BITS-1:0] bank;
    slot_t slot;
    logic first;  // first beat of its group in a stride
  } control_t;

  logic [SETS*LANES-1:0][LANE_BITS-1:0] lanes;
  logic [BANK_BITS-1:0] bank;
  logic clk, stride_start, window_last, column_last, lanes_valid, lanes_ready;

  assign clk = DOUBLE_RATE ? clk2x_i : clk_i;

  if (DOUBLE_RATE) begin : gen_lane_fifo
    logic push;

    assign push = s_tvalid_i && s_tready_o;
    sf_credit_fifo #(
        .WIDTH($bits(lanes) + BANK_BITS + 3), .DEPTH(8)
    ) u_lane_fifo (
        .write_clk_i(clk_i), .read_clk_i(clk), .rst_ni,
        .has_credit_o(s_tready_o), .reserve_i(push), .write_i(push),
        .write_data_i({s_tuser_i, s_tlast_i, s_tdata_i}),
        .m_tdata_o({bank, stride_start, window_last, column_last, lanes}),
        .m_tvalid_o(lanes_valid), .m_tready_i(lanes_ready)
    );
  end else begin : gen_direct
    assign {bank, stride_start, window_last, column_last} = {s_tuser_i, s_tlast_i};
    assign {lanes, lanes_valid, s_tready_o} = {s_tdata_i, s_tvalid_i, lanes_ready};
  end

  // Issue stage. The weights are stored in the order of use, so a counter generates the address.
  logic [get_index_bits(FOLDS)-1:0] fold_q;
  address_t base_address, next_address_q;
  slot_t slot_q;
  logic has_credit, can_issue, issue, has_result, last_fold, repeat_group, first_q, is_bank_start;
  logic [PRODUCT_LATENCY-1:0] valid_q;
  logic [PRODUCT_LATENCY:0] result_valid_q;

  assign last_fold = FOLDS == 1 || int'(fold_q) == FOLDS - 1;
  // The next beat belongs to the same group column, so its folds use the same slots again.
  assign repeat_group = last_fold && !column_last;
  assign has_result = column_last && window_last;
  assign can_issue = has_credit || !has_result;
  assign issue = lanes_valid && can_issue;
  assign lanes_ready = can_issue && last_fold;
  assign is_bank_start = (PHASES == 1 || stride_start) && (SLOTS == 1 || slot_q == 0) && first_q;
  assign base_address =
      is_bank_start ? address_t'(get_bank_offset(int'(bank), BANKS, BANK_WORDS)) : next_address_q;

  // With ENGINE_SKIP the lanes add their indices. Otherwise the address includes the beat's index.
  localparam int BEAT_STEP = ENGINE == ENGINE_SKIP ? 0 : 1;
  localparam int REPEAT_STEP = (1 - FOLDS) * INDEX_COUNT + BEAT_STEP;
  localparam int GROUP_STEP = ENGINE == ENGINE_SKIP ? INDEX_COUNT : 1;

  always_ff @(posedge clk) begin
    if (issue) begin
      fold_q <= last_fold ? '0 : fold_q + 1'b1;
      next_address_q <= base_address
          + address_t'(!last_fold ? INDEX_COUNT : repeat_group ? REPEAT_STEP : GROUP_STEP);
      if (repeat_group) slot_q <= slot_q - slot_t'(FOLDS - 1);
      else slot_q <= SLOTS == 1 || int'(slot_q) == SLOTS - 1 ? '0 : slot_q + 1'b1;
      if (last_fold) first_q <= column_last;
    end
    valid_q <= {valid_q[PRODUCT_LATENCY-2:0], issue};
    result_valid_q <= {result_valid_q[PRODUCT_LATENCY-1:0], issue && has_result};
    if (!rst_ni) begin
      {fold_q, slot_q, valid_q, result_valid_q} <= '0;
      first_q <= 1'b1;
    end
  end

  // Dot products.
  logic signed [TERM_BITS-1:0] term[SETS*PRODUCTS];
  logic carry[SETS*PRODUCTS];

  if (USES_LUTS) begin : gen_luts
    sf_lut_array #(
        .SETS(SETS), .LANES(LANES), .PRODUCTS(PRODUCTS), .OPERAND_BITS(BITS),
        .CODE_BITS(FIELD_BITS), .DEPTH(BANKS * BANK_WORDS), .BLOCK_ROM(BLOCK_ROM),
        .FILE_PREFIX(FILE_PREFIX), .TERM_TABLE(TERM_TABLE), .LEAF_LANES(LEAF_LANES),
        .LEAF_BITS(LEAF_BITS), .USES_CARRY(USES_CARRY)
    ) u_products (
        .clk_i(clk), .address_i(base_address), .operands_i(lanes), .sum_o(term), .carry_o(carry)
    );
  end else begin : gen_dsps
    localparam int OPERAND_BITS = SIGNED ? BITS : BITS + 1;
    logic [INDEX_BITS-1:0] index[LANES];
    logic signed [OPERAND_BITS-1:0] operand[SETS*LANES];

    for (genvar lane = 0; lane < SETS * LANES; lane++) begin : gen_operand
      assign operand[lane] = OPERAND_BITS'(lanes[lane][BITS-1:0]);
    end
    for (genvar lane = 0; lane < LANES; lane++) begin : gen_index
      assign index[lane] = INDEX_BITS'(lanes[lane] >> BITS);
    end
    sf_dsp_array #(
        .INDEXED(ENGINE == ENGINE_SKIP), .SETS(SETS), .LANES(LANES), .PRODUCTS(PRODUCTS),
        .OPERAND_BITS(OPERAND_BITS), .INDEX_BITS(INDEX_BITS), .DEPTH(BANKS * BANK_WORDS),
        .BLOCK_ROM(BLOCK_ROM), .FILE_PREFIX(FILE_PREFIX), .LUT_MULTIPLIERS(LUT_MULTIPLIERS),
        .CASCADE(CASCADE), .PACK(PACK),
        .FIELD_BITS(FIELD_BITS), .SPACING(SPACING), .OVERLAP(OVERLAP), .PRIMITIVE(PRIMITIVE)
    ) u_products (
        .clk_i(clk), .write_enable_i(1'b0), .write_address_i('0), .write_data_i('0),
        .address_i(base_address), .index_i(index), .operand_i(operand),
        .sum_o(term), .carry_o(carry)
    );
  end

  // Accumulators. The control signals arrive one cycle before the terms, to address the ROM.
  typedef logic [get_index_bits(BANKS * SLOTS)-1:0] init_address_t;

  control_t issue_control, early_control, control_q;
  init_address_t init_address[1];
  logic [SETS*PE*SUM_BITS-1:0] initial_values[1], sums;
  logic [BANK_BITS-1:0] result_bank_q;

  assign issue_control = '{BANKS > 1 ? bank : '0, SLOTS > 1 ? slot_q : '0, first_q && stride_start};
  sf_delay #(
      .WIDTH($bits(control_t)), .CYCLES(PRODUCT_LATENCY - 1)
  ) u_control_delay (
      .clk_i(clk), .data_i(issue_control), .data_o(early_control)
  );
  always_ff @(posedge clk) {result_bank_q, control_q} <= {control_q.bank, early_control};

  assign init_address[0] = init_address_t'(get_bank_offset(int'(early_control.bank), BANKS, SLOTS))
                         + init_address_t'(early_control.slot);
  sf_rom #(
      .WIDTH(SETS * PE * SUM_BITS), .DEPTH(BANKS * SLOTS), .FILE({FILE_PREFIX, "acc_init.mem"})
  ) u_init_rom (
      .clk_i(clk), .enable_i(1'b1), .address_i(init_address), .data_o(initial_values)
  );

  for (genvar pe = 0; pe < SETS * PE; pe++) begin : gen_pe
    logic signed [TERM_BITS-1:0] column_term[COLUMNS];
    logic column_carry[COLUMNS];

    for (genvar k = 0; k < COLUMNS; k++) begin : gen_column
      localparam int PRODUCT = pe * LIVE_COLUMNS + count_live_columns(k);

      if (LIVE[k]) begin : gen_live
        assign {column_term[k], column_carry[k]} = {term[PRODUCT], carry[PRODUCT]};
      end else begin : gen_no_weights
        assign {column_term[k], column_carry[k]} = '0;
      end
    end

    sf_accumulator #(
        .COLUMNS(COLUMNS), .SLOTS(SLOTS), .IS_CYCLIC(GROUPS == 1), .TERM_BITS(TERM_BITS),
        .BITS(SUM_BITS)
    ) u_accumulator (
        .clk_i(clk), .valid_i(valid_q[PRODUCT_LATENCY-1]),
        .first_i(control_q.first || (ENGINE != ENGINE_SKIP && INDEX_COUNT * PHASES == 1)),
        .slot_i(control_q.slot), .initial_value_i(initial_values[0][pe*SUM_BITS+:SUM_BITS]),
        .term_i(column_term), .carry_i(column_carry), .sum_o(sums[pe*SUM_BITS+:SUM_BITS])
    );
  end

  sf_credit_fifo #(
      .WIDTH(BANK_BITS + SETS * PE * SUM_BITS), .DEPTH(RESULT_DEPTH)
  ) u_result_fifo (
      .write_clk_i(clk), .read_clk_i(clk_i), .rst_ni,
      .has_credit_o(has_credit), .reserve_i(issue && has_result),
      .write_i(result_valid_q[PRODUCT_LATENCY]), .write_data_i({result_bank_q, sums}),
      .m_tdata_o({m_tuser_o, m_tdata_o}), .m_tvalid_o, .m_tready_i
  );
endmodule

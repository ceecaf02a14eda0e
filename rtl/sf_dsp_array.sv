// Dot products in DSPs, with their weight memories: for each of SETS sets of LANES operands, one
// dot product with each of PRODUCTS weight vectors.
//
// The lanes form cascades of CASCADE DSPs (sf_dsp_cascade), and adder trees sum the cascades. The
// last cascade may be shorter; it then starts later. A memory word has PACK fields for each DSP.
//   - INDEXED: each lane has a copy of all weights, and reads word address_i + index_i[lane] of the
//     file {FILE_PREFIX, "weights.mem"}. With WRITABLE the copies are RAMs, which write_* fills.
//   - Otherwise each stage of the cascades has one memory, for all sets and cascades. It reads word
//     address_i of the file {FILE_PREFIX, "stage", the stage as a hex digit, "_weights.mem"}.
//
// With LUT_MULTIPLIERS, sf_lut_cascade replaces sf_dsp_cascade, and PACK must be 1.
//
// Handshake: none. It accepts new operands in every cycle.
// Latency: 4 + BLOCK_ROM + CASCADE + clog2(CASCADES) cycles. With LUT_MULTIPLIERS it is
//   clog2(FIELD_BITS) - 2 cycles more, where FIELD_BITS is at least 2.
module sf_dsp_array
  import sf_pkg::*;
#(
    parameter bit INDEXED = 1'b1,  // SETS must then be 1
    parameter int SETS = 1,
    parameter int LANES = 3,  // operands per set
    parameter int PRODUCTS = 4,  // dot products per set
    parameter int OPERAND_BITS = 9,
    parameter int INDEX_BITS = 3,
    parameter int DEPTH = 8,  // words in a memory
    parameter bit BLOCK_ROM = 1'b0,  // store the weights in block RAM, rather than LUTs
    parameter bit WRITABLE = 1'b0,  // needs INDEXED
    parameter FILE_PREFIX = "",
    parameter bit LUT_MULTIPLIERS = 1'b0,
    parameter int CASCADE = 2,  // 1 to 16
    parameter int PACK = 2,  // this and the following parameters: see sf_dsp_cascade
    parameter int FIELD_BITS = 8,
    parameter int SPACING = 17,
    parameter bit OVERLAP = 1'b0,
    parameter bit PRIMITIVE = 1'b0,
    localparam int ADDR_BITS = get_index_bits(DEPTH),
    localparam int CASCADES = ceil_div(LANES, CASCADE),  // per set
    localparam int SUM_BITS = SPACING + 1 + $clog2(CASCADES),
    localparam int DSPS = ceil_div(PRODUCTS, PACK),  // per lane
    localparam int LANE_BITS = DSPS * PACK * FIELD_BITS  // of a lane's weights
) (
    input logic clk_i,

    input logic                 write_enable_i,  // these three are only for WRITABLE
    input logic [ADDR_BITS-1:0] write_address_i,
    input logic [LANE_BITS-1:0] write_data_i,

    input logic [ADDR_BITS-1:0]           address_i,
    input logic [INDEX_BITS-1:0]          index_i[LANES],
    input logic signed [OPERAND_BITS-1:0] operand_i[SETS*LANES],

    output logic signed [SUM_BITS-1:0] sum_o[SETS*PRODUCTS],
    output logic                       carry_o[SETS*PRODUCTS]  // to be added to sum_o
);
  localparam int ROM_LATENCY = BLOCK_ROM ? 2 : 1;

  if (CASCADE < 1 || CASCADE > 16 || CASCADE > LANES) begin : gen_bad_cascade
    $error("%m: CASCADE must be from 1 to 16, and at most LANES");
  end

  // Returns the number of DSPs in cascade `index` of a set.
  function automatic int get_length(input int index);
    return index == CASCADES - 1 ? LANES - index * CASCADE : CASCADE;
  endfunction

  // Returns the cycles by which the DSPs of `lane` follow the first stage.
  function automatic int get_stage(input int lane);
    return lane % CASCADE + CASCADE - get_length(lane / CASCADE);
  endfunction

  logic [LANE_BITS-1:0] weights[SETS*LANES];
  logic signed [OPERAND_BITS-1:0] operand[SETS*LANES];

  if (INDEXED) begin : gen_indexed
    // Two lanes share a ROM, because a block RAM has two ports.
    for (genvar pair = 0; pair < LANES; pair += 2) begin : gen_lane_pair
      localparam int PORTS = pair + 1 < LANES ? 2 : 1;
      logic [ADDR_BITS-1:0] address[PORTS];
      logic [LANE_BITS-1:0] word[PORTS];

      for (genvar port = 0; port < PORTS; port++) begin : gen_port
        sf_delay #(
            .WIDTH(ADDR_BITS), .CYCLES(1 + get_stage(pair + port))
        ) u_address_delay (
            .clk_i, .data_i(address_i + ADDR_BITS'(index_i[pair+port])), .data_o(address[port])
        );
        assign weights[pair+port] = word[port];
        if (WRITABLE) begin : gen_ram
          logic [LANE_BITS-1:0] read_data;

          sf_ram #(
              .WIDTH(LANE_BITS), .DEPTH(DEPTH)
          ) u_weight_ram (
              .clk_i, .write_enable_i, .write_address_i, .write_data_i, .read_enable_i(1'b1),
              .read_address_i(address[port]), .read_data_o(read_data)
          );
          sf_delay #(
              .WIDTH(LANE_BITS), .CYCLES(ROM_LATENCY - 1)
          ) u_output_delay (
              .clk_i, .data_i(read_data), .data_o(word[port])
          );
        end
      end
      if (!WRITABLE) begin : gen_rom
        sf_rom #(
            .WIDTH(LANE_BITS), .DEPTH(DEPTH), .PORTS(PORTS), .BLOCK(BLOCK_ROM),
            .FILE({FILE_PREFIX, "weights.mem"})
        ) u_weight_rom (
            .clk_i, .enable_i(1'b1), .address_i(address), .data_o(word)
        );
      end
    end
  end else begin : gen_shared_address
    for (genvar stage = 0; stage < CASCADE; stage++) begin : gen_stage
      logic [ADDR_BITS-1:0] address_q[1];
      logic [SETS*CASCADES*LANE_BITS-1:0] word[1];

      if (stage == 0) begin : gen_first
        always_ff @(posedge clk_i) address_q[0] <= address_i;
      end else begin : gen_next
        always_ff @(posedge clk_i) address_q[0] <= gen_stage[stage-1].address_q[0];
      end
      sf_rom #(
          .WIDTH(SETS * CASCADES * LANE_BITS), .DEPTH(DEPTH), .BLOCK(BLOCK_ROM),
          .FILE({FILE_PREFIX, "stage", to_hex_digit(stage), "_weights.mem"})
      ) u_weight_rom (
          .clk_i, .enable_i(1'b1), .address_i(address_q), .data_o(word)
      );
    end
    for (genvar lane = 0; lane < SETS * LANES; lane++) begin : gen_lane
      localparam int STAGE = get_stage(lane % LANES);
      localparam int SLOT = lane / LANES * CASCADES + lane % LANES / CASCADE;

      assign weights[lane] = gen_stage[STAGE].word[0][SLOT*LANE_BITS+:LANE_BITS];
    end
  end

  for (genvar lane = 0; lane < SETS * LANES; lane++) begin : gen_operand
    sf_delay #(
        .WIDTH(OPERAND_BITS), .CYCLES(1 + ROM_LATENCY + get_stage(lane % LANES))
    ) u_operand_delay (
        .clk_i, .data_i(operand_i[lane]), .data_o(operand[lane])
    );
  end

  for (genvar set = 0; set < SETS; set++) begin : gen_set
    for (genvar dsp = 0; dsp < DSPS; dsp++) begin : gen_dsp
      logic [SPACING:0] tree_term[PACK][CASCADES];
      logic tree_carry[PACK][CASCADES];

      for (genvar index = 0; index < CASCADES; index++) begin : gen_cascade
        localparam int LENGTH = get_length(index);
        localparam int FIRST_LANE = set * LANES + index * CASCADE;
        logic [PACK*FIELD_BITS-1:0] cascade_fields[LENGTH];
        logic signed [OPERAND_BITS-1:0] cascade_operand[LENGTH];
        logic signed [SPACING:0] cascade_term[PACK];
        logic cascade_carry[PACK];

        for (genvar n = 0; n < LENGTH; n++) begin : gen_input
          assign cascade_fields[n] = weights[FIRST_LANE+n][dsp*PACK*FIELD_BITS+:PACK*FIELD_BITS];
          assign cascade_operand[n] = operand[FIRST_LANE+n];
        end
        if (LUT_MULTIPLIERS) begin : gen_luts
          sf_lut_cascade #(
              .LENGTH(LENGTH), .WEIGHT_BITS(FIELD_BITS), .OPERAND_BITS(OPERAND_BITS),
              .SUM_BITS(SPACING + 1)
          ) u_cascade (
              .clk_i, .weight_i(cascade_fields), .operand_i(cascade_operand),
              .sum_o(cascade_term[0])
          );
          assign cascade_carry[0] = 1'b0;
        end else begin : gen_dsps
          sf_dsp_cascade #(
              .LENGTH(LENGTH), .PACK(PACK), .FIELD_BITS(FIELD_BITS), .OPERAND_BITS(OPERAND_BITS),
              .SPACING(SPACING), .OVERLAP(OVERLAP), .PRIMITIVE(PRIMITIVE)
          ) u_cascade (
              .clk_i, .fields_i(cascade_fields), .operand_i(cascade_operand),
              .term_o(cascade_term), .carry_o(cascade_carry)
          );
        end
        for (genvar i = 0; i < PACK; i++) begin : gen_output
          assign {tree_term[i][index], tree_carry[i][index]} = {cascade_term[i], cascade_carry[i]};
        end
      end

      for (genvar i = 0; i < PACK && dsp * PACK + i < PRODUCTS; i++) begin : gen_product
        sf_adder_tree #(
            .TERMS(CASCADES), .BITS(SPACING + 1), .SIGNED(1'b1)
        ) u_adder_tree (
            .clk_i, .term_i(tree_term[i]), .carry_i(tree_carry[i]),
            .sum_o(sum_o[set*PRODUCTS+dsp*PACK+i]), .carry_o(carry_o[set*PRODUCTS+dsp*PACK+i])
        );
      end
    end
  end
endmodule

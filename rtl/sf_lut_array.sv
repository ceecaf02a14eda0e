// Dot products in LUTs, for weights and operands of 1 or 2 bits: for each of SETS sets of LANES
// operands, one dot product with each of PRODUCTS weight vectors.
//
// A weight is stored as a code. TERM_TABLE gives the product of a weight and an operand, minus that
// weight's lowest product. Such terms are unsigned and narrow: for bipolar values they are XNORs.
// The accumulators' initial values add the lowest products back.
//
// A leaf sums LEAF_LANES terms in one level of logic, and an adder tree sums the leaves. With
// USES_CARRY, 1 of a leaf's last term goes to a carry input of the tree, which saves a bit.
//
// The file {FILE_PREFIX, "weights.mem"} has a code for each (set, product, lane) in each word.
//
// Handshake: none. It accepts new operands in every cycle.
// Latency: 3 + BLOCK_ROM + clog2(LEAVES) cycles.
module sf_lut_array
  import sf_pkg::*;
#(
    parameter int SETS = 1,
    parameter int LANES = 9,  // operands per set
    parameter int PRODUCTS = 2,  // dot products per set
    parameter int OPERAND_BITS = 1,
    parameter int CODE_BITS = 1,  // CODE_BITS + OPERAND_BITS is at most 4
    parameter int DEPTH = 8,  // words in the memory
    parameter bit BLOCK_ROM = 1'b0,  // store the weights in block RAM, rather than LUTs
    parameter FILE_PREFIX = "",
    parameter logic [15:0][3:0] TERM_TABLE = 64'h1001,  // indexed by {code, operand}
    parameter int LEAF_LANES = 4,
    parameter int LEAF_BITS = 2,  // of a leaf's sum, without its carry; at most 4
    parameter bit USES_CARRY = 1'b1,
    localparam int ADDR_BITS = get_index_bits(DEPTH),
    localparam int LEAVES = ceil_div(LANES, LEAF_LANES),
    localparam int SUM_BITS = LEAF_BITS + 1 + $clog2(LEAVES)
) (
    input logic clk_i,

    input logic [ADDR_BITS-1:0]                    address_i,
    input logic [SETS*LANES-1:0][OPERAND_BITS-1:0] operands_i,

    output logic signed [SUM_BITS-1:0] sum_o[SETS*PRODUCTS],
    output logic                       carry_o[SETS*PRODUCTS]  // to be added to sum_o
);
  localparam int ENTRIES = 2 ** (CODE_BITS + OPERAND_BITS);

  typedef logic [LEAF_BITS-1:0] leaf_t;
  typedef logic [LEAF_BITS:0][ENTRIES-1:0] truth_tables_t;  // the highest is that of the carry

  // Returns a truth table for each bit of a term. With `splits`, 1 of a term goes to the carry.
  function automatic truth_tables_t build_truth_tables(input bit splits);
    for (int entry = 0; entry < ENTRIES; entry++) begin
      logic carry = splits && TERM_TABLE[entry] != 0;
      logic [LEAF_BITS:0] bits = {carry, LEAF_BITS'(TERM_TABLE[entry] - 4'(carry))};

      for (int b = 0; b <= LEAF_BITS; b++) build_truth_tables[b][entry] = bits[b];
    end
  endfunction

  function automatic logic [LEAF_BITS:0] look_up_term(
      input truth_tables_t tables, input logic [CODE_BITS+OPERAND_BITS-1:0] entry);
    for (int b = 0; b <= LEAF_BITS; b++) look_up_term[b] = tables[b][entry];
  endfunction

  // Returns a + b from gates, because synthesis would give the + operator a carry chain.
  function automatic leaf_t add_with_gates(input leaf_t a, input leaf_t b);
    leaf_t carries = '0;

    for (int i = 1; i < LEAF_BITS; i++) carries = (a & b | (a ^ b) & carries) << 1;
    return a ^ b ^ carries;
  endfunction

  localparam truth_tables_t WHOLE_TERM = build_truth_tables(1'b0);
  localparam truth_tables_t LAST_TERM = build_truth_tables(USES_CARRY);

  logic [ADDR_BITS-1:0] address_q[1];
  logic [SETS*PRODUCTS*LANES*CODE_BITS-1:0] codes[1];
  logic [SETS*LANES-1:0][OPERAND_BITS-1:0] operands;

  always_ff @(posedge clk_i) address_q[0] <= address_i;
  sf_rom #(
      .WIDTH(SETS * PRODUCTS * LANES * CODE_BITS), .DEPTH(DEPTH), .BLOCK(BLOCK_ROM),
      .FILE({FILE_PREFIX, "weights.mem"})
  ) u_weight_rom (
      .clk_i, .enable_i(1'b1), .address_i(address_q), .data_o(codes)
  );
  sf_delay #(
      .WIDTH($bits(operands)), .CYCLES(BLOCK_ROM ? 3 : 2)
  ) u_operand_delay (
      .clk_i, .data_i(operands_i), .data_o(operands)
  );

  for (genvar set = 0; set < SETS; set++) begin : gen_set
    leaf_t [PRODUCTS-1:0] leaf_q[LEAVES];
    logic [PRODUCTS-1:0] leaf_carry_q[LEAVES], carries;
    logic [PRODUCTS-1:0][SUM_BITS-2:0] sums;

    for (genvar leaf = 0; leaf < LEAVES; leaf++) begin : gen_leaf
      localparam int FIRST = leaf * LEAF_LANES;
      localparam int COUNT = leaf == LEAVES - 1 ? LANES - FIRST : LEAF_LANES;
      leaf_t [PRODUCTS-1:0] leaf_d;
      logic [PRODUCTS-1:0] leaf_carry_d;

      // Thousands of unrolled leaves would take minutes to compile for simulation.
      always_comb begin
        /*verilator unroll_disable*/
        for (int product = 0; product < PRODUCTS; product++) begin
          automatic leaf_t sum = '0;
          automatic logic [LEAF_BITS:0] term = '0;

          for (int n = 0; n < COUNT; n++) begin
            term = look_up_term(
                n == LEAF_LANES - 1 ? LAST_TERM : WHOLE_TERM,
                {codes[0][((set*PRODUCTS+product)*LANES+FIRST+n)*CODE_BITS+:CODE_BITS],
                 operands[set*LANES+FIRST+n]});
            sum = add_with_gates(sum, leaf_t'(term));
          end
          leaf_d[product] = sum;
          leaf_carry_d[product] = term[LEAF_BITS];
        end
      end

      always_ff @(posedge clk_i) begin
        leaf_q[leaf] <= leaf_d;
        leaf_carry_q[leaf] <= leaf_carry_d;
      end
    end

    sf_adder_tree #(
        .TERMS(LEAVES), .BITS(LEAF_BITS), .SIGNED(1'b0), .COUNT(PRODUCTS)
    ) u_adder_tree (
        .clk_i, .term_i(leaf_q), .carry_i(leaf_carry_q), .sum_o(sums), .carry_o(carries)
    );
    for (genvar product = 0; product < PRODUCTS; product++) begin : gen_product
      assign sum_o[set*PRODUCTS+product] = {1'b0, sums[product]};
      assign carry_o[set*PRODUCTS+product] = carries[product];
    end
  end
endmodule

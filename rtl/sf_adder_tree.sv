// COUNT pipelined adder trees. Each sums TERMS terms and their carry bits, to sum_o + carry_o.
//
// Each adder uses one operand's carry as its carry-in, and forwards the other's to the next level.
//
// Handshake: none. It accepts new terms in every cycle.
// Latency: clog2(TERMS) cycles.
module sf_adder_tree #(
    parameter int TERMS = 5,
    parameter int BITS = 16,  // of a term
    parameter bit SIGNED = 1'b1,  // the terms and the sum are signed
    parameter int COUNT = 1,
    localparam int TREE_DEPTH = $clog2(TERMS)
) (
    input logic clk_i,

    input logic [COUNT-1:0][BITS-1:0] term_i[TERMS],
    input logic [COUNT-1:0]           carry_i[TERMS],

    output logic [COUNT-1:0][BITS+TREE_DEPTH-1:0] sum_o,
    output logic [COUNT-1:0]                      carry_o
);
  for (genvar level = 0; level <= TREE_DEPTH; level++) begin : gen_level
    localparam int WIDTH = BITS + level;

    for (genvar i = 0; i * 2 ** level < TERMS; i++) begin : gen_node
      logic [COUNT-1:0][WIDTH-1:0] sum;
      logic [COUNT-1:0] carry;

      if (level == 0) begin : gen_leaf
        assign sum   = term_i[i];
        assign carry = carry_i[i];
      end else begin : gen_add
        logic [COUNT-1:0][WIDTH-2:0] first, second;
        logic [COUNT-1:0][WIDTH-1:0] sum_d;
        logic [COUNT-1:0] carry_in, carry_d;

        function automatic logic [WIDTH-1:0] add(input logic [WIDTH-2:0] a, b, input logic c);
          return {SIGNED && a[WIDTH-2], a} + {SIGNED && b[WIDTH-2], b} + WIDTH'(c);
        endfunction

        assign first = gen_level[level-1].gen_node[2*i].sum;
        if ((2 * i + 1) * 2 ** (level - 1) < TERMS) begin : gen_pair
          assign second = gen_level[level-1].gen_node[2*i+1].sum;
          assign carry_in = gen_level[level-1].gen_node[2*i].carry;
          assign carry_d = gen_level[level-1].gen_node[2*i+1].carry;
        end else begin : gen_single
          assign {second, carry_in} = '0;
          assign carry_d = gen_level[level-1].gen_node[2*i].carry;
        end

        if (COUNT == 1) begin : gen_one_tree
          assign sum_d = add(first, second, carry_in);
        end else begin : gen_many_trees
          // Thousands of unrolled adders would take minutes to compile for simulation.
          always_comb begin
            /*verilator unroll_disable*/
            for (int n = 0; n < COUNT; n++) sum_d[n] = add(first[n], second[n], carry_in[n]);
          end
        end
        always_ff @(posedge clk_i) begin
          sum   <= sum_d;
          carry <= carry_d;
        end
      end
    end
  end

  assign sum_o   = gen_level[TREE_DEPTH].gen_node[0].sum;
  assign carry_o = gen_level[TREE_DEPTH].gen_node[0].carry;
endmodule

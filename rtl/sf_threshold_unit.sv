// Applies an arbitrary activation function to one sum, with a threshold table.
//
// A binary search counts the thresholds of table row row_i that are at most sum_i. That count
// indexes a table of output values, so the function need not be monotonic.
//
// Level l has a file with one word per (row, top l bits of the count): the threshold that decides
// the next bit. Level SEARCH_DEPTH has the output values. The file names are {FILE_PREFIX, l as a
// base-36 digit, ".mem"}.
//
// Handshake: none. It accepts a sum in every cycle in which enable_i is high.
// Latency: 2 * SEARCH_DEPTH + 1 enabled cycles, plus 1 for each level in block RAM.
module sf_threshold_unit
  import sf_pkg::*;
#(
    parameter int ROWS = 4,  // independent sets of thresholds
    parameter int SEARCH_DEPTH = 3,  // a row has 2**SEARCH_DEPTH - 1 thresholds
    parameter int SUM_BITS = 22,
    parameter int BITS = 8,  // of the output
    parameter FILE_PREFIX = "steps"
) (
    input logic clk_i,
    input logic enable_i,

    input logic signed [SUM_BITS-1:0]      sum_i,
    input logic [get_index_bits(ROWS)-1:0] row_i,

    output logic [BITS-1:0] value_o
);
  for (genvar level = 0; level <= SEARCH_DEPTH; level++) begin : gen_level
    localparam int DEPTH = ROWS * 2 ** level;
    localparam int WIDTH = level < SEARCH_DEPTH ? SUM_BITS : BITS;
    logic [get_index_bits(DEPTH)-1:0] address[1], address_q;
    logic [WIDTH-1:0] word[1];
    logic signed [SUM_BITS-1:0] sum, sum_q;

    if (level == 0) begin : gen_first
      assign {sum, address[0]} = {sum_i, ROWS > 1 ? row_i : '0};
    end else begin : gen_next
      logic at_or_above;

      assign at_or_above = gen_level[level-1].sum_q >= $signed(gen_level[level-1].word[0]);
      always_ff @(posedge clk_i) begin
        if (enable_i) begin
          sum <= gen_level[level-1].sum_q;
          address[0] <= get_index_bits(DEPTH)'({gen_level[level-1].address_q, at_or_above});
        end
      end
    end

    sf_rom #(
        .WIDTH(WIDTH), .DEPTH(DEPTH), .BLOCK(is_block_table(DEPTH)),
        .FILE({FILE_PREFIX, 8'(level < 10 ? 48 + level : 87 + level), ".mem"})
    ) u_table (
        .clk_i, .enable_i, .address_i(address), .data_o(word)
    );

    if (is_block_table(DEPTH)) begin : gen_two_cycles
      logic [SUM_BITS+get_index_bits(DEPTH)-1:0] delayed_q;

      always_ff @(posedge clk_i) begin
        if (enable_i) {sum_q, address_q, delayed_q} <= {delayed_q, sum, address[0]};
      end
    end else begin : gen_one_cycle
      always_ff @(posedge clk_i) if (enable_i) {sum_q, address_q} <= {sum, address[0]};
    end
  end

  assign value_o = gen_level[SEARCH_DEPTH].word[0];
endmodule

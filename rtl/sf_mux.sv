// Multiplexer: a binary tree, which synthesis maps to fewer LUTs than a variable part-select.
//
// Handshake: none.
// Latency: 0 cycles (combinational).
module sf_mux #(
    parameter int WIDTH = 8,
    parameter int COUNT = 5,
    localparam int INDEX_BITS = sf_pkg::get_index_bits(COUNT)
) (
    input  logic [COUNT-1:0][WIDTH-1:0] words_i,
    input  logic [INDEX_BITS-1:0]       index_i,  // less than COUNT
    output logic [WIDTH-1:0]            word_o
);
  logic [WIDTH-1:0] nodes[COUNT];

  always_comb begin
    for (int i = 0; i < COUNT; i++) nodes[i] = words_i[i];
    for (int level = 0; level < INDEX_BITS; level++) begin
      for (int i = 0; i + 2 ** level < COUNT; i += 2 ** (level + 1)) begin
        nodes[i] = index_i[level] ? nodes[i+2**level] : nodes[i];
      end
    end
    word_o = nodes[0];
  end
endmodule

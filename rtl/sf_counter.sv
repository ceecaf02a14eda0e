// Modulo counter: counts from 0 to COUNT - 1, then wraps.
//
// Handshake: none. increment_i selects the next index, and a low rst_ni selects index 0.
// Latency: 1 cycle from increment_i to the outputs.
module sf_counter #(
    parameter int COUNT = 3,
    localparam int BITS = sf_pkg::get_index_bits(COUNT)
) (
    input logic clk_i,
    input logic rst_ni,
    input logic increment_i,

    output logic [BITS-1:0] index_o,
    output logic            last_o  // index_o is COUNT - 1
);
  localparam logic [BITS-1:0] LAST = BITS'(COUNT - 1);

  logic [BITS-1:0] index_q;

  assign index_o = COUNT > 1 ? index_q : '0;
  // LAST is the lowest index that has all of LAST's set bits, so the other bits need no comparison.
  assign last_o  = (index_o & LAST) == LAST;

  always_ff @(posedge clk_i) begin
    if (increment_i) index_q <= index_q + 1'b1;
    if (!rst_ni || (increment_i && last_o && COUNT != 2 ** BITS)) index_q <= '0;
  end
endmodule

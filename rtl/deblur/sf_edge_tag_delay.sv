// The tags of a pipeline's stages. tags_o[n] is tag_i delayed by n cycles.
//
// Handshake: none. A low rst_ni invalidates every stage.
// Latency: 1 to CYCLES cycles.
module sf_edge_tag_delay
  import sf_edge_pkg::*;
#(
    parameter int CYCLES = 2
) (
    input logic clk_i,
    input logic rst_ni,

    input  tag_t            tag_i,
    output tag_t [CYCLES:1] tags_o
);
  always_ff @(posedge clk_i) begin
    tags_o[1] <= tag_i;
    for (int stage = 2; stage <= CYCLES; stage++) tags_o[stage] <= tags_o[stage-1];
    for (int stage = 1; stage <= CYCLES; stage++) if (!rst_ni) tags_o[stage].valid <= 1'b0;
  end
endmodule

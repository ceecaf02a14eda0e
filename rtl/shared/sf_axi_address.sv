// The AR or AW channels of PORTS AXI ports: issues each burst on all of them.
//
// Handshake: the sf_pkg rules. The ports may accept a burst in different cycles, and the next burst
//   is accepted in the cycle after the last of them.
// Latency: 1 cycle.
module sf_axi_address
  import sf_engine_pkg::*;
#(
    parameter int PORTS = 2  // a power of two
) (
    input logic clk_i,
    input logic rst_ni,

    input  burst_t s_tdata_i,
    input  logic   s_tvalid_i,
    output logic   s_tready_o,

    output logic [PORTS-1:0][BYTE_ADDRESS_BITS-1:0] addr_o,
    output logic [7:0]                              len_o,
    output logic [PORTS-1:0]                        valid_o,
    input  logic [PORTS-1:0]                        ready_i
);
  burst_t burst_q;

  assign s_tready_o = valid_o == '0;
  assign len_o = 8'(burst_q.last_beat);
  for (genvar port = 0; port < PORTS; port++) begin : gen_port
    assign addr_o[port] = burst_q.address | byte_address_t'(256 * port);
  end

  always_ff @(posedge clk_i) begin
    if (s_tready_o) burst_q <= s_tdata_i;
    valid_o <= s_tready_o ? {PORTS{s_tvalid_i}} : valid_o & ~ready_i;
    if (!rst_ni) valid_o <= '0;
  end
endmodule

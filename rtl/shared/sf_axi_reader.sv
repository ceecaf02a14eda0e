// Reads bursts on PORTS AXI ports, and joins their beats into words, in order.
//
// A burst is issued only if the FIFOs have room for it. So RREADY is always high, and a port never
// blocks an interconnect that it shares with another.
//
// Handshake: the sf_pkg rules.
// Latency: 1 cycle to ARVALID, and 3 cycles from the last port's beat to its word.
module sf_axi_reader
  import sf_engine_pkg::*;
#(
    parameter int PORTS = 2,
    parameter int DEPTH = 128  // words that are requested and not yet output; at least 32
) (
    input logic clk_i,
    input logic rst_ni,

    input  burst_t s_tdata_i,
    input  logic   s_tuser_i,  // copied to each word of the burst
    input  logic   s_tvalid_i,
    output logic   s_tready_o,

    output logic [PORTS-1:0][PORT_BITS-1:0] m_tdata_o,
    output logic                            m_tuser_o,
    output logic                            m_tvalid_o,
    input  logic                            m_tready_i,

    output logic is_idle_o,  // every requested word has been output
    output logic error_o,  // a beat had an error response in the previous cycle

    output logic [PORTS-1:0][BYTE_ADDRESS_BITS-1:0] araddr_o,
    output logic [7:0]                              arlen_o,
    output logic [PORTS-1:0]                        arvalid_o,
    input  logic [PORTS-1:0]                        arready_i,
    input  logic [PORTS-1:0][PORT_BITS-1:0]         rdata_i,
    input  logic [PORTS-1:0]                        rerror_i,  // RRESP[1]
    input  logic [PORTS-1:0]                        rvalid_i
);
  typedef logic [$clog2(DEPTH + 1)-1:0] count_t;

  if (DEPTH < 32) begin : gen_bad_depth
    $error("%m: DEPTH must be 32 or more");
  end

  count_t reserved_q;
  logic [3:0] beat_q, last_beat;
  logic [PORTS-1:0] has_beat;
  logic has_room, address_ready, tag_ready, has_tag, issue, pop;

  assign has_room = reserved_q <= count_t'(DEPTH - 16);
  assign s_tready_o = has_room && address_ready && tag_ready;
  assign issue = s_tvalid_i && s_tready_o;
  assign m_tvalid_o = has_tag && has_beat == '1;
  assign pop = m_tvalid_o && m_tready_i;
  assign is_idle_o = reserved_q == 0;

  sf_axi_address #(
      .PORTS(PORTS)
  ) u_address (
      .clk_i, .rst_ni, .s_tdata_i, .s_tvalid_i(issue), .s_tready_o(address_ready),
      .addr_o(araddr_o), .len_o(arlen_o), .valid_o(arvalid_o), .ready_i(arready_i)
  );
  sf_fifo #(
      .WIDTH(5), .DEPTH(16)
  ) u_tag_fifo (
      .clk_i, .rst_ni, .s_tdata_i({s_tuser_i, s_tdata_i.last_beat}), .s_tvalid_i(issue),
      .s_tready_o(tag_ready), .s_ready_next_o(), .room_o(),
      .m_tdata_o({m_tuser_o, last_beat}), .m_tvalid_o(has_tag),
      .m_tready_i(pop && beat_q == last_beat)
  );
  for (genvar port = 0; port < PORTS; port++) begin : gen_port
    sf_fifo #(
        .WIDTH(PORT_BITS), .DEPTH(DEPTH), .RAM_STYLE(sf_pkg::RAM_DISTRIBUTED)
    ) u_data_fifo (
        .clk_i, .rst_ni, .s_tdata_i(rdata_i[port]), .s_tvalid_i(rvalid_i[port]),
        .s_tready_o(), .s_ready_next_o(), .room_o(),
        .m_tdata_o(m_tdata_o[port]), .m_tvalid_o(has_beat[port]), .m_tready_i(pop)
    );
  end

  always_ff @(posedge clk_i) begin
    reserved_q <= reserved_q + (issue ? count_t'(s_tdata_i.last_beat) + 1'b1 : '0) - count_t'(pop);
    if (pop) beat_q <= beat_q == last_beat ? '0 : beat_q + 1'b1;
    error_o <= (rvalid_i & rerror_i) != '0;
    if (!rst_ni) {reserved_q, beat_q, error_o} <= '0;
  end
endmodule

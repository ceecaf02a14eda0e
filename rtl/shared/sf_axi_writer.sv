// Writes bursts of words on PORTS AXI ports. BREADY is always high.
//
// A burst starts when its first word is available. While abort_i is high, none starts, and an
// unfinished one is completed with beats that have no byte strobes, as AXI requires.
//
// Handshake: the sf_pkg rules. The inputs are ignored while abort_i is high.
// Latency: 1 cycle to AWVALID, and 2 cycles from a word to WVALID. One idle cycle follows a burst.
module sf_axi_writer
  import sf_engine_pkg::*;
#(
    parameter int PORTS = 2
) (
    input logic clk_i,
    input logic rst_ni,
    input logic abort_i,

    input  burst_t s_burst_tdata_i,
    input  logic   s_burst_tvalid_i,
    output logic   s_burst_tready_o,

    input  logic [PORTS-1:0][PORT_BITS-1:0] s_tdata_i,
    input  logic                            s_tvalid_i,
    output logic                            s_tready_o,

    output logic is_idle_o,  // every burst that has started is acknowledged
    output logic error_o,  // a burst had an error response in the previous cycle

    output logic [PORTS-1:0][BYTE_ADDRESS_BITS-1:0] awaddr_o,
    output logic [7:0]                              awlen_o,
    output logic [PORTS-1:0]                        awvalid_o,
    input  logic [PORTS-1:0]                        awready_i,
    output logic [PORTS-1:0][PORT_BITS-1:0]         wdata_o,
    output logic [PORTS-1:0]                        wstrb_o,  // for all bytes of the beat
    output logic [PORTS-1:0]                        wlast_o,
    output logic [PORTS-1:0]                        wvalid_o,
    input  logic [PORTS-1:0]                        wready_i,
    input  logic [PORTS-1:0]                        berror_i,  // BRESP[1]
    input  logic [PORTS-1:0]                        bvalid_i
);
  logic [PORTS-1:0] fifo_ready, is_saturated, is_waiting;
  logic [3:0] remaining_q;
  logic in_burst_q, address_ready, start, push;

  assign s_burst_tready_o =
      !in_burst_q && address_ready && is_saturated == '0 && s_tvalid_i && !abort_i;
  assign start = s_burst_tvalid_i && s_burst_tready_o;
  assign s_tready_o = in_burst_q && fifo_ready == '1;
  assign push = s_tready_o && (s_tvalid_i || abort_i);
  assign is_idle_o = is_waiting == '0;

  sf_axi_address #(
      .PORTS(PORTS)
  ) u_address (
      .clk_i, .rst_ni, .s_tdata_i(s_burst_tdata_i), .s_tvalid_i(start), .s_tready_o(address_ready),
      .addr_o(awaddr_o), .len_o(awlen_o), .valid_o(awvalid_o), .ready_i(awready_i)
  );

  for (genvar port = 0; port < PORTS; port++) begin : gen_port
    logic [4:0] outstanding_q;  // bursts

    assign {is_saturated[port], is_waiting[port]} = {outstanding_q[4], outstanding_q != 0};
    always_ff @(posedge clk_i) begin
      outstanding_q <= outstanding_q + 5'(start) - 5'(bvalid_i[port]);
      if (!rst_ni) outstanding_q <= '0;
    end
    sf_fifo #(
        .WIDTH(PORT_BITS + 2), .DEPTH(32)
    ) u_data_fifo (
        .clk_i, .rst_ni, .s_tdata_i({!abort_i, remaining_q == 0, s_tdata_i[port]}),
        .s_tvalid_i(push), .s_tready_o(fifo_ready[port]), .s_ready_next_o(), .room_o(),
        .m_tdata_o({wstrb_o[port], wlast_o[port], wdata_o[port]}), .m_tvalid_o(wvalid_o[port]),
        .m_tready_i(wready_i[port])
    );
  end

  always_ff @(posedge clk_i) begin
    if (start) {in_burst_q, remaining_q} <= {1'b1, s_burst_tdata_i.last_beat};
    if (push) {in_burst_q, remaining_q} <= {remaining_q != 0, remaining_q - 1'b1};
    error_o <= (bvalid_i & berror_i) != '0;
    if (!rst_ni) {in_burst_q, error_o} <= '0;
  end
endmodule

// Outputs any selection of a pixel's channels, in any order, and constant channels. It is wiring.
//
// Handshake: TVALID and TREADY pass through unchanged.
// Latency: 0 cycles (combinational). Only the assertion uses the clock and the reset.
module sf_gather_channels #(
    parameter int IN_CHANNELS = 3,
    parameter int CHANNELS = 4,  // per output pixel
    parameter int BITS = 2,  // of an element
    // each output channel's input channel; IN_CHANNELS selects FILL_VALUE
    parameter logic [CHANNELS-1:0][15:0] SOURCES = {16'd0, 16'd3, 16'd2, 16'd0},
    parameter logic [BITS-1:0] FILL_VALUE = '0
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [IN_CHANNELS*BITS-1:0] s_tdata_i,
    input  logic                        s_tvalid_i,
    output logic                        s_tready_o,

    output logic [CHANNELS*BITS-1:0] m_tdata_o,
    output logic                     m_tvalid_o,
    input  logic                     m_tready_i
);
  logic [(IN_CHANNELS+1)*BITS-1:0] elements;

  assign elements = {FILL_VALUE, s_tdata_i};

  always_comb begin
    for (int c = 0; c < CHANNELS; c++) begin
      m_tdata_o[c*BITS+:BITS] = elements[int'(SOURCES[c])*BITS+:BITS];
    end
  end

  assign m_tvalid_o = s_tvalid_i;
  assign s_tready_o = m_tready_i;

`ifndef SYNTHESIS
  a_input_tdata_stable :
  assert property (@(posedge clk_i)
    rst_ni && s_tvalid_i && !s_tready_o ##1 rst_ni |-> $stable(s_tdata_i));
`endif
endmodule

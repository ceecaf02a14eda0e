// Checks stream rules 3 and 4 of sf_pkg on every stream that a kernel drives from a register,
// including internal streams. The combinational kernels only forward their inputs' TVALID.
//
// formal/ proves the same checks. Yosys supports no temporal operators, so registers hold the
// previous cycle's values.
module sf_stream_check #(
    parameter int WIDTH = 1,
    parameter bit ASSUMED = 1'b0  // assume the rules, for an input of the module under proof
) (
    input logic             clk_i,
    input logic             rst_ni,
    input logic [WIDTH-1:0] payload_i,
    input logic             valid_i,
    input logic             ready_i
);
  logic stalled_q = 1'b0, reset_q = 1'b0;
  logic [WIDTH-1:0] payload_q;
  logic stable, idle_after_reset;

  always @(posedge clk_i) begin
    {stalled_q, reset_q} <= {rst_ni && valid_i && !ready_i, !rst_ni};
    payload_q <= payload_i;
  end

  assign stable = !stalled_q || (valid_i && payload_i == payload_q);
  assign idle_after_reset = !reset_q || !valid_i;

  if (ASSUMED) begin : gen_assumed
    assume property (@(posedge clk_i) stable && idle_after_reset);
  end else begin : gen_asserted
    a_stable_until_handshake : assert property (@(posedge clk_i) stable);
    a_reset_clears_tvalid : assert property (@(posedge clk_i) idle_after_reset);
  end
endmodule

`define CHECK_OUTPUT(kernel, payload, ready = m_tready_i) \
  bind kernel sf_stream_check #(.WIDTH($bits(payload))) u_check ( \
      .clk_i, .rst_ni, .payload_i(payload), .valid_i(m_tvalid_o), .ready_i(ready));

`CHECK_OUTPUT(sf_fifo, m_tdata_o)
`CHECK_OUTPUT(sf_register_slice, m_tdata_o)
`CHECK_OUTPUT(sf_add, {m_tdata_o, m_tuser_o})
`CHECK_OUTPUT(sf_pool, m_tdata_o)
`CHECK_OUTPUT(sf_downsizer, m_tdata_o)
`CHECK_OUTPUT(sf_upsample, m_tdata_o)
`CHECK_OUTPUT(sf_upsizer, m_tdata_o)
`CHECK_OUTPUT(sf_line_buffer, {m_tdata_o, m_tuser_o})
// These two have ready_next in place of TREADY. While TVALID is high, their enable equals TREADY.
`CHECK_OUTPUT(sf_group_counter, m_payload_o, s_tready_o)
`CHECK_OUTPUT(sf_compactor, {m_tuser_o, m_tlast_o}, advance)
`CHECK_OUTPUT(sf_im2col, {m_tdata_o, m_tuser_o, m_tlast_o})
`CHECK_OUTPUT(sf_dense_im2col, {m_tdata_o, m_tuser_o, m_tlast_o})
`CHECK_OUTPUT(sf_mac_array, {m_tdata_o, m_tuser_o})
`CHECK_OUTPUT(sf_requant, m_tdata_o)

// Properties of sf_interleaver.
logic [$clog2(BEATS + OTHER_BEATS)-1:0] index_q;  // of the output beat in its pixel
logic is_first;

always_ff @(posedge clk_i) begin
  if (m_tvalid_o && m_tready_i) index_q <= index_q == BEATS + OTHER_BEATS - 1 ? '0 : index_q + 1'b1;
  if (!rst_ni) index_q <= '0;
end
assign is_first = index_q < BEATS;

a_handshakes_match :
assert property (@(posedge clk_i) disable iff (!rst_ni)
  m_tvalid_o == (is_first ? s_tvalid_i : s_other_tvalid_i)
  && s_tready_o == (m_tready_i && is_first) && s_other_tready_o == (m_tready_i && !is_first));
for (genvar c = 0; c < CHANNELS; c++) begin : gen_channel
  a_data_in_order :
  assert property (@(posedge clk_i) disable iff (!rst_ni)
    m_tdata_o[c] == BITS'(is_first ? `TO_INT(s_tdata_i[c], SIGNED)
                                   : `TO_INT(s_other_tdata_i[c], OTHER_SIGNED)));
end

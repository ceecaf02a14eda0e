// Properties of sf_slice.
logic [$clog2(IN_BEATS + 1)-1:0] index_q;  // of the input beat in its pixel
logic is_expected;

always_ff @(posedge clk_i) begin
  if (s_tvalid_i && s_tready_o) index_q <= index_q == IN_BEATS - 1 ? '0 : index_q + 1'b1;
  if (!rst_ni) index_q <= '0;
end
assign is_expected = s_tvalid_i && index_q >= FIRST_BEAT && index_q < FIRST_BEAT + OUT_BEATS;

a_data_in_order :
assert property (@(posedge clk_i) disable iff (!rst_ni)
  m_tvalid_o == is_expected && m_tdata_o == OUT_BITS'(s_tdata_i >> LOW)
  && (!s_tvalid_i || s_tready_o == (m_tready_i || !is_expected)));

// Properties of sf_downsizer. A pixel must be a whole number of input beats.
logic check, handshake;
logic [IN_BITS-1:0] beat;
logic [$clog2(PARTS + 1)-1:0] part_q;

assign handshake = m_tvalid_o && m_tready_i;
always_ff @(posedge clk_i) begin
  if (handshake) part_q <= part_q == PARTS - 1 ? '0 : part_q + 1'b1;
  if (!rst_ni) part_q <= '0;
end

sf_beat_tracker #(.WIDTH(IN_BITS), .CAPACITY(3), .TIMEOUT_CYCLES(LEVELS + 1)) u_tracker (
    .clk_i, .rst_ni, .beat_i(s_tdata_i), .valid_i(s_tvalid_i), .ready_i(s_tready_o),
    .output_valid_i(m_tvalid_o), .retire_i(handshake && part_q == PARTS - 1),
    .check_o(check), .beat_o(beat)
);

a_data_in_order :
assert property (@(posedge clk_i) !check || m_tdata_o == OUT_BITS'(beat >> part_q * OUT_BITS));

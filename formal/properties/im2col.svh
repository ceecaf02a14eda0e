// Properties of sf_im2col, from the line buffer's window columns to the output, if an input beat is
// a whole group and COMPACTOR_LANES is LANES.
logic check, handshake, correct;
logic [BANK_BITS+1:0] user;
logic [ELEMENT_COUNT-1:0][BITS-1:0] values;
logic [get_index_bits(GROUPS)-1:0] group_q;
logic [$clog2(ELEMENT_COUNT + 1)-1:0] dispatched_q;
logic [ELEMENT_COUNT-1:0] expected_mask, nonzero;
logic [ELEMENT_COUNT-1:0][BITS:0] deltas;
logic [LANES-1:0] expected_active;
logic [LANES-1:0][15:0] indices;
logic [LANES-1:0][BITS:0] lane_deltas;

assign handshake = m_tvalid_o && m_tready_i;
// At most one beat enters in each cycle of the bounded run.
sf_beat_tracker #(
    .WIDTH($bits({user, expected_mask, values})), .CAPACITY(20), .TIMEOUT_CYCLES(9)
) u_tracker (
    .clk_i, .rst_ni, .beat_i({column_user, mask, column}), .valid_i(column_valid),
    .ready_i(column_ready), .output_valid_i(m_tvalid_o),
    .retire_i(handshake && m_tlast_o),
    .check_o(check), .beat_o({user, expected_mask, values})
);

always_ff @(posedge clk_i) begin
  if (handshake) dispatched_q <= m_tlast_o ? '0 : dispatched_q + LANES;
  if (handshake && m_tlast_o) group_q <= group_q == GROUPS - 1 ? '0 : group_q + 1'b1;
  if (!rst_ni) {dispatched_q, group_q} <= '0;
end

for (genvar i = 0; i < ELEMENT_COUNT; i++) begin : gen_expected
  wire [BITS-1:0] skip_value =
      SKIP_VALUES[user[2+:BANK_BITS]][group_q*BEAT_CHANNELS+i%BEAT_CHANNELS];

  assign deltas[i] = `TO_INT(values[i], SIGNED) - `TO_INT(skip_value, SIGNED);
  assign nonzero[i] = deltas[i] != 0;
end
for (genvar l = 0; l < LANES; l++) begin : gen_output_lane
  assign {indices[l], lane_deltas[l]} = m_tdata_o[l];
  assign expected_active[l] = dispatched_q + l < $countones(expected_mask);
  a_unused_lane_is_zero :
  assert property (@(posedge clk_i) !check || expected_active[l] || lane_deltas[l] == 0);
end
sf_lane_checker #(.ELEMENT_COUNT(ELEMENT_COUNT), .BITS(BITS + 1), .LANES(LANES)) u_lane_checker (
    .mask_i(expected_mask), .values_i(deltas), .dispatched_i(dispatched_q),
    .active_i(expected_active), .index_i(indices),
    .value_i(lane_deltas), .last_i(m_tlast_o), .correct_o(correct)
);

a_only_skip_values_skipped :
assert property (@(posedge clk_i) !check || (nonzero & ~expected_mask) == 0);
a_compaction_in_order :
assert property (@(posedge clk_i) !check || (correct && m_tuser_o == user));

// Properties of sf_im2col with any folding, for a bounded run: the lanes of a group column hold
// each element that differs from its skip value exactly once, and nothing else.
logic [3:0] tracked_column;  // undriven, so the solver selects the group column
logic [3:0] tracked_column_q, input_column_q, output_column_q;
logic [get_index_bits(BEATS)-1:0] input_beat_q;
logic [GROUP_BEATS-1:0][BEAT_ELEMENTS-1:0][BITS:0] stored_deltas_q;
logic [ELEMENT_COUNT-1:0][BITS:0] expected_deltas;
logic [ELEMENT_COUNT-1:0] nonzero, seen_q, seen;
logic [BANK_BITS+1:0] user_q;
logic check, are_lanes_correct;

assign check = rst_ni && m_tvalid_o && output_column_q == tracked_column_q;
assign expected_deltas = stored_deltas_q;

always_ff @(posedge clk_i) begin
  if (column_valid && column_ready) begin
    input_beat_q <= input_beat_q == BEATS - 1 ? '0 : input_beat_q + 1'b1;
    input_column_q <= input_column_q + (input_beat_q % GROUP_BEATS == GROUP_BEATS - 1);
    if (input_column_q == tracked_column_q) begin
      user_q <= column_user;
      for (int i = 0; i < BEAT_ELEMENTS; i++) begin
        stored_deltas_q[input_beat_q%GROUP_BEATS][i] <= `TO_INT(column[i], SIGNED) - `TO_INT(
            SKIP_VALUES[column_user[2+:BANK_BITS]][input_beat_q*BEAT_CHANNELS+i%BEAT_CHANNELS],
            SIGNED);
      end
    end
  end
  if (m_tvalid_o && m_tready_i) begin
    output_column_q <= output_column_q + m_tlast_o;
    if (check) seen_q <= seen;
  end
  if (!rst_ni) begin
    {input_beat_q, input_column_q, output_column_q, seen_q} <= '0;
    tracked_column_q <= tracked_column;
  end
end

always_comb begin
  {seen, are_lanes_correct} = {seen_q, 1'b1};
  for (int i = 0; i < ELEMENT_COUNT; i++) nonzero[i] = expected_deltas[i] != 0;
  for (int lane = 0; lane < LANES; lane++) begin
    automatic logic [INDEX_BITS-1:0] lane_index = m_tdata_o[lane][BITS+1+:INDEX_BITS];
    automatic logic [BITS:0] delta = m_tdata_o[lane][BITS:0];

    are_lanes_correct &= lane_index < ELEMENT_COUNT;
    if (delta != 0) begin
      are_lanes_correct &= !seen[lane_index] && delta == expected_deltas[lane_index];
      seen[lane_index] = 1'b1;
    end
  end
end

a_lanes_hold_elements :
assert property (@(posedge clk_i) !check || (are_lanes_correct && m_tuser_o == user_q));
a_only_skip_values_skipped :
assert property (@(posedge clk_i) !(check && m_tlast_o) || seen == nonzero);

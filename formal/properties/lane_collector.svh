// Properties of sf_lane_collector. parts_q holds the non-empty input beats that are not yet output.
logic [PARTS-1:0][PART_BITS-1:0] parts_q, expected_data;
logic [$clog2(PARTS + 1)-1:0] part_count_q, part_index;
logic [USER_BITS-1:0] column_user_q;
logic column_ended_q, in_column_q, has_part;

assign has_part = valid_i && !empty_i;
assign part_index = valid_o ? '0 : part_count_q;
for (genvar part = 0; part < PARTS; part++) begin : gen_expected
  assign expected_data[part] = part < part_count_q ? parts_q[part] : '0;
end

always_ff @(posedge clk_i) begin
  if (has_part) parts_q[part_index] <= data_i;
  part_count_q <= part_index + has_part;
  if (valid_i && !in_column_q) column_user_q <= user_i;
  if (valid_i) in_column_q <= !last_i;
  column_ended_q <= valid_i && last_i;
  if (!rst_ni) {part_count_q, in_column_q, column_ended_q} <= '0;
end

assume property (@(posedge clk_i) !(valid_i && in_column_q) || user_i == column_user_q);
a_data_in_order :
assert property (@(posedge clk_i) disable iff (!rst_ni)
  !valid_o || {data_o, user_o, last_o} == {expected_data, column_user_q, column_ended_q});
// Only the last beat of a column may have unused parts, and no part is dropped.
a_fewest_beats :
assert property (@(posedge clk_i) disable iff (!rst_ni)
  valid_o == (column_ended_q || (has_part && part_count_q == PARTS)));

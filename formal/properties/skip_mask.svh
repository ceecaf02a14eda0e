// Properties of sf_skip_mask. It has no reset, so a window is checked only after all its columns
// have been transferred.
logic [KERNEL_H-1:0][CHANNELS-1:0][BITS-1:0] pixels;
logic [KERNEL_H-1:0][CHANNELS-1:0] expected_nonzero;
logic [get_index_bits(BEATS)-1:0] beat_q = '0;
// Saturating counts: the columns transferred, and for each beat the latest consecutive columns with
// only skip values.
logic [$clog2(KERNEL_W + 1)-1:0] column_count_q = '0;
logic [BEATS-1:0][$clog2(KERNEL_W + 1)-1:0] zero_run_q = '0;
logic window_filled, is_run_short, expected_bit;

assign pixels = values_i;
for (genvar row = 0; row < KERNEL_H; row++) begin : gen_row
  for (genvar c = 0; c < CHANNELS; c++) begin : gen_channel
    assign expected_nonzero[row][c] = pixels[row][c] != skip_values_i[c];
  end
end

always @(posedge clk_i) begin
  if (handshake_i) begin
    beat_q <= beat_q == BEATS - 1 ? '0 : beat_q + 1'b1;
    if (beat_q == BEATS - 1) column_count_q <= column_count_q + !window_filled;
    zero_run_q[beat_q] <= expected_nonzero != 0 ? '0 : zero_run_q[beat_q] + is_run_short;
  end
end
assign window_filled = column_count_q == KERNEL_W - 1;
assign is_run_short = zero_run_q[beat_q] < KERNEL_W - 1;
assign expected_bit = expected_nonzero != 0 || (window_last_i && is_run_short);

a_only_skip_values_skipped : assert property (@(posedge clk_i) (expected_nonzero & ~mask_o) == 0);
a_mask_matches_mode :
assert property (@(posedge clk_i) SKIP == SKIP_VALUE ? mask_o == expected_nonzero :
  SKIP == SKIP_OFF ? &mask_o : !window_filled || mask_o == {ELEMENT_COUNT{expected_bit}});

// Properties of sf_fifo.
localparam int STAGES = 1 + int'(sf_pkg::is_block_ram(DEPTH));  // registers after the RAM

logic check, ready_next_q;
logic [WIDTH-1:0] beat;

sf_beat_tracker #(
    .WIDTH(WIDTH), .CAPACITY(DEPTH + STAGES + 1), .TIMEOUT_CYCLES(STAGES + 1)
) u_tracker (
    `TRACKER_PORTS
);

a_data_in_order : assert property (@(posedge clk_i) !check || m_tdata_o == beat);
always_ff @(posedge clk_i) ready_next_q <= s_ready_next_o;
a_ready_next_predicts_tready :
assert property (@(posedge clk_i) !started_q || s_tready_o == ready_next_q);
a_reserve_available :
assert property (@(posedge clk_i) disable iff (!rst_ni) !room_o || usage_q + RESERVE <= DEPTH);

// Invariants for induction.
logic [DEPTH+STAGES-1:0] tracked;

sf_slot_invariants #(.SLOTS(DEPTH + STAGES), .TIMEOUT_CYCLES(STAGES + 1)) u_invariants (
    .clk_i, .rst_ni, .valid_i({~({DEPTH{1'b1}} << usage_q), STAGES'({read_valid_q, m_tvalid_o})}),
    .tracked_o(tracked)
);

i_read : assert property (@(posedge clk_i) !tracked[STAGES-1] || read_data == beat);
i_usage :
assert property (@(posedge clk_i) disable iff (!rst_ni)
  usage_q <= DEPTH && read_address < DEPTH && write_address == (read_address + usage_q) % DEPTH);
for (genvar i = 0; i < DEPTH; i++) begin : gen_word
  i_word :
  assert property (@(posedge clk_i)
    !tracked[STAGES+(i<read_address?i+DEPTH : i)-read_address] || u_ram.gen_memory.words[i] == beat);
end

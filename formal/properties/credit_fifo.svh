// Properties of sf_credit_fifo. clk_i is the faster of its clocks. write_edge and read_edge are
// high in the cycles that end with a rising edge of that side's clock; see test_credit_fifo.py.
logic [$clog2(DEPTH + 2)-1:0] unwritten_count_q;  // reservations without their write
logic [2:0] empty_cycles_q;
logic check, is_reset_incomplete_q = 1'b0, stalled_q, is_empty;
logic [WIDTH-1:0] beat;

always_ff @(posedge clk_i) begin
  if (write_edge) unwritten_count_q <= unwritten_count_q + reserve_i - write_i;
  empty_cycles_q <= is_empty ? empty_cycles_q + (empty_cycles_q != '1) : '0;
  stalled_q <= m_tvalid_o && !(m_tready_i && read_edge);
  is_reset_incomplete_q <= !rst_ni && !(write_edge && read_edge);
  if (!rst_ni) {unwritten_count_q, empty_cycles_q, stalled_q} <= '0;
end

// A reset ends at an edge of the slower clock, and the writer obeys the handshake.
assume property (@(posedge clk_i) !is_reset_incomplete_q || !rst_ni);
assume property (@(posedge clk_i) !reserve_i || has_credit_o);
assume property (@(posedge clk_i) !write_i || reserve_i || unwritten_count_q != 0);

if (1) begin : gen_credit_rules
  sf_beat_tracker #(
      .WIDTH(WIDTH), .CAPACITY(DEPTH + 1), .TIMEOUT_CYCLES(5)
  ) u_tracker (
      .clk_i, .rst_ni, .beat_i(write_data_i), .valid_i(write_i && write_edge), .ready_i(1'b1),
      .output_valid_i(m_tvalid_o), .retire_i(m_tvalid_o && m_tready_i && read_edge),
      .check_o(check), .beat_o(beat)
  );
  assign is_empty = u_tracker.occupancy_q == 0 && unwritten_count_q == 0;

  a_data_in_order : assert property (@(posedge clk_i) !check || m_tdata_o == beat);
  a_tvalid_held : assert property (@(posedge clk_i) disable iff (!rst_ni) !stalled_q || m_tvalid_o);
  a_no_overflow :
  assert property (@(posedge clk_i) disable iff (!rst_ni)
    (ADDR_BITS + 1)'(write_q - read_q) + unwritten_count_q <= DEPTH);
  a_credit_returns :
  assert property (@(posedge clk_i) disable iff (!rst_ni) empty_cycles_q < 4 || has_credit_o);

  // Invariants for induction.
  wire [ADDR_BITS:0] stored_count = write_q - read_q, visible_count = write_copy_q - read_q;
  wire [ADDR_BITS:0] unreported_count = read_q - read_copy_q;
  wire [ADDR_BITS-1:0] tracked_address = read_q + u_tracker.position_q - m_tvalid_o;

  i_pointers :
  assert property (@(posedge clk_i) disable iff (!rst_ni) visible_count <= stored_count
    && reserved_count == int'(unwritten_count_q) + stored_count + unreported_count
    && int'(reserved_count) + has_credit_o <= DEPTH);
  i_occupancy :
  assert property (@(posedge clk_i) disable iff (!rst_ni)
    !u_tracker.stalled_q && u_tracker.occupancy_q == int'(stored_count) + m_tvalid_o);
  i_tracked_beat :
  assert property (@(posedge clk_i) disable iff (!rst_ni) !u_tracker.tracking_q
    || (u_tracker.position_q < u_tracker.occupancy_q
    && (check ? m_tdata_o : words[tracked_address]) == beat));
end

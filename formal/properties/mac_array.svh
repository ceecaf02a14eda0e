// Property of sf_mac_array: a result is never written to a full result FIFO.
wire [$clog2(RESULT_DEPTH):0] result_count = u_result_fifo.write_q - u_result_fifo.read_q;

a_no_overflow :
assert property (@(posedge clk_i) disable iff (!rst_ni)
  !u_result_fifo.write_i || result_count < RESULT_DEPTH);

// Invariant for induction: each reserved entry is in the pipeline, in the FIFO, or just read.
wire [$clog2(RESULT_DEPTH):0] visible_count = u_result_fifo.write_copy_q - u_result_fifo.read_q;
wire [$clog2(RESULT_DEPTH):0] unreported_count = u_result_fifo.read_q - u_result_fifo.read_copy_q;

i_reservations :
assert property (@(posedge clk_i) disable iff (!rst_ni) visible_count <= result_count
  && u_result_fifo.reserved_count == $countones(result_valid_q) + result_count + unreported_count
  && int'(u_result_fifo.reserved_count) + has_credit <= RESULT_DEPTH);

// Properties of sf_burst_splitter: whatever range it is given, no burst leaves the buffer or a block.
buffer_t buffer_q;
byte_address_t burst_offset, block_offset, buffer_bytes;

always_ff @(posedge clk_i) if (s_tready_o) buffer_q <= s_buffer_i;

// sf_engine_control clears these bits.
assume property (@(posedge clk_i) s_buffer_i.address[11:0] == 0 && s_buffer_i.word_count[3:0] == 0);

assign buffer_bytes = byte_address_t'(buffer_q.word_count) << BLOCK_SHIFT - 4;
assign burst_offset = m_tdata_o.address - buffer_q.address;
assign block_offset = block_address_q - buffer_q.address;

if (1) begin : gen_bounds
  // The last beat of the last port is the highest address.
  a_inside_buffer :
  assert property (@(posedge clk_i) disable iff (!rst_ni) !m_tvalid_o
    || 64'(burst_offset) + 256 * (PORTS - 1) + 16 * m_tdata_o.last_beat < 64'(buffer_bytes));
  a_inside_block :
  assert property (@(posedge clk_i) disable iff (!rst_ni) !m_tvalid_o
    || int'(m_tdata_o.address[BLOCK_SHIFT-1:4]) + int'(m_tdata_o.last_beat) < 16);

  i_remaining_blocks :
  assert property (@(posedge clk_i) disable iff (!rst_ni) !m_tvalid_o || (
    buffer_q.address[11:0] == 0 && buffer_q.word_count[3:0] == 0 && block_offset[BLOCK_SHIFT-1:0] == 0
    && 64'(block_offset >> BLOCK_SHIFT) + 64'(remaining_blocks_q) < 64'(buffer_q.word_count >> 4)
    && (remaining_blocks_q != 0 || first_offset_q <= last_offset_q)));
end

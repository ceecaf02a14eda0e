// Splits a range of a buffer's words into bursts, one for each block that the range touches.
//
// A range that ends outside its buffer produces no burst. It raises error_o until the next reset.
//
// Handshake: the sf_pkg rules. A range is accepted one cycle after the previous one's last burst.
// Latency: 1 cycle to the first burst, and then one burst per cycle.
module sf_burst_splitter
  import sf_engine_pkg::*;
#(
    parameter int PORTS = 2  // a power of two
) (
    input logic clk_i,
    input logic rst_ni,

    input  buffer_t       s_buffer_i,
    input  word_address_t s_address_i,  // of the first word, within the buffer
    input  word_address_t s_last_word_i,  // the number of words, minus 1
    input  logic          s_tvalid_i,
    output logic          s_tready_o,

    output burst_t m_tdata_o,
    output logic   m_tvalid_o,
    input  logic   m_tready_i,

    output logic error_o
);
  localparam int BLOCK_SHIFT = 8 + $clog2(PORTS);

  byte_address_t block_address_q;
  logic [WORD_ADDRESS_BITS:0] end_address;
  logic [WORD_ADDRESS_BITS-5:0] remaining_blocks_q;
  logic [3:0] first_offset_q, last_offset_q;  // word indices within a block
  logic is_inside;

  assign end_address = {1'b0, s_address_i} + {1'b0, s_last_word_i};
  assign is_inside = end_address < {1'b0, s_buffer_i.word_count};
  assign s_tready_o = !m_tvalid_o && !error_o;
  assign m_tdata_o.address = block_address_q | byte_address_t'({first_offset_q, 4'b0});
  assign m_tdata_o.last_beat = (remaining_blocks_q == 0 ? last_offset_q : '1) - first_offset_q;

  always_ff @(posedge clk_i) begin
    if (s_tready_o) begin
      block_address_q <= s_buffer_i.address + (byte_address_t'(s_address_i) >> 4 << BLOCK_SHIFT);
      remaining_blocks_q <= end_address[WORD_ADDRESS_BITS-1:4] - s_address_i[WORD_ADDRESS_BITS-1:4];
      {first_offset_q, last_offset_q} <= {s_address_i[3:0], end_address[3:0]};
      {m_tvalid_o, error_o} <= {s_tvalid_i && is_inside, s_tvalid_i && !is_inside};
    end else if (m_tvalid_o && m_tready_i) begin
      block_address_q <= block_address_q + (byte_address_t'(1) << BLOCK_SHIFT);
      remaining_blocks_q <= remaining_blocks_q - 1'b1;
      first_offset_q <= '0;
      m_tvalid_o <= remaining_blocks_q != 0;
    end
    if (!rst_ni) {m_tvalid_o, error_o} <= '0;
  end
endmodule

// Stream FIFO. Its capacity is DEPTH beats, plus one in the read register. In block RAM
// (sf_pkg::is_block_ram), the RAM's output register holds one more.
//
// room_o is an inverted almost-full flag, for a source pipeline that cannot stall.
//
// Handshake: the sf_pkg rules, one beat per cycle. No combinational path connects the two sides.
// Latency: 2 cycles when empty, or 3 in block RAM.
module sf_fifo #(
    parameter int WIDTH = 8,
    parameter int DEPTH = 32,  // at least 4
    parameter int RESERVE = 1,  // free entries that room_o guarantees; less than DEPTH
    parameter int RAM_STYLE = sf_pkg::RAM_DEFAULT
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [WIDTH-1:0] s_tdata_i,
    input  logic             s_tvalid_i,
    output logic             s_tready_o,
    output logic             s_ready_next_o,  // s_tready_o of the next cycle
    output logic             room_o,  // at least RESERVE more beats fit

    output logic [WIDTH-1:0] m_tdata_o,
    output logic             m_tvalid_o,
    input  logic             m_tready_i
);
  localparam int ADDR_BITS = $clog2(DEPTH), USAGE_BITS = $clog2(DEPTH + 1);
  // The usage never exceeds this, so it is equal if it has all of these set bits.
  localparam logic [USAGE_BITS-1:0] FULL = USAGE_BITS'(DEPTH);

  if (DEPTH < 4) begin : gen_bad_depth
    $error("%m: DEPTH must be 4 or more");
  end
  if (RESERVE >= DEPTH) begin : gen_bad_reserve
    $error("%m: RESERVE must be below DEPTH");
  end

  logic [WIDTH-1:0] read_data;
  logic [ADDR_BITS-1:0] write_address, read_address;
  logic [USAGE_BITS-1:0] usage_q, usage_d;  // beats in the RAM
  logic push, pop, read_valid_q, read_ready;

  assign s_tready_o = (usage_q & FULL) != FULL;
  assign s_ready_next_o = (usage_d & FULL) != FULL;
  assign push = s_tvalid_i && s_tready_o;
  assign pop = usage_q != 0 && (!read_valid_q || read_ready);
  assign usage_d = !rst_ni ? '0 : usage_q + {{(USAGE_BITS - 1) {pop && !push}}, push != pop};

  sf_counter #(
      .COUNT(DEPTH)
  ) u_write_counter (
      .clk_i, .rst_ni, .increment_i(push), .index_o(write_address), .last_o()
  );
  sf_counter #(
      .COUNT(DEPTH)
  ) u_read_counter (
      .clk_i, .rst_ni, .increment_i(pop), .index_o(read_address), .last_o()
  );

  // A word is never read in the cycle in which it is written.
  sf_ram #(
      .WIDTH(WIDTH), .DEPTH(DEPTH), .STYLE(RAM_STYLE)
  ) u_ram (
      .clk_i, .write_enable_i(push), .write_address_i(write_address), .write_data_i(s_tdata_i),
      .read_enable_i(pop), .read_address_i(read_address), .read_data_o(read_data)
  );

  always_ff @(posedge clk_i) begin
    usage_q <= usage_d;
    if (pop || read_ready) read_valid_q <= pop;
    // The comparison is strict, because one more beat may be written in this cycle.
    room_o <= usage_q < USAGE_BITS'(DEPTH - RESERVE);
    if (!rst_ni) read_valid_q <= 1'b0;
  end

  if (sf_pkg::is_block_ram(DEPTH)) begin : gen_output_register
    assign read_ready = !m_tvalid_o || m_tready_i;
    always_ff @(posedge clk_i) begin
      if (read_ready) {m_tvalid_o, m_tdata_o} <= {read_valid_q, read_data};
      if (!rst_ni) m_tvalid_o <= 1'b0;
    end
  end else begin : gen_direct
    assign {m_tvalid_o, m_tdata_o, read_ready} = {read_valid_q, read_data, m_tready_i};
  end
endmodule

// FIFO in LUT RAM whose writer reserves each entry before it writes it. So a pipeline of any
// latency can feed it without ever stalling.
//
// The two sides may have the same clock, or synchronous clocks with aligned rising edges. Only the
// pointers cross between them, from register to register, so no Gray code is needed.
//
// Handshake: assert reserve_i only while has_credit_o is high, and write_i once for each
//   reservation, in the same cycle or later. The output follows the sf_pkg rules.
// Latency: 1 write cycle and 2 read cycles from write_i.
module sf_credit_fifo #(
    parameter int WIDTH = 8,
    parameter int DEPTH = 32  // a power of two, at least 4
) (
    input logic write_clk_i,
    input logic read_clk_i,
    input logic rst_ni,

    output logic             has_credit_o,
    input  logic             reserve_i,
    input  logic             write_i,
    input  logic [WIDTH-1:0] write_data_i,

    output logic [WIDTH-1:0] m_tdata_o,
    output logic             m_tvalid_o,
    input  logic             m_tready_i
);
  localparam int ADDR_BITS = $clog2(DEPTH);

  if (DEPTH < 4 || DEPTH != 2 ** ADDR_BITS) begin : gen_bad_depth
    $error("%m: DEPTH must be a power of two, 4 or more");
  end

  // Each pointer has one more bit than an address. A *_copy_q is in the other side's clock.
  logic [ADDR_BITS:0] reserve_q, write_q, write_copy_q, read_q, read_copy_q, reserved_count;
  (* ram_style = "distributed", no_rw_check *) logic [WIDTH-1:0] words[DEPTH];
  logic pop;

  assign reserved_count = reserve_q - read_copy_q;
  assign pop = read_q != write_copy_q && (!m_tvalid_o || m_tready_i);

  always_ff @(posedge write_clk_i) begin
    if (write_i) words[write_q[ADDR_BITS-1:0]] <= write_data_i;
    if (write_i) write_q <= write_q + 1'b1;
    if (reserve_i) reserve_q <= reserve_q + 1'b1;
    read_copy_q <= read_q;
    // The count lacks a reservation in this cycle, so two entries must be free.
    has_credit_o <= !reserved_count[ADDR_BITS] && reserved_count[ADDR_BITS-1:0] != '1;
    if (!rst_ni) {reserve_q, write_q, read_copy_q} <= '0;
  end

  always_ff @(posedge read_clk_i) begin
    if (pop) m_tdata_o <= words[read_q[ADDR_BITS-1:0]];
    if (pop) read_q <= read_q + 1'b1;
    if (pop || m_tready_i) m_tvalid_o <= pop;
    write_copy_q <= write_q;
    if (!rst_ni) {read_q, write_copy_q, m_tvalid_o} <= '0;
  end
endmodule

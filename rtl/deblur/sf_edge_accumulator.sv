// Sums PASSES frames of tagged pixels in a frame memory, and outputs the sum so far for each.
//
// Handshake: none. tag_i must be invalid while room_o is low. It is low between two frames, so that
//   a write precedes the next read of its address at any frame size.
// Latency: 3 cycles.
module sf_edge_accumulator
  import sf_edge_pkg::*;
#(
    parameter int PASSES = 5,
    parameter int MAX_PIXELS = 256,
    localparam int LOGIT_BITS = TERM_BITS + $clog2(PASSES),
    localparam int PASS_BITS = sf_pkg::get_index_bits(PASSES)
) (
    input logic clk_i,
    input logic rst_ni,

    input  tag_t                        tag_i,
    input  logic signed [TERM_BITS-1:0] term_i,
    output logic                        room_o,

    output tag_t                         tag_o,
    output logic signed [LOGIT_BITS-1:0] logit_o,
    output logic [PASS_BITS-1:0]         pass_o  // the index of the last frame in logit_o
);
  // The last pass's sum is never read.
  localparam int STORED_BITS = TERM_BITS + (PASSES > 1 ? $clog2(PASSES - 1) : 0);
  localparam int ADDR_BITS = sf_pkg::get_index_bits(MAX_PIXELS);

  tag_t [3:1] tags;
  logic [ADDR_BITS-1:0] read_address_q, write_address_q;
  logic signed [STORED_BITS-1:0] stored, stored_q;
  logic signed [TERM_BITS-1:0] term;

  assign tag_o  = tags[3];
  assign room_o = !(&tags[1] || &tags[2] || &tags[3]);

  sf_edge_tag_delay #(.CYCLES(3)) u_tags (.clk_i, .rst_ni, .tag_i, .tags_o(tags));
  sf_delay #(.WIDTH(TERM_BITS), .CYCLES(2)) u_term_delay (.clk_i, .data_i(term_i), .data_o(term));
  sf_counter #(
      .COUNT(PASSES)
  ) u_pass_counter (
      .clk_i, .rst_ni, .increment_i(&tag_o), .index_o(pass_o), .last_o()
  );
  sf_ram #(
      .WIDTH(STORED_BITS), .DEPTH(MAX_PIXELS)
  ) u_frame_memory (
      .clk_i, .write_enable_i(tag_o.valid), .write_address_i(write_address_q),
      .write_data_i(STORED_BITS'(logit_o)), .read_enable_i(1'b1), .read_address_i(read_address_q),
      .read_data_o(stored)
  );

  always_ff @(posedge clk_i) begin
    if (tag_i.valid) read_address_q <= &tag_i ? '0 : read_address_q + 1'b1;
    if (tag_o.valid) write_address_q <= &tag_o ? '0 : write_address_q + 1'b1;
    stored_q <= stored;
    logit_o  <= LOGIT_BITS'(term) + (pass_o == 0 ? '0 : LOGIT_BITS'(stored_q));
    if (!rst_ni) {read_address_q, write_address_q} <= '0;
  end
endmodule

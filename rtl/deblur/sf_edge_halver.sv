// Sums each 2x2 block of signed tagged pixels. An odd last row or column is repeated.
//
// Handshake: none. At least one idle cycle must follow each row.
// Latency: 2 cycles from a block's last pixel.
module sf_edge_halver
  import sf_edge_pkg::*;
#(
    parameter int BITS = 9,
    parameter int MAX_WIDTH = 16  // of the input
) (
    input logic clk_i,
    input logic rst_ni,

    input tag_t                   tag_i,
    input logic signed [BITS-1:0] pixel_i,

    output tag_t                   tag_o,
    output logic signed [BITS+1:0] sum_o
);
  localparam int DEPTH = sf_pkg::ceil_div(MAX_WIDTH, 2);

  logic [sf_pkg::get_index_bits(DEPTH)-1:0] address_q, pair_address_q;
  logic signed [BITS-1:0] left_q;
  logic signed [BITS:0] pair_q, pair_above;
  logic odd_column_q, odd_row_q, pair_in_odd_row_q, ends_pair;
  tag_t pair_tag_q;

  assign ends_pair = tag_i.valid && (odd_column_q || tag_i.last_column);

  sf_ram #(
      .WIDTH(BITS + 1), .DEPTH(DEPTH), .STYLE(sf_pkg::RAM_DISTRIBUTED)
  ) u_row_buffer (
      .clk_i, .write_enable_i(pair_tag_q.valid), .write_address_i(pair_address_q),
      .write_data_i(pair_q), .read_enable_i(1'b1), .read_address_i(address_q),
      .read_data_o(pair_above)
  );

  always_ff @(posedge clk_i) begin
    if (tag_i.valid) {left_q, odd_column_q} <= {pixel_i, !ends_pair};
    if (ends_pair) address_q <= tag_i.last_column ? '0 : address_q + 1'b1;
    if (ends_pair && tag_i.last_column) odd_row_q <= !odd_row_q && !tag_i.last_row;

    pair_q <= (BITS + 1)'(pixel_i) + (BITS + 1)'(odd_column_q ? left_q : pixel_i);
    {pair_address_q, pair_in_odd_row_q} <= {address_q, odd_row_q};
    pair_tag_q <= {ends_pair, tag_i.last_row, tag_i.last_column};

    sum_o <= (BITS + 2)'(pair_q) + (BITS + 2)'(pair_in_odd_row_q ? pair_above : pair_q);
    tag_o <= pair_tag_q;
    if (!pair_in_odd_row_q && !pair_tag_q.last_row) tag_o.valid <= 1'b0;

    if (!rst_ni) {odd_column_q, odd_row_q, address_q, pair_tag_q.valid, tag_o.valid} <= '0;
  end
endmodule

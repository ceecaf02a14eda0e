// Converts grey or RGB tagged pixels to the level-1 image: the mean luma of each 2x2 block, scaled
// from 0..255 to -128..128 and rounded.
//
// Handshake: none. At least one idle cycle must follow each row.
// Latency: 6 cycles from a block's last pixel.
module sf_edge_luma
  import sf_edge_pkg::*;
#(
    parameter int CHANNELS  = 3,  // 1, or 3 with red in the lowest byte
    parameter int MAX_WIDTH = 16
) (
    input logic clk_i,
    input logic rst_ni,

    input tag_t                     tag_i,
    input logic [CHANNELS-1:0][7:0] pixel_i,

    output tag_t                         tag_o,
    output logic signed [IMAGE_BITS-1:0] image_o
);
  // BT.601, with Pillow's 16 fraction bits.
  localparam logic [2:0][23:0] WEIGHTS = {24'd7471, 24'd38470, 24'd19595};

  if (CHANNELS != 1 && CHANNELS != 3) begin : gen_bad_channels
    $error("%m: CHANNELS must be 1 or 3");
  end

  tag_t [2:1] luma_tags, sum_tags;
  tag_t sum_tag;
  logic [7:0] luma;
  logic [10:0] sum, sum_q;
  logic [2:0] quotient_q;

  if (CHANNELS == 3) begin : gen_colour
    logic [2:0][23:0] products_q;

    always_ff @(posedge clk_i) begin
      for (int channel = 0; channel < 3; channel++) begin
        products_q[channel] <= 24'(pixel_i[channel]) * WEIGHTS[channel];
      end
      luma <= 8'((products_q[0] + products_q[1] + products_q[2] + 24'h8000) >> 16);
    end
  end else begin : gen_grey
    sf_delay #(.WIDTH(8), .CYCLES(2)) u_delay (.clk_i, .data_i(pixel_i), .data_o(luma));
  end

  sf_edge_tag_delay #(.CYCLES(2)) u_luma_tags (.clk_i, .rst_ni, .tag_i, .tags_o(luma_tags));
  sf_edge_halver #(
      .BITS(9), .MAX_WIDTH(MAX_WIDTH)
  ) u_halver (
      .clk_i, .rst_ni, .tag_i(luma_tags[2]), .pixel_i({1'b0, luma}), .tag_o(sum_tag), .sum_o(sum)
  );
  sf_edge_tag_delay #(.CYCLES(2)) u_sum_tags (.clk_i, .rst_ni, .tag_i(sum_tag), .tags_o(sum_tags));

  // Up to 1,020, round(sum * 64 / 255) equals (sum + ((sum + 1) >> 8) + 2) >> 2.
  assign tag_o = sum_tags[2];
  always_ff @(posedge clk_i) begin
    sum_q <= sum;
    quotient_q <= 3'((sum + 11'd1) >> 8);
    image_o <= IMAGE_BITS'((sum_q + 11'(quotient_q) + 11'd2 - 11'd512) >> 2);
  end
endmodule

// Computes a pass's int8 input from level-1 tagged pixels: the mean of each block of 2**SHIFT rows
// and columns, rounded half up, then divided by DIVISOR with ties to even, and saturated.
//
// Handshake: none. At least one idle cycle must follow each row.
// Latency: 2 * SHIFT + 4 cycles from a block's last pixel.
module sf_edge_reducer
  import sf_edge_pkg::*;
#(
    parameter int BITS = 13,
    parameter int SHIFT = 1,
    parameter int DIVISOR = 6,  // 1 for the image, or 6 for logits
    parameter int MAX_WIDTH = 16  // of the input
) (
    input logic clk_i,
    input logic rst_ni,

    input tag_t                   tag_i,
    input logic signed [BITS-1:0] pixel_i,

    output logic       valid_o,
    output logic [7:0] pixel_o
);
  localparam int SUM_BITS = BITS + 2 * SHIFT;
  localparam int LOW = -128 * DIVISOR, HIGH = 127 * DIVISOR;

  if (DIVISOR != 1 && DIVISOR != 6) begin : gen_bad_divisor
    $error("%m: DIVISOR must be 1 or 6");
  end

  for (genvar step = 0; step <= SHIFT; step++) begin : gen_level
    tag_t tag;
    logic signed [BITS+2*step-1:0] sum;

    if (step == 0) begin : gen_input
      assign {tag, sum} = {tag_i, pixel_i};
    end else begin : gen_halver
      sf_edge_halver #(
          .BITS(BITS + 2 * step - 2), .MAX_WIDTH(sf_pkg::ceil_div(MAX_WIDTH, 2 ** (step - 1)))
      ) u_halver (
          .clk_i, .rst_ni, .tag_i(gen_level[step-1].tag), .pixel_i(gen_level[step-1].sum),
          .tag_o(tag), .sum_o(sum)
      );
    end
  end

  tag_t [4:1] tags;
  logic signed [BITS-1:0] mean_q;
  logic [10:0] clamped_q, dividend_q;  // minus LOW, so that they are unsigned

  sf_edge_tag_delay #(
      .CYCLES(4)
  ) u_tags (
      .clk_i, .rst_ni, .tag_i(gen_level[SHIFT].tag), .tags_o(tags)
  );

  assign valid_o = tags[4].valid;
  always_ff @(posedge clk_i) begin
    mean_q <= BITS'((gen_level[SHIFT].sum + SUM_BITS'(4 ** SHIFT / 2)) >>> 2 * SHIFT);
    clamped_q <= 11'((int'(mean_q) < LOW ? LOW : int'(mean_q) > HIGH ? HIGH : int'(mean_q)) - LOW);
    // A tie rounds down if it is 3 modulo 12, and then its bit 1 is set. Up to 1,533, a product
    // with 683 / 4096 has the integer part of a division by 6.
    dividend_q <= DIVISOR == 1 ? clamped_q : (clamped_q & ~11'(clamped_q[1])) + 11'd3;
    pixel_o <= 8'h80 ^ (DIVISOR == 1 ? 8'(dividend_q) : 8'((20'(dividend_q) * 20'd683) >> 12));
  end
endmodule

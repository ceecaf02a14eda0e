// Multiplies by the twiddle factors between two pairs of stages of sf_fft. The lanes share a table.
//
// Handshake: none. position_i increments in every cycle.
// Latency: sf_deblur_pkg::MULTIPLIER_LATENCY cycles.
module sf_fft_rotator
  import sf_deblur_pkg::*;
#(
    parameter int POSITION_BITS = 4,
    parameter int LANES = 1,
    parameter int BITS = 20,
    parameter int BIT = 2,  // the lower position bit of the pair of stages above it; at least 1
    parameter bit INVERSE = 1'b0  // use the conjugate factors
) (
    input logic clk_i,

    input logic [POSITION_BITS-1:0] position_i,
    input logic signed [BITS-1:0]   values_i[2*LANES],

    output logic [POSITION_BITS-1:0] position_o,
    output logic signed [BITS-1:0]   values_o[2*LANES]
);
  localparam int QUARTER = 2 ** BIT, PERIOD = 4 * QUARTER;

  logic [2*TWIDDLE_BITS-1:0] next_twiddles[PERIOD];
  logic signed [TWIDDLE_BITS-1:0] twiddle_q[2];

  for (genvar index = 0; index < PERIOD; index++) begin : gen_twiddle
    localparam int NEXT = (index + 1) % PERIOD;  // the table's output is registered
    // The pair of stages leaves the four frequencies modulo 4 in the order 0, 2, 1, 3.
    localparam int FREQUENCY = NEXT / QUARTER % 2 * 2 + NEXT / QUARTER / 2;
    localparam int EXPONENT = (INVERSE ? 1 : -1) * FREQUENCY * (NEXT % QUARTER);
    localparam int COSINE = get_cosine(EXPONENT, PERIOD);
    localparam int SINE = get_cosine(EXPONENT - QUARTER, PERIOD);

    assign next_twiddles[index] = {TWIDDLE_BITS'(SINE), TWIDDLE_BITS'(COSINE)};
  end

  always_ff @(posedge clk_i) begin
    {twiddle_q[1], twiddle_q[0]} <= next_twiddles[position_i[BIT+1:0]];
    position_o <= position_i - POSITION_BITS'(MULTIPLIER_LATENCY - 1);
  end

  for (genvar lane = 0; lane < LANES; lane++) begin : gen_lane
    sf_complex_multiplier #(
        .VALUE_BITS(BITS), .FACTOR_BITS(TWIDDLE_BITS), .FRACTION(TWIDDLE_FRACTION),
        .PRODUCT_BITS(BITS)
    ) u_multiplier (
        .clk_i, .value_i(values_i[2*lane+:2]), .factor_i(twiddle_q),
        .product_o(values_o[2*lane+:2])
    );
  end
endmodule

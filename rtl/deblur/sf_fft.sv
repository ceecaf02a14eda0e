// Streaming radix-2^2 FFT: each lane takes one complex value in every cycle.
//
// The forward transform is unscaled, and maps natural order to bit-reversed order. The inverse maps
// bit-reversed order to natural order, and each of its stages halves its results.
//
// No input can overflow it. The parts of an input have BITS bits, so its modulus is at most
// sqrt(2) * 2**(BITS - 1). A butterfly at most doubles the largest modulus, a twiddle factor keeps
// it, and all the rounding adds far less than the remaining factor of sqrt(2). So one guard bit is
// enough, and one more bit for each forward stage.
//
// Handshake: none. position_i increments in every cycle, from at least one cycle before position 0
//   of the first transform until the last output.
// Latency: sf_deblur_pkg::get_fft_latency(SIZE) cycles.
module sf_fft #(
    parameter int SIZE = 16,  // a power of two, at least 4
    parameter int LANES = 1,
    parameter int BITS = 17,  // of an input
    parameter bit INVERSE = 1'b0,
    localparam int STAGES = $clog2(SIZE),
    localparam int OUT_BITS = BITS + 1 + (INVERSE ? 0 : STAGES)
) (
    input logic clk_i,

    input  logic [STAGES-1:0]          position_i,
    input  logic signed [BITS-1:0]     values_i[2*LANES],
    output logic signed [OUT_BITS-1:0] values_o[2*LANES]
);
  for (genvar stage = 0; stage < STAGES; stage++) begin : gen_stage
    localparam int BIT = INVERSE ? stage : STAGES - 1 - stage;
    localparam int IN_BITS = BITS + 1 + (INVERSE ? 0 : stage);
    // Stages form pairs from the highest bit down. The later stage of a pair multiplies by +-i,
    // and the twiddle factors precede a pair, or a last stage without a partner.
    localparam bit IS_HIGHER = (STAGES - BIT) % 2 == 1;
    localparam int PARTNER_BIT = IS_HIGHER ? BIT - 1 : BIT + 1;
    localparam bit IS_LATER = IS_HIGHER == INVERSE && PARTNER_BIT >= 0;

    logic [STAGES-1:0] in_position, rotated_position, out_position;
    logic signed [IN_BITS-1:0] in_values[2*LANES], rotated_values[2*LANES];
    logic signed [IN_BITS-int'(INVERSE):0] out_values[2*LANES];

    if (stage == 0) begin : gen_first
      assign in_position = position_i;
      always_comb foreach (in_values[index]) in_values[index] = IN_BITS'(values_i[index]);
    end else begin : gen_next
      assign in_position = gen_stage[stage-1].out_position;
      assign in_values   = gen_stage[stage-1].out_values;
    end

    if (stage > 0 && !IS_LATER) begin : gen_rotator
      sf_fft_rotator #(
          .POSITION_BITS(STAGES), .LANES(LANES), .BITS(IN_BITS), .BIT(INVERSE ? BIT : BIT + 1),
          .INVERSE(INVERSE)
      ) u_rotator (
          .clk_i, .position_i(in_position), .values_i(in_values), .position_o(rotated_position),
          .values_o(rotated_values)
      );
    end else begin : gen_direct
      assign rotated_position = in_position;
      assign rotated_values   = in_values;
    end

    sf_fft_butterfly #(
        .POSITION_BITS(STAGES), .LANES(LANES), .BITS(IN_BITS), .BIT(BIT),
        .ROTATION_BIT(IS_LATER ? PARTNER_BIT : -1), .INVERSE(INVERSE)
    ) u_butterfly (
        .clk_i, .position_i(rotated_position), .values_i(rotated_values),
        .position_o(out_position), .values_o(out_values)
    );
  end

  assign values_o = gen_stage[STAGES-1].out_values;
endmodule

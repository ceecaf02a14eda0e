// Computes one lane's frequency response, from the transfer function K and the prior's weight.
//
// The division by |K|^2 + R normalizes that sum, and multiplies by a reciprocal from a table. Its
// relative error is at most 0.1%. A row pass or STORE_BLUR has the constant response 1, and
// SUBTRACT_FROM_IMAGE has -1.
//
// Handshake: none. instruction_i is constant during a pass.
// Latency: 10 cycles.
module sf_filter_unit
  import sf_deblur_pkg::*;
(
    input logic         clk_i,
    input instruction_t instruction_i,

    input  logic signed [BLUR_BITS-1:0]   blur_i[2],  // K
    input  logic [TWIDDLE_FRACTION:0]     highpass_i,  // R for a weight of 1, from 0 to 1
    output logic signed [FILTER_BITS-1:0] response_o[2]
);
  // The denominator has FRACTION fraction bits. |K|^2 is at most 8 and R is below 256, so the sum
  // is below 512. MIN_DENOMINATOR keeps an exact zero of K from dividing by zero.
  localparam int FRACTION = 2 * BLUR_FRACTION, DENOMINATOR_BITS = FRACTION + 9;
  localparam int MIN_DENOMINATOR = 64;
  localparam int WEIGHTED_SHIFT = CONSTANT_FRACTION + TWIDDLE_FRACTION - FRACTION;
  localparam int INDEX_BITS = 9, RECIPROCAL_BITS = 12;
  // A gain is a reciprocal times a step, shortened to fit a DSP's 18-bit signed operand.
  localparam int GAIN_SHIFT = 3, GAIN_BITS = RECIPROCAL_BITS + STEP_BITS - GAIN_SHIFT;
  // A numerator is K or R, with CONSTANT_FRACTION fraction bits.
  localparam int NUMERATOR_BITS = CONSTANT_BITS + 1, PRODUCT_BITS = NUMERATOR_BITS + GAIN_BITS;

  typedef logic [DENOMINATOR_BITS-1:0] denominator_t;
  typedef logic signed [NUMERATOR_BITS-1:0] numerator_t;

  logic [RECIPROCAL_BITS-1:0] reciprocals[2**INDEX_BITS], reciprocal_q;
  logic [CONSTANT_BITS+TWIDDLE_FRACTION-1:0] weighted_q;
  denominator_t squares_q[2], power_q, regulariser_q, denominator_q[2];
  logic [4:0] exponent_q[4], shift_q;
  logic [INDEX_BITS-1:0] index_q;
  logic [GAIN_BITS-1:0] gain_q;
  logic is_border_step_q, is_divided_q;

  // The reciprocal of the middle of each interval from 1 to 2.
  for (genvar index = 0; index < 2 ** INDEX_BITS; index++) begin : gen_reciprocal
    localparam int DOUBLED = 2 ** (RECIPROCAL_BITS + INDEX_BITS + 2)
        / (2 * (2 ** INDEX_BITS + index) + 1);
    assign reciprocals[index] = RECIPROCAL_BITS'((DOUBLED + 1) / 2);
  end

  always_ff @(posedge clk_i) begin
    is_border_step_q <= instruction_i.operation == STEP_BORDER;
    is_divided_q <= instruction_i.operation inside {STEP_BORDER, APPLY_INVERSE};
    // Cycles 1 to 3.
    weighted_q <= $bits(weighted_q)'(instruction_i.constant) * $bits(weighted_q)'(highpass_i);
    power_q <= squares_q[0] + squares_q[1] + denominator_t'(MIN_DENOMINATOR);
    regulariser_q <= denominator_t'(weighted_q >> WEIGHTED_SHIFT);
    denominator_q[0] <= power_q + regulariser_q;
    // Cycle 4.
    denominator_q[1] <= denominator_q[0];
    exponent_q[0] <= 5'($clog2(MIN_DENOMINATOR));
    for (int index = $clog2(MIN_DENOMINATOR) + 1; index < DENOMINATOR_BITS; index++) begin
      if (denominator_q[0][index]) exponent_q[0] <= 5'(index);
    end
    // Cycles 5 to 8.
    index_q <= INDEX_BITS'({denominator_q[1], INDEX_BITS'(0)} >> exponent_q[0]);
    reciprocal_q <= reciprocals[index_q];
    gain_q <= !is_divided_q ? GAIN_BITS'(1)
        : GAIN_BITS'((32'(reciprocal_q) * 32'(instruction_i.step)) >> GAIN_SHIFT);
    for (int index = 1; index < 4; index++) exponent_q[index] <= exponent_q[index-1];
    shift_q <= is_divided_q ? exponent_q[3] - 5'(GAIN_SHIFT)
        : 5'(CONSTANT_FRACTION - FILTER_FRACTION);
  end

  for (genvar part = 0; part < 2; part++) begin : gen_part
    logic signed [BLUR_BITS-1:0] blur_q[2];
    numerator_t scaled_blur, numerator_q[5];
    logic signed [PRODUCT_BITS-1:0] product_q, quotient_q;
    longint offset;

    assign scaled_blur = numerator_t'(blur_q[1]) <<< (CONSTANT_FRACTION - BLUR_FRACTION);
    assign offset = longint'(part == 0 && is_border_step_q) << FILTER_FRACTION;

    always_ff @(posedge clk_i) begin
      squares_q[part] <= DENOMINATOR_BITS'(blur_i[part]) * DENOMINATOR_BITS'(blur_i[part]);
      blur_q <= '{blur_i[part], blur_q[0]};
      case (instruction_i.operation)
        APPLY_BLUR: numerator_q[0] <= scaled_blur;
        APPLY_INVERSE: numerator_q[0] <= part == 0 ? scaled_blur : -scaled_blur;
        STEP_BORDER: begin
          numerator_q[0] <=
              part == 0 ? -numerator_t'(regulariser_q >> (FRACTION - CONSTANT_FRACTION)) : '0;
        end
        SUBTRACT_FROM_IMAGE: numerator_q[0] <= part == 0 ? -1 <<< CONSTANT_FRACTION : '0;
        default: numerator_q[0] <= part == 0 ? 1 <<< CONSTANT_FRACTION : '0;
      endcase
      for (int index = 1; index < 5; index++) numerator_q[index] <= numerator_q[index-1];
      // Cycles 8 to 10.
      product_q <= PRODUCT_BITS'(numerator_q[4]) * PRODUCT_BITS'($signed({1'b0, gain_q}));
      quotient_q <= product_q >>> shift_q;
      response_o[part] <= FILTER_BITS'(saturate(64'(quotient_q) + offset, FILTER_BITS));
    end
  end
endmodule

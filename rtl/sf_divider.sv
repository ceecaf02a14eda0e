// Pipelined non-restoring divider: computes dividend_i / step_i, with the rounding of ties that
// sf_requant_unit defines.
//
// Stage 0 subtracts step << BITS, to detect overflow. Each later stage uses half of the previous
// shifted step: it adds it if the remainder is negative, and subtracts it otherwise. The
// remainder's magnitude is then at most that shifted step, so each stage is one bit narrower than
// the previous one, and its adder has only STEP_BITS + 1 bits. A remainder's sign bit is stored
// inverted, so that it is directly the next adder's carry-in.
//
// Handshake: none. It accepts new operands in every cycle in which enable_i is high.
// Latency: BITS + 1 enabled cycles.
module sf_divider #(
    parameter int DIVIDEND_BITS = 24,
    parameter int STEP_BITS = 10,
    parameter int TIE_BITS = 1,
    parameter int BITS = 8  // of the quotient
) (
    input logic clk_i,
    input logic enable_i,

    input logic signed [DIVIDEND_BITS-1:0] dividend_i,
    input logic [STEP_BITS-1:0]            step_i,  // divisor
    input logic [TIE_BITS-1:0]             tie_bias_i,  // minimum remainder for an odd quotient

    output logic            no_underflow_o,  // the dividend is not negative
    output logic            overflow_o,  // quotient >= 2**BITS; valid if no_underflow_o
    output logic [BITS-1:0] quotient_o  // valid if no_underflow_o and not overflow_o
);
  logic [STEP_BITS-1:0] step_q[BITS];
  logic [TIE_BITS-1:0] tie_bias_q[BITS+1];

  always_ff @(posedge clk_i) begin
    if (enable_i) begin
      step_q[0] <= step_i;
      tie_bias_q[0] <= tie_bias_i;
      for (int i = 1; i < BITS; i++) step_q[i] <= step_q[i-1];
      for (int i = 1; i <= BITS; i++) tie_bias_q[i] <= tie_bias_q[i-1];
    end
  end

  for (genvar stage = 0; stage <= BITS; stage++) begin : gen_stage
    localparam int SHIFT = BITS - stage;
    localparam int WIDTH = stage == 0 ? DIVIDEND_BITS : STEP_BITS + SHIFT + 1;
    localparam int ADDER_BITS = WIDTH - SHIFT;
    logic [WIDTH-1:0] remainder, remainder_q;
    // One bit per previous remainder: 1 if it was not negative. The latest is bit 0.
    logic [BITS:0] quotient, quotient_q;
    logic [STEP_BITS-1:0] step;
    logic subtract;

    if (stage == 0) begin : gen_first
      assign remainder = dividend_i;
      assign step    = step_i;
      assign subtract  = 1'b1;
      assign quotient = (BITS + 1)'(!dividend_i[DIVIDEND_BITS-1]);
    end else begin : gen_next
      assign remainder = WIDTH'(gen_stage[stage-1].remainder_q);
      assign step    = step_q[stage-1];
      assign subtract  = gen_stage[stage-1].not_negative;
      assign quotient = (BITS + 1)'({gen_stage[stage-1].quotient_q, subtract});
    end

    logic [ADDER_BITS-1:0] addend;
    logic not_negative;

    assign addend = {1'b1, (ADDER_BITS - 1)'(step)} ^ {ADDER_BITS{subtract}};
    assign not_negative = remainder_q[WIDTH-1];
    always_ff @(posedge clk_i) begin
      if (enable_i) begin
        remainder_q <= remainder;
        remainder_q[WIDTH-1:SHIFT] <= remainder[WIDTH-1:SHIFT] + addend + ADDER_BITS'(subtract);
        quotient_q <= quotient;
      end
    end
  end

  logic lowest_bit;

  assign lowest_bit = gen_stage[BITS].not_negative
      && gen_stage[BITS].remainder_q[STEP_BITS-1:0] >= STEP_BITS'(tie_bias_q[BITS]);
  assign {no_underflow_o, overflow_o, quotient_o} = {gen_stage[BITS].quotient_q, lowest_bit};
endmodule

// A dot product of LENGTH operands and weights of any width, in LUTs. It replaces sf_dsp_cascade in
// a design that has LUTs to spare.
//
// A weight is a number of base-4 digits. A digit selects a multiple of the operand, and one LUT for
// each bit both selects that multiple and adds it to the digit's running sum. An adder tree then
// combines the digits' sums. Synthesis shares the multiples among all cascades of one operand.
//
// Handshake: none. Input n must arrive n cycles after input 0.
// Latency: 2 + clog2(DIGITS) cycles from the last input.
module sf_lut_cascade #(
    parameter int LENGTH = 3,
    parameter int WEIGHT_BITS = 6,
    parameter int OPERAND_BITS = 9,
    parameter int SUM_BITS = 17  // sums wrap, so only the final sum must fit
) (
    input logic clk_i,

    input logic [WEIGHT_BITS-1:0]         weight_i[LENGTH],  // signed
    input logic signed [OPERAND_BITS-1:0] operand_i[LENGTH],

    output logic [SUM_BITS-1:0] sum_o
);
  localparam int DIGITS = sf_pkg::ceil_div(WEIGHT_BITS, 2);
  localparam int MULTIPLE_BITS = OPERAND_BITS + 2;

  typedef logic signed [MULTIPLE_BITS-1:0] multiple_t;

  for (genvar n = 0; n < LENGTH; n++) begin : gen_input
    localparam int WIDTH = MULTIPLE_BITS + $clog2(n + 1);
    logic [DIGITS-1:0][1:0] digits_q;
    multiple_t operand, unit_q, triple_q, negative_q;

    // After the first input, the multiples are negated and subtracted. Yosys may swap the operands
    // of an addition, and the carry chain would then need the multiple from a second LUT.
    assign operand = multiple_t'(operand_i[n]);
    always_ff @(posedge clk_i) begin
      digits_q <= (2 * DIGITS)'($signed(weight_i[n]));
      unit_q <= n == 0 ? operand : -operand;
      negative_q <= n == 0 ? -operand : operand;
      triple_q <= n == 0 ? (operand <<< 2) - operand : operand - (operand <<< 2);
    end

    for (genvar d = 0; d < DIGITS; d++) begin : gen_digit
      localparam bit IS_SIGNED = d == DIGITS - 1;  // its digits are 0, 1, -2 and -1
      multiple_t low_multiple, high_multiple, multiple;
      logic signed [WIDTH-1:0] sum_q;

      assign low_multiple = digits_q[d][0] ? unit_q : '0;
      assign high_multiple = !IS_SIGNED ? (digits_q[d][0] ? triple_q : unit_q <<< 1)
                                        : (digits_q[d][0] ? negative_q : negative_q <<< 1);
      assign multiple = digits_q[d][1] ? high_multiple : low_multiple;
      if (n == 0) begin : gen_first
        always_ff @(posedge clk_i) sum_q <= multiple;
      end else begin : gen_next
        always_ff @(posedge clk_i) begin
          sum_q <= WIDTH'(gen_input[n-1].gen_digit[d].sum_q) - WIDTH'(multiple);
        end
      end
    end
  end

  logic [SUM_BITS-1:0] terms[DIGITS];
  logic [SUM_BITS+$clog2(DIGITS)-1:0] total;

  for (genvar d = 0; d < DIGITS; d++) begin : gen_term
    assign terms[d] = SUM_BITS'(gen_input[LENGTH-1].gen_digit[d].sum_q) << 2 * d;
  end
  sf_adder_tree #(
      .TERMS(DIGITS), .BITS(SUM_BITS), .SIGNED(1'b0)
  ) u_adder_tree (
      .clk_i, .term_i(terms), .carry_i('{default: 1'b0}), .sum_o(total), .carry_o()
  );
  assign sum_o = total[SUM_BITS-1:0];
endmodule

// A cascade of DSPs that computes PACK dot products of LENGTH operands, without an adder in LUTs.
//
// Each DSP multiplies its operand by PACK weights at once, and adds the previous DSP's result. Its
// other multiplier input is the sum of weight[i] << (i * SPACING). fields_i holds that number
// already in two's complement: field i is weight[i], minus 1 if field i - 1 is negative. So no
// pre-adder is needed.
//
// A negative dot product borrows 1 from the next one. So dot product i is term_o[i] + carry_o[i];
// an adder's carry-in adds the carry at no cost.
//
// With OVERLAP, a dot product has SPACING + 1 bits, so its sign overlaps the next one's LSB. That
// LSB is the parity of the operands' and weights' LSB products, and an XOR with it recovers the sign.
//
// Handshake: none. DSP n's inputs must arrive n cycles after those of DSP 0.
// Latency: 3 cycles from the last DSP's inputs.
module sf_dsp_cascade #(
    parameter int LENGTH = 2,  // DSPs
    parameter int PACK = 2,  // weights per DSP
    parameter int FIELD_BITS = 8,  // of an encoded weight; at most SPACING
    parameter int OPERAND_BITS = 9,
    parameter int SPACING = 16,  // bit offset between the weights in a DSP
    // Each dot product's magnitude must be below 2**SPACING with it, and half of that without.
    parameter bit OVERLAP = 1'b1,
    parameter bit PRIMITIVE = 1'b0  // see sf_dsp
) (
    input logic clk_i,

    input logic [PACK-1:0][FIELD_BITS-1:0] fields_i[LENGTH],
    input logic signed [OPERAND_BITS-1:0]  operand_i[LENGTH],

    output logic signed [SPACING:0] term_o[PACK],
    output logic                    carry_o[PACK]
);
  localparam int WEIGHTS_BITS = (PACK - 1) * SPACING + FIELD_BITS;
  localparam int SUM_BITS = PACK * SPACING + 1;

  if (FIELD_BITS > SPACING) begin : gen_bad_spacing
    $error("%m: SPACING must be at least FIELD_BITS");
  end

  for (genvar n = 0; n < LENGTH; n++) begin : gen_dsp
    logic [PACK-1:0][SPACING-1:0] extended_fields;
    logic [47:0] cascade_in, cascade_out;
    logic [SUM_BITS-1:0] sum;
    logic [PACK-1:0] previous_lsbs, lsbs_q;  // bit i: the LSB of dot product i so far

    for (genvar i = 0; i < PACK; i++) begin : gen_field
      assign extended_fields[i] = SPACING'($signed(fields_i[n][i]));
    end
    if (n == 0) begin : gen_first
      assign {cascade_in, previous_lsbs} = '0;
    end else begin : gen_next
      assign {cascade_in, previous_lsbs} = {gen_dsp[n-1].cascade_out, gen_dsp[n-1].lsbs_q};
    end

    sf_dsp #(
        .A_BITS(WEIGHTS_BITS), .B_BITS(OPERAND_BITS), .SUM_BITS(SUM_BITS), .IS_FIRST(n == 0),
        .PRIMITIVE(PRIMITIVE)
    ) u_dsp (
        .clk_i, .a_i(WEIGHTS_BITS'(extended_fields)), .b_i(operand_i[n]),
        .cascade_i(cascade_in), .cascade_o(cascade_out), .sum_o(sum)
    );

    if (OVERLAP && PACK > 1) begin : gen_lsbs
      logic [PACK-1:0] field_lsbs, borrows, field_lsbs_q, borrows_q, product_lsbs_q;
      logic operand_lsb_q;

      for (genvar i = 0; i < PACK; i++) begin : gen_field
        assign field_lsbs[i] = fields_i[n][i][0];
        assign borrows[i] = i > 0 && fields_i[n][i>0?i-1 : 0][FIELD_BITS-1];
      end
      always_ff @(posedge clk_i) begin
        {field_lsbs_q, borrows_q, operand_lsb_q} <= {field_lsbs, borrows, operand_i[n][0]};
        product_lsbs_q <= (field_lsbs_q ^ borrows_q) & {PACK{operand_lsb_q}};
        lsbs_q <= previous_lsbs ^ product_lsbs_q;
      end
    end else begin : gen_no_lsbs
      assign lsbs_q = previous_lsbs;
    end
  end

  logic [SUM_BITS-1:0] sums;
  logic [PACK:0] borrow;  // bit i: dot product i - 1 borrowed from dot product i

  assign sums = gen_dsp[LENGTH-1].sum;
  assign borrow[0] = 1'b0;
  assign borrow[PACK] = sums[SUM_BITS-(OVERLAP ? 1 : 2)];
  for (genvar i = 1; i < PACK; i++) begin : gen_borrow
    assign borrow[i] = OVERLAP ? sums[i*SPACING] ^ gen_dsp[LENGTH-1].lsbs_q[i] : sums[i*SPACING-1];
  end

  for (genvar i = 0; i < PACK; i++) begin : gen_term
    assign term_o[i]  = {borrow[i+1], sums[i*SPACING+:SPACING]};
    assign carry_o[i] = borrow[i];
  end
endmodule

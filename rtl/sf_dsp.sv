// One DSP slice with all its pipeline registers: sum_o = a_i * b_i + cascade_i.
//
// With PRIMITIVE, synthesis instantiates a DSP48E2, because Yosys infers neither its post-adder nor
// its cascade. Simulation, and synthesis for other families, use the equivalent inferred form.
//
// Handshake: none. It accepts new operands in every cycle.
// Latency: 3 cycles from a_i and b_i (the input, M and P registers), and 1 from cascade_i.
module sf_dsp #(
    parameter int A_BITS = 27,
    parameter int B_BITS = 9,
    parameter int SUM_BITS = 39,  // at most 48
    parameter bit IS_FIRST = 1'b0,  // the first of a cascade, which ignores cascade_i
    parameter bit PRIMITIVE = 1'b0
) (
    input logic clk_i,

    input logic signed [A_BITS-1:0] a_i,
    input logic signed [B_BITS-1:0] b_i,
    input logic [47:0]              cascade_i,  // only from the previous slice's cascade_o

    output logic [47:0]         cascade_o,
    output logic [SUM_BITS-1:0] sum_o
);
  if (A_BITS > 27 || B_BITS > 18 || SUM_BITS > 48) begin : gen_bad_width
    $error("%m: A_BITS, B_BITS and SUM_BITS must be at most 27, 18 and 48");
  end

`ifdef SYNTHESIS
  if (PRIMITIVE) begin : gen_primitive
    logic [47:0] sum;

    assign sum_o = sum[SUM_BITS-1:0];
    // OPMODE is {W, Z, Y, X}: W = 0; Z = 0 or PCIN; Y and X = M.
    DSP48E2 #(
        .AREG(1), .ACASCREG(1), .BREG(1), .BCASCREG(1), .MREG(1), .PREG(1),
        .ADREG(0), .CREG(0), .DREG(0), .ALUMODEREG(0), .CARRYINREG(0), .CARRYINSELREG(0),
        .INMODEREG(0), .OPMODEREG(0), .USE_MULT("MULTIPLY")
    ) u_dsp (
        .CLK(clk_i), .A(30'(a_i)), .B(18'(b_i)), .C('1), .D('0),
        .PCIN(IS_FIRST ? '0 : cascade_i), .PCOUT(cascade_o), .P(sum),
        .OPMODE(IS_FIRST ? 9'b00_000_01_01 : 9'b00_001_01_01),
        .ALUMODE('0), .INMODE('0), .CARRYIN(1'b0), .CARRYINSEL('0),
        .ACIN('0), .BCIN('0), .CARRYCASCIN(1'b0), .MULTSIGNIN(1'b0),
        .CEA1(1'b0), .CEA2(1'b1), .CEB1(1'b0), .CEB2(1'b1), .CEM(1'b1), .CEP(1'b1),
        .CEAD(1'b0), .CEALUMODE(1'b0), .CEC(1'b0), .CECARRYIN(1'b0), .CECTRL(1'b0), .CED(1'b0),
        .CEINMODE(1'b0), .RSTA(1'b0), .RSTB(1'b0), .RSTC(1'b0), .RSTD(1'b0), .RSTM(1'b0),
        .RSTP(1'b0), .RSTALLCARRYIN(1'b0), .RSTALUMODE(1'b0), .RSTCTRL(1'b0), .RSTINMODE(1'b0),
        .ACOUT(), .BCOUT(), .CARRYCASCOUT(), .MULTSIGNOUT(), .CARRYOUT(), .XOROUT(),
        .OVERFLOW(), .UNDERFLOW(), .PATTERNDETECT(), .PATTERNBDETECT()
    );
  end else
`endif
  if (1) begin : gen_inferred
    logic signed [A_BITS-1:0] a_q;
    logic signed [B_BITS-1:0] b_q;
    (* use_dsp = "yes" *) logic signed [SUM_BITS-1:0] product_q, sum_q;

    assign sum_o = sum_q;
    assign cascade_o = 48'(sum_q);
    always_ff @(posedge clk_i) begin
      a_q <= a_i;
      b_q <= b_i;
      product_q <= SUM_BITS'(a_q) * SUM_BITS'(b_q);
      sum_q <= IS_FIRST ? product_q : product_q + $signed(cascade_i[SUM_BITS-1:0]);
    end
  end
endmodule

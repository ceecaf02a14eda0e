// sf_dsp_cascade with its inputs delayed as it requires. DSP n multiplies source n % SOURCES.
module exhaustive #(
    parameter int SOURCES = 1,
    parameter int LENGTH = 1,  // this and the following parameters: see sf_dsp_cascade
    parameter int PACK = 2,
    parameter int FIELD_BITS = 8,
    parameter int OPERAND_BITS = 9,
    parameter int SPACING = 16,
    parameter bit OVERLAP = 1'b1
) (
    input logic clk_i,

    input logic [SOURCES-1:0][PACK*FIELD_BITS-1:0] fields_i,
    input logic [SOURCES-1:0][OPERAND_BITS-1:0]    operands_i,

    output logic signed [SPACING:0] term_o[PACK],
    output logic                    carry_o[PACK]
);
  logic [PACK-1:0][FIELD_BITS-1:0] fields[LENGTH];
  logic signed [OPERAND_BITS-1:0] operand[LENGTH];

  for (genvar n = 0; n < LENGTH; n++) begin : gen_input
    sf_delay #(
        .WIDTH(PACK * FIELD_BITS + OPERAND_BITS), .CYCLES(n)
    ) u_delay (
        .clk_i, .data_i({fields_i[n%SOURCES], operands_i[n%SOURCES]}),
        .data_o({fields[n], operand[n]})
    );
  end

  sf_dsp_cascade #(
      .LENGTH(LENGTH), .PACK(PACK), .FIELD_BITS(FIELD_BITS), .OPERAND_BITS(OPERAND_BITS),
      .SPACING(SPACING), .OVERLAP(OVERLAP)
  ) u_cascade (
      .clk_i, .fields_i(fields), .operand_i(operand), .term_o, .carry_o
  );
endmodule

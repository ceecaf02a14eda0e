// Multiplies two tensors, element by element. It uses no DSP: it has one shift-and-add stage for
// each of the FACTOR_BITS bits of the second operand.
//
// Both operands are sign-extended to BITS bits on the stream, but only their lowest VALUE_BITS and
// FACTOR_BITS bits are used.
//
// Handshake: the sf_pkg rules, one beat per cycle. s_tready_o depends combinationally on
//   m_tready_i.
// Latency: FACTOR_BITS + 1 cycles.
module sf_multiply
  import sf_pkg::*;
#(
    parameter int BEAT_CHANNELS = 2,  // channels per beat
    parameter int BANKS = 1,
    parameter int BITS = 9,  // of an input element, which is signed
    parameter int VALUE_BITS = 9,  // of the first operand, as a signed number
    parameter int FACTOR_BITS = 4,  // of the second operand
    parameter bit FACTOR_SIGNED = 1'b1,
    parameter int PRODUCT_BITS = 13  // of an output element; only the final product must fit
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [1:0][BEAT_CHANNELS-1:0][BITS-1:0] s_tdata_i,  // [operand][channel]
    input  logic [get_index_bits(BANKS)-1:0]        s_tuser_i,  // bank
    input  logic                                    s_tvalid_i,
    output logic                                    s_tready_o,

    output logic [BEAT_CHANNELS-1:0][PRODUCT_BITS-1:0] m_tdata_o,
    output logic [get_index_bits(BANKS)-1:0]           m_tuser_o,  // bank
    output logic                                       m_tvalid_o,
    input  logic                                       m_tready_i
);
  localparam int LATENCY = FACTOR_BITS + 1;

  logic [LATENCY-1:0][get_index_bits(BANKS)-1:0] bank_q;
  logic [LATENCY-1:0] valid_q;

  assign {m_tvalid_o, m_tuser_o} = {valid_q[LATENCY-1], bank_q[LATENCY-1]};
  assign s_tready_o = !m_tvalid_o || m_tready_i;

  always_ff @(posedge clk_i) begin
    if (s_tready_o) begin
      valid_q <= {valid_q[LATENCY-2:0], s_tvalid_i};
      bank_q  <= {bank_q[LATENCY-2:0], s_tuser_i};
    end
    if (!rst_ni) valid_q <= '0;
  end

  for (genvar channel = 0; channel < BEAT_CHANNELS; channel++) begin : gen_channel
    logic signed [VALUE_BITS-1:0] value_q[FACTOR_BITS];
    logic [FACTOR_BITS-1:0] factor_q[FACTOR_BITS];

    always_ff @(posedge clk_i) begin
      if (s_tready_o) begin
        value_q[0]  <= s_tdata_i[0][channel][VALUE_BITS-1:0];
        factor_q[0] <= s_tdata_i[1][channel][FACTOR_BITS-1:0];
        for (int i = 1; i < FACTOR_BITS; i++) begin
          value_q[i]  <= value_q[i-1];
          factor_q[i] <= factor_q[i-1];
        end
      end
    end

    for (genvar stage = 0; stage < FACTOR_BITS; stage++) begin : gen_stage
      localparam int WIDTH = VALUE_BITS + stage + 1;  // of the sum up to this bit
      logic signed [WIDTH-1:0] previous, term, sum_q;

      if (stage == 0) begin : gen_first
        assign previous = '0;
      end else begin : gen_next
        assign previous = WIDTH'(gen_stage[stage-1].sum_q);
      end

      assign term = factor_q[stage][stage] ? WIDTH'(value_q[stage]) << stage : '0;
      always_ff @(posedge clk_i) begin
        if (s_tready_o) begin
          sum_q <= FACTOR_SIGNED && stage == FACTOR_BITS - 1 ? previous - term : previous + term;
        end
      end
    end

    assign m_tdata_o[channel] = PRODUCT_BITS'(gen_stage[FACTOR_BITS-1].sum_q);
  end
endmodule

// Adds two tensors, each multiplied by a per-channel gain. It uses no DSP: it has one shift-and-add
// stage for each of the GAIN_BITS bits of the gains. A stage adds 0, either operand or their sum,
// as that bit of the two gains selects (distributed arithmetic).
//
// GAINS_FILE has one word per (bank, beat of a pixel), with a gain for each (channel, operand).
//
// Handshake: the sf_pkg rules, one beat per cycle. s_tready_o depends combinationally on
//   m_tready_i.
// Latency: GAIN_BITS + 2 cycles.
module sf_add
  import sf_pkg::*;
#(
    parameter int BEAT_CHANNELS = 2,  // channels per beat
    parameter int BEATS = 3,  // beats per pixel
    parameter int BANKS = 1,
    parameter int BITS = 9,  // of an input element, which is signed
    parameter int GAIN_BITS = 3,  // of a gain
    parameter bit SIGNED_GAINS = 1'b1,  // the gains are two's complement; needs GAIN_BITS > 1
    parameter int SUM_BITS = 13,  // of an output element; sums wrap, so only the final sum must fit
    parameter GAINS_FILE = "gains.mem"
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [1:0][BEAT_CHANNELS-1:0][BITS-1:0] s_tdata_i,  // [operand][channel]
    input  logic [get_index_bits(BANKS)-1:0]        s_tuser_i,  // bank
    input  logic                                    s_tvalid_i,
    output logic                                    s_tready_o,

    output logic [BEAT_CHANNELS-1:0][SUM_BITS-1:0] m_tdata_o,
    output logic [get_index_bits(BANKS)-1:0]       m_tuser_o,  // bank
    output logic                                   m_tvalid_o,
    input  logic                                   m_tready_i
);
  localparam int LATENCY = GAIN_BITS + 2;

  typedef logic signed [BITS+1:0] partial_t;

  logic [get_index_bits(BANKS * BEATS)-1:0] address[1];
  logic [BEAT_CHANNELS*2*GAIN_BITS-1:0] gain_word[1];
  logic [BEAT_CHANNELS-1:0][1:0][GAIN_BITS-1:0] gains;
  logic [1:0][BEAT_CHANNELS-1:0][BITS-1:0] values_q;
  logic [LATENCY-1:0][get_index_bits(BANKS)-1:0] bank_q;
  logic [LATENCY-1:0] valid_q;

  assign {m_tvalid_o, m_tuser_o} = {valid_q[LATENCY-1], bank_q[LATENCY-1]};
  assign s_tready_o = !m_tvalid_o || m_tready_i;
  assign gains = gain_word[0];

  sf_row_counter #(
      .BEATS(BEATS), .BANKS(BANKS)
  ) u_row_counter (
      .clk_i, .rst_ni, .bank_i(s_tuser_i),
      .increment_i(s_tvalid_i && s_tready_o), .row_o(address[0])
  );
  sf_rom #(
      .WIDTH($bits(gains)), .DEPTH(BANKS * BEATS), .FILE(GAINS_FILE)
  ) u_gain_rom (
      .clk_i, .enable_i(s_tready_o), .address_i(address), .data_o(gain_word)
  );

  always_ff @(posedge clk_i) begin
    if (s_tready_o) begin
      valid_q  <= {valid_q[LATENCY-2:0], s_tvalid_i};
      bank_q   <= {bank_q[LATENCY-2:0], s_tuser_i};
      values_q <= s_tdata_i;
    end
    if (!rst_ni) valid_q <= '0;
  end

  for (genvar channel = 0; channel < BEAT_CHANNELS; channel++) begin : gen_channel
    for (genvar stage = 0; stage <= GAIN_BITS; stage++) begin : gen_stage
      logic [3:1][BITS:0] terms_q;  // by the two gains' bits
      logic [1:0][GAIN_BITS-1:0] gain_q;
      // The sum so far is in high_q and the top of low_q, into which its final bits are shifted.
      partial_t high_q;
      logic [GAIN_BITS-1:0] low_q;

      if (stage == 0) begin : gen_terms
        logic [BITS:0] first, second;

        assign first  = (BITS + 1)'($signed(values_q[0][channel]));
        assign second = (BITS + 1)'($signed(values_q[1][channel]));
        assign {high_q, low_q} = '0;
        always_ff @(posedge clk_i) begin
          if (s_tready_o) {terms_q, gain_q} <= {first + second, second, first, gains[channel]};
        end
      end else begin : gen_shift_add
        localparam bit IS_SIGN = SIGNED_GAINS && stage == GAIN_BITS;
        logic [3:1][BITS:0] terms;
        logic [1:0][GAIN_BITS-1:0] gain;
        partial_t term, shifted;

        assign {terms, gain} = {gen_stage[stage-1].terms_q, gen_stage[stage-1].gain_q};
        assign shifted = gen_stage[stage-1].high_q >>> 1;
        assign term = partial_t'($signed(gain[1][stage-1] ? (gain[0][stage-1] ? terms[3] : terms[2])
                                                          : (gain[0][stage-1] ? terms[1] : '0)));
        always_ff @(posedge clk_i) begin
          if (s_tready_o) begin
            {terms_q, gain_q} <= {terms, gain};
            high_q <= IS_SIGN ? shifted - term : shifted + term;
            low_q <= GAIN_BITS'({gen_stage[stage-1].high_q[0], gen_stage[stage-1].low_q} >> 1);
          end
        end
      end
    end

    // The lowest bit of low_q is the zero from stage 0.
    assign m_tdata_o[channel] =
        SUM_BITS'($signed({gen_stage[GAIN_BITS].high_q, gen_stage[GAIN_BITS].low_q}) >>> 1);
  end
endmodule

// Combines a pixel's words channel by channel: depthwise convolutions, pools, sums and copies.
//
// MODE_SUM outputs the sum of each word times its gains. MODE_MAX outputs the maximum of the words,
// times the last one's gains. A gain has 24 bits, which are written one byte at a time.
//
// Handshake: the sf_pkg rules, one word per cycle.
// Latency: 7 cycles from a pixel's last word.
module sf_vector_unit
  import sf_engine_pkg::*;
#(
    parameter int CHANNELS = 16
) (
    input logic clk_i,
    input logic rst_ni,

    input logic [CHANNELS-1:0][7:0] gains_i,
    input logic [7:0]               gain_address_i,  // {weight_address, byte index}
    input logic                     gain_valid_i,

    input  logic [CHANNELS-1:0][7:0] s_tdata_i,  // unsigned
    input  word_info_t               s_tuser_i,
    input  logic                     s_tvalid_i,
    output logic                     s_tready_o,

    output logic [CHANNELS-1:0][SUM_BITS-1:0] m_tdata_o,  // signed
    output logic                              m_tvalid_o,
    input  logic                              m_tready_i
);
  logic [CHANNELS-1:0][7:0] gain_bytes[3];
  logic [CHANNELS-1:0][SUM_BITS-1:0] sums;
  logic [3:0] ends_pixel_q;
  logic [2:0] clears_q;
  logic take, is_max, valid_q;

  assign take = s_tvalid_i && s_tready_o;
  assign is_max = s_tuser_i.mode == MODE_MAX;

  always_ff @(posedge clk_i) begin
    valid_q <= take;
    clears_q <= {clears_q[1:0], take && (s_tuser_i.is_first || is_max)};
    ends_pixel_q <= {ends_pixel_q[2:0], take && s_tuser_i.is_last};
    if (!rst_ni) ends_pixel_q <= '0;
  end

  for (genvar index = 0; index < 3; index++) begin : gen_byte
    sf_ram #(
        .WIDTH(8 * CHANNELS), .DEPTH(TAP_COUNT)
    ) u_gain_ram (
        .clk_i, .write_enable_i(gain_valid_i && gain_address_i[1:0] == index),
        .write_address_i(gain_address_i[7:2]), .write_data_i(gains_i), .read_enable_i(take),
        .read_address_i(s_tuser_i.weight_address[5:0]), .read_data_o(gain_bytes[index])
    );
  end

  for (genvar channel = 0; channel < CHANNELS; channel++) begin : gen_channel
    logic [7:0] value_q;

    always_ff @(posedge clk_i) begin
      if (take && (!is_max || s_tuser_i.is_first || s_tdata_i[channel] > value_q)) begin
        value_q <= s_tdata_i[channel];
      end
    end
    sf_dsp #(
        .A_BITS(24), .B_BITS(9), .SUM_BITS(SUM_BITS)
    ) u_dsp (
        .clk_i, .a_i({gain_bytes[2][channel], gain_bytes[1][channel], gain_bytes[0][channel]}),
        .b_i(valid_q ? 9'(value_q) : '0), .cascade_i(clears_q[2] ? '0 : 48'(sums[channel])),
        .cascade_o(), .sum_o(sums[channel])
    );
  end

  sf_credit_fifo #(
      .WIDTH(CHANNELS * SUM_BITS), .DEPTH(16)
  ) u_result_fifo (
      .write_clk_i(clk_i), .read_clk_i(clk_i), .rst_ni, .has_credit_o(s_tready_o),
      .reserve_i(take && s_tuser_i.is_last), .write_i(ends_pixel_q[3]), .write_data_i(sums),
      .m_tdata_o, .m_tvalid_o, .m_tready_i
  );
endmodule

// Pools along one axis: merges each value into the partial result of every window that contains it.
//
// DEPTH independent sequences are interleaved, and each has one word of partial results. The words
// are in a RAM, and two values of one sequence must be at least 3 enabled cycles apart. With
// IS_SHIFT_REGISTER, the sequences must instead take turns, and may follow at any distance.
//
// Handshake: none. enable_i is the clock enable.
// Latency: 0 cycles from value_i to result_o (combinational).
module sf_pool_axis
  import sf_pkg::*;
#(
    parameter bit IS_MAX = 1'b1,  // 1: maximum; 0: sum
    parameter int CHANNELS = 2,
    parameter int IN_BITS = 8,  // of a value
    parameter int BITS = 8,  // of a result
    parameter bit SIGNED = 1'b0,
    parameter int KERNEL = 3,
    parameter int STRIDE = 2,
    parameter int SKIPPED = 1,  // positions of padding that are omitted before the first value
    parameter logic [BITS-1:0] PAD_VALUE = '0,  // value at those positions
    parameter int DEPTH = 8,
    parameter bit IS_SHIFT_REGISTER = 1'b0,
    parameter int RAM_STYLE = RAM_DEFAULT
) (
    input logic clk_i,
    input logic enable_i,

    input logic [get_index_bits(DEPTH)-1:0] address_i,  // the sequence, 2 cycles before its value
    input logic                             is_first_i,  // first value, 1 cycle before that value

    input  logic                             valid_i,
    input  logic                             stride_start_i,  // a window starts at this position
    input  logic [CHANNELS-1:0][IN_BITS-1:0] value_i,
    output logic [CHANNELS-1:0][BITS-1:0]    result_o  // valid at the last position of a window
);
  localparam int WINDOWS = ceil_div(KERNEL, STRIDE);  // in progress at once; index 0 is the newest
  // The oldest window needs no storage if it ends at the first position of a stride.
  localparam int STORED = WINDOWS - int'((KERNEL - 1) % STRIDE == 0);

  typedef logic [BITS-1:0] value_t;

  function automatic value_t reduce_pair(input value_t a, input value_t b);
    if (!IS_MAX) return a + b;
    return (SIGNED ? $signed(a) > $signed(b) : a > b) ? a : b;
  endfunction

  value_t [CHANNELS-1:0] values;

  always_comb begin
    for (int c = 0; c < CHANNELS; c++) begin
      values[c] = BITS'($signed({SIGNED && value_i[c][IN_BITS-1], value_i[c]}));
    end
  end

  if (STORED == 0) begin : gen_stateless
    assign result_o = values;
  end else begin : gen_windows
    value_t [STORED-1:0][CHANNELS-1:0] partial;
    value_t [WINDOWS-1:0][CHANNELS-1:0] merged;

    assign result_o = merged[WINDOWS-1];
    for (genvar k = 0; k < WINDOWS; k++) begin : gen_window
      value_t [CHANNELS-1:0] previous;

      assign previous = stride_start_i ? partial[k>0?k-1 : 0] : partial[k<STORED?k : k-1];
      for (genvar c = 0; c < CHANNELS; c++) begin : gen_channel
        assign merged[k][c] =
            k == 0 && stride_start_i ? values[c] : reduce_pair(previous[c], values[c]);
      end
    end

    if (IS_SHIFT_REGISTER) begin : gen_shift_register
      logic [DEPTH-1:0][$bits(partial)-1:0] words_q;

      assign partial = words_q[DEPTH-1];
      always_ff @(posedge clk_i) begin
        if (enable_i && valid_i) words_q <= $bits(words_q)'({words_q, merged[STORED-1:0]});
      end
    end else begin : gen_ram
      value_t [STORED-1:0][CHANNELS-1:0] read_data, padding;
      logic [1:0][get_index_bits(DEPTH)-1:0] address_q;

      for (genvar k = 0; k < STORED; k++) begin : gen_padding
        localparam int TERMS = IS_MAX ? 1 : (SKIPPED + STRIDE - 1) % STRIDE + 1 + k * STRIDE;

        assign padding[k] = {CHANNELS{PAD_VALUE * BITS'(TERMS)}};
      end

      sf_ram #(
          .WIDTH($bits(partial)), .DEPTH(DEPTH), .STYLE(RAM_STYLE)
      ) u_ram (
          .clk_i, .write_enable_i(enable_i && valid_i), .write_address_i(address_q[1]),
          .write_data_i(merged[STORED-1:0]),
          .read_enable_i(enable_i), .read_address_i(address_i), .read_data_o(read_data)
      );

      // `partial` is the RAM's output register. The padding is its synchronous reset value.
      always_ff @(posedge clk_i) begin
        if (enable_i) begin
          address_q <= {address_q[0], address_i};
          partial   <= SKIPPED > 0 && is_first_i ? padding : read_data;
        end
      end
    end
  end
endmodule

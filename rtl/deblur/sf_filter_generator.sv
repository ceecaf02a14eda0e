// Stores the kernel's transfer function, and computes each pass's frequency response from it.
//
// The prior's weight by frequency is a constant times 1 - cos(wy / 2)^4 * cos(wx / 2)^4. A chroma
// channel has every second column, so its wx is doubled.
//
// Handshake: none. instruction_i is constant during a pass.
// Latency: 13 cycles from group_i and position_i to responses_o.
module sf_filter_generator
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    parameter int LANES = 2,
    parameter int RAM_STYLE = sf_pkg::RAM_DEFAULT,
    localparam int POSITION_BITS = $clog2(SIZE),
    localparam int GROUP_BITS = $clog2(SIZE / LANES)
) (
    input logic         clk_i,
    input instruction_t instruction_i,

    input  logic [GROUP_BITS-1:0]         group_i,
    input  logic [POSITION_BITS-1:0]      position_i,  // the vertical frequency, bit-reversed
    output logic signed [FILTER_BITS-1:0] responses_o[2*LANES],

    input logic                        write_enable_i,
    input logic [GROUP_BITS-1:0]       write_group_i,
    input logic [POSITION_BITS-1:0]    write_position_i,
    input logic signed [BLUR_BITS-1:0] write_values_i[2*LANES]
);
  localparam int GROUPS = SIZE / 2 / LANES + 1;  // the last has only frequency SIZE / 2
  localparam int ONE = 2 ** TWIDDLE_FRACTION;

  typedef logic [TWIDDLE_FRACTION:0] power_t;

  power_t lowpass_powers[SIZE], vertical_q;
  logic [POSITION_BITS-1:0] vertical_frequency;
  logic [GROUP_BITS+POSITION_BITS-1:0] address_q;

  for (genvar frequency = 0; frequency < SIZE; frequency++) begin : gen_lowpass_power
    localparam longint ROOT = longint'(ONE) + longint'(get_cosine(frequency, SIZE));
    localparam power_t POWER = power_t'(shift_rounded(ROOT * ROOT, TWIDDLE_FRACTION + 2));

    assign lowpass_powers[frequency] = POWER;
  end

  assign vertical_frequency = {<<{position_i}};

  always_ff @(posedge clk_i) begin
    address_q  <= {group_i, position_i};
    vertical_q <= lowpass_powers[vertical_frequency];
  end

  for (genvar lane = 0; lane < LANES; lane++) begin : gen_lane
    logic [POSITION_BITS-1:0] frequency;
    power_t horizontal_q, lowpass_q, highpass_q;
    logic [2*BLUR_BITS-1:0] word;
    logic signed [BLUR_BITS-1:0] blur_q[2];

    assign frequency = {group_i, $clog2(LANES)'(lane)};

    always_ff @(posedge clk_i) begin
      horizontal_q <=
          instruction_i.is_chroma ? lowpass_powers[frequency<<1] : lowpass_powers[frequency];
      lowpass_q <= power_t'((64'(vertical_q) * 64'(horizontal_q)) >> TWIDDLE_FRACTION);
      highpass_q <= power_t'(ONE) - lowpass_q;
      {blur_q[1], blur_q[0]} <= word;
    end

    sf_ram #(
        .WIDTH(2 * BLUR_BITS), .DEPTH(GROUPS * SIZE), .STYLE(RAM_STYLE)
    ) u_ram (
        .clk_i, .write_enable_i, .write_address_i({write_group_i, write_position_i}),
        .write_data_i({write_values_i[2*lane+1], write_values_i[2*lane]}), .read_enable_i(1'b1),
        .read_address_i(address_q), .read_data_o(word)
    );
    sf_filter_unit u_unit (
        .clk_i, .instruction_i, .blur_i(blur_q), .highpass_i(highpass_q),
        .response_o(responses_o[2*lane+:2])
    );
  end
endmodule

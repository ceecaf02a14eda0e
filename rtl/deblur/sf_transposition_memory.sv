// The DFT of each row pair, which the lanes read and write by rows or by columns.
//
// In a row pass, a lane has pair group * LANES + lane, and the position is the frequency. In a
// column pass, a lane has frequency f = group * LANES + lane: position 2 * r is pair r at f, and
// the next position is pair r at -f. Pair r at frequency +-f is in bank (r + f) % LANES, so either
// access uses each bank once, and the banks are a rotation of the lanes.
//
// Handshake: none. is_column_pass_i is constant during a pass.
// Latency: sf_deblur_pkg::READ_LATENCY cycles for a read, and 2 cycles for a write.
module sf_transposition_memory
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    parameter int LANES = 2,
    parameter int RAM_STYLE = sf_pkg::RAM_DEFAULT,
    localparam int POSITION_BITS = $clog2(SIZE),
    localparam int GROUP_BITS = $clog2(SIZE / LANES)
) (
    input logic clk_i,
    input logic is_column_pass_i,

    input  logic [GROUP_BITS-1:0]    read_group_i,
    input  logic [POSITION_BITS-1:0] read_position_i,
    output spectrum_t                read_values_o[2*LANES],

    input logic [LANES-1:0]         write_enables_i,
    input logic [GROUP_BITS-1:0]    write_group_i,
    input logic [POSITION_BITS-1:0] write_position_i,
    input spectrum_t                write_values_i[2*LANES]
);
  localparam int LANE_BITS = $clog2(LANES), ADDRESS_BITS = GROUP_BITS - 1 + POSITION_BITS;

  typedef logic [LANE_BITS-1:0] lane_t;

  // Returns the bank of lane 0.
  function automatic lane_t get_rotation(input logic [POSITION_BITS-1:0] position);
    if (is_column_pass_i) return position[LANE_BITS:1];
    return position[POSITION_BITS-1] ? -lane_t'(position) : lane_t'(position);
  endfunction

  function automatic logic [ADDRESS_BITS-1:0] get_address(
      input logic [GROUP_BITS-1:0] group, input lane_t lane,
      input logic [POSITION_BITS-1:0] position);
    if (!is_column_pass_i) return {group[GROUP_BITS-2:0], position};
    return {position[POSITION_BITS-1:LANE_BITS+1], position[0] ? -{group, lane} : {group, lane}};
  endfunction

  logic [2*SPECTRUM_BITS-1:0] read_words_q[LANES];
  lane_t output_rotation;

  sf_delay #(
      .WIDTH(LANE_BITS), .CYCLES(READ_LATENCY - 1)
  ) u_rotation (
      .clk_i, .data_i(get_rotation(read_position_i)), .data_o(output_rotation)
  );

  for (genvar bank = 0; bank < LANES; bank++) begin : gen_bank
    logic [ADDRESS_BITS-1:0] read_address_q, write_address_q;
    logic [2*SPECTRUM_BITS-1:0] read_word, write_word_q;
    logic write_enable_q;
    lane_t read_lane, write_lane;

    assign read_lane  = lane_t'(bank) - get_rotation(read_position_i);
    assign write_lane = lane_t'(bank) - get_rotation(write_position_i);

    always_ff @(posedge clk_i) begin
      read_address_q <= get_address(read_group_i, read_lane, read_position_i);
      read_words_q[bank] <= read_word;
      write_address_q <= get_address(write_group_i, write_lane, write_position_i);
      write_word_q <= {write_values_i[{write_lane, 1'b1}], write_values_i[{write_lane, 1'b0}]};
      write_enable_q <= write_enables_i[write_lane];
    end

    sf_ram #(
        .WIDTH(2 * SPECTRUM_BITS), .DEPTH(2 ** ADDRESS_BITS), .STYLE(RAM_STYLE)
    ) u_ram (
        .clk_i, .write_enable_i(write_enable_q), .write_address_i(write_address_q),
        .write_data_i(write_word_q), .read_enable_i(1'b1), .read_address_i(read_address_q),
        .read_data_o(read_word)
    );
  end

  always_ff @(posedge clk_i) begin
    for (int lane = 0; lane < LANES; lane++) begin
      {read_values_o[2*lane+1], read_values_o[2*lane]} <=
          read_words_q[lane_t'(lane_t'(lane)+output_rotation)];
    end
  end
endmodule

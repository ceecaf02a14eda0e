// One radix-2 stage of sf_fft, with a single delay line in its feedback path.
//
// It combines the two positions that differ in bit BIT. The first waits in the delay line. When the
// second arrives, the sum leaves and the difference enters the delay line.
//
// Handshake: none. position_i increments in every cycle.
// Latency: 2**BIT + 1 cycles.
module sf_fft_butterfly #(
    parameter int POSITION_BITS = 4,
    parameter int LANES = 1,
    parameter int BITS = 18,  // of an input
    parameter int BIT = 2,
    // If this other bit of the position is set, the second value is multiplied by -i (by i with
    // INVERSE). A negative value selects no bit.
    parameter int ROTATION_BIT = 3,
    parameter bit INVERSE = 1'b0,  // halve the results; otherwise they have one more bit
    localparam int OUT_BITS = INVERSE ? BITS : BITS + 1
) (
    input logic clk_i,

    input logic [POSITION_BITS-1:0] position_i,
    input logic signed [BITS-1:0]   values_i[2*LANES],

    output logic [POSITION_BITS-1:0]   position_o,
    output logic signed [OUT_BITS-1:0] values_o[2*LANES]
);
  localparam int DELAY = 2 ** BIT;
  localparam logic [POSITION_BITS-1:0] ROTATION_MASK =
      ROTATION_BIT < 0 ? '0 : POSITION_BITS'(1 << ROTATION_BIT);

  logic is_second, is_rotated;

  assign is_second  = position_i[BIT];
  assign is_rotated = is_second && (position_i & ROTATION_MASK) != 0;

  always_ff @(posedge clk_i) position_o <= position_i - POSITION_BITS'(DELAY);

  for (genvar index = 0; index < 2 * LANES; index++) begin : gen_value
    logic signed [BITS:0] operand, delayed, sum, feedback;
    logic is_negated;  // a negation is an inversion and a carry

    assign is_negated = is_rotated && (index % 2 == 0) == INVERSE;
    assign operand = (BITS + 1)'(is_rotated ? values_i[index^1] : values_i[index]);
    assign sum = delayed + (is_second ? operand ^ {(BITS + 1) {is_negated}} : '0)
        + (BITS + 1)'(is_negated);
    assign feedback = (is_second ? delayed : '0)
        + (operand ^ {(BITS + 1) {is_second && !is_negated}})
        + (BITS + 1)'(is_second && !is_negated);

    always_ff @(posedge clk_i) begin
      values_o[index] <= OUT_BITS'(INVERSE ? sf_deblur_pkg::halve_to_odd(32'(sum)) : 32'(sum));
    end

    if (DELAY < 32) begin : gen_shift_register
      sf_delay #(
          .WIDTH(BITS + 1), .CYCLES(DELAY)
      ) u_delay (
          .clk_i, .data_i(feedback), .data_o(delayed)
      );
    end else begin : gen_ring_buffer
      sf_ram #(
          .WIDTH(BITS + 1), .DEPTH(DELAY), .STYLE(sf_pkg::RAM_DISTRIBUTED)
      ) u_ram (
          .clk_i, .write_enable_i(1'b1), .write_address_i(position_i[BIT-1:0]),
          .write_data_i(feedback), .read_enable_i(1'b1),
          .read_address_i(position_i[BIT-1:0] + 1'b1), .read_data_o(delayed)
      );
    end
  end
endmodule

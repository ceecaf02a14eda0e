// Converts between the spectrum of a row pair at +-f, and the spectra of its two real rows at f.
//
// Rows a and b are transformed as z = a + i b, so Z(f) = A + i B and Z(-f) = conj(A - i B). An even
// position has Z(f) or A, and the next one has Z(-f) or B. Splitting halves each sum, so it cannot
// overflow; merging saturates.
//
// Handshake: none. is_odd_i alternates in every cycle.
// Latency: 2 cycles.
module sf_row_pair_converter
  import sf_deblur_pkg::*;
#(
    parameter bit MERGE = 1'b0  // convert from A and B to Z
) (
    input logic clk_i,
    input logic enable_i,  // if it is low, the values are unchanged
    input logic is_odd_i,  // the position of value_i

    input  spectrum_t value_i[2],
    output spectrum_t value_o[2]
);
  spectrum_t previous_q[2];
  logic signed [SPECTRUM_BITS:0] even[2], odd[2], first[2], second[2], second_q[2];

  always_comb begin
    foreach (even[part]) begin
      even[part] = (SPECTRUM_BITS + 1)'(previous_q[part]);
      odd[part]  = (SPECTRUM_BITS + 1)'(value_i[part]);
    end
    if (MERGE) begin
      first  = '{even[0] - odd[1], even[1] + odd[0]};
      second = '{even[0] + odd[1], odd[0] - even[1]};
    end else begin
      first  = '{even[0] + odd[0], even[1] - odd[1]};
      second = '{even[1] + odd[1], odd[0] - even[0]};
    end
  end

  for (genvar part = 0; part < 2; part++) begin : gen_part
    logic signed [SPECTRUM_BITS:0] sum;

    assign sum = is_odd_i ? first[part] : second_q[part];

    always_ff @(posedge clk_i) begin
      previous_q[part] <= value_i[part];
      second_q[part] <= second[part];
      if (!enable_i) value_o[part] <= previous_q[part];
      else if (MERGE) value_o[part] <= spectrum_t'(saturate(64'(sum), SPECTRUM_BITS));
      else value_o[part] <= spectrum_t'(halve_to_odd(32'(sum)));
    end
  end
endmodule

// Accumulators of one PE: one sum for each window in progress, and each fold of each group.
//
// Column k holds the window that began k strides ago. On the first beat of a stride, every sum
// shifts to the next column, as in a transposed FIR filter, and column 0 starts from
// initial_value_i. The sums are in LUT RAM, addressed by slot_i. If a few slots arrive in cyclic
// order, the sums rotate through registers instead.
//
// Handshake: none. One term per column is added in each cycle in which valid_i is high.
// Latency: 1 cycle.
module sf_accumulator #(
    parameter int COLUMNS = 3,  // windows in progress at once
    parameter int SLOTS = 1,  // sums per column
    parameter bit IS_CYCLIC = 1'b1,  // slot_i only increments, modulo SLOTS
    parameter int TERM_BITS = 17,
    parameter int BITS = 22  // of a sum; sums wrap, so only the final sum must fit
) (
    input logic clk_i,

    input logic                                              valid_i,
    // first beat of this slot in a stride
    input logic                                              first_i,
    input logic [sf_pkg::get_index_bits(SLOTS)-1:0]          slot_i,
    input logic [BITS-1:0]                                   initial_value_i,
    input logic signed [TERM_BITS-1:0]                       term_i[COLUMNS],
    input logic                                              carry_i[COLUMNS],  // added to term_i

    output logic [BITS-1:0] sum_o  // of the last column
);
  logic [BITS-1:0] stored_sum[COLUMNS], latest_sum[COLUMNS];

  for (genvar k = 0; k < COLUMNS; k++) begin : gen_column
    logic [BITS-1:0] addend, sum;

    assign addend = !first_i ? stored_sum[k] : k == 0 ? initial_value_i : stored_sum[k>0?k-1 : 0];
    assign sum  = BITS'(term_i[k]) + addend + BITS'(carry_i[k]);

    if (IS_CYCLIC && SLOTS <= 2) begin : gen_shift_register
      logic [BITS-1:0] sums_q[SLOTS];

      assign {stored_sum[k], latest_sum[k]} = {sums_q[SLOTS-1], sums_q[0]};
      always_ff @(posedge clk_i) begin
        if (valid_i) begin
          sums_q[0] <= sum;
          for (int slot = 1; slot < SLOTS; slot++) sums_q[slot] <= sums_q[slot-1];
        end
      end
    end else begin : gen_addressed
      (* ram_style = "distributed" *) logic [BITS-1:0] sums_q[SLOTS];

      assign stored_sum[k] = sums_q[slot_i];
      always_ff @(posedge clk_i) begin
        if (valid_i) sums_q[slot_i] <= sum;
        latest_sum[k] <= sum;
      end
    end
  end

  assign sum_o = latest_sum[COLUMNS-1];
endmodule

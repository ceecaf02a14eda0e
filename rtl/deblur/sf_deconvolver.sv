// Runs one row or column pass: memory, FFT, frequency response, sf_row_editor, inverse FFT, memory.
//
// Both kinds of pass use the same pipeline, which never stalls. In a row pass, the forward FFT
// returns the spectra to pixels, so the horizontal frequencies have the opposite sign. A column
// pass covers frequencies 0 to SIZE / 2, which determine the others.
//
// Every input of an FFT is saturated to the width that sf_fft requires, so no data can overflow it.
//
// Handshake: pulse start_i, and keep instruction_i, rows_i and columns_i constant from the cycle
//   before it until done_o pulses.
// Latency: SIZE cycles for each group, plus WRITE_TIME + 1.
module sf_deconvolver
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    parameter int LANES = 2,
    parameter int RAM_STYLE = sf_pkg::RAM_DEFAULT,
    localparam int POSITION_BITS = $clog2(SIZE),
    localparam int ROW_GROUP_BITS = $clog2(SIZE / 2 / LANES)
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic         start_i,
    input  instruction_t instruction_i,
    input  span_t        rows_i,  // of the instruction's window
    input  span_t        columns_i,  // of the kernel or the image
    output logic         done_o,

    // The lanes' ports of sf_tile_memory.
    output logic [ROW_GROUP_BITS-1:0] read_group_o,
    output logic [POSITION_BITS-1:0]  read_column_o,
    input  tap_t                      read_taps_i[2*LANES],
    input  sample_t                   read_samples_i[2*LANES],
    input  estimate_t                 read_estimates_i[2*LANES],
    output logic                      write_enable_o,
    output logic [ROW_GROUP_BITS-1:0] write_group_o,
    output logic [POSITION_BITS-1:0]  write_column_o,
    output sample_t                   write_samples_o[2*LANES],
    output estimate_t                 write_estimates_o[2*LANES]
);
  localparam int ROW_GROUPS = 2 ** ROW_GROUP_BITS, GROUP_BITS = ROW_GROUP_BITS + 1;
  localparam int ROW_BITS = $clog2(2 * LANES);  // of a row's index in its group
  localparam int TRANSFORM_BITS = SPECTRUM_BITS + POSITION_BITS;
  // A response's modulus is below 64, and the guard bit has room for the editor's addend.
  localparam int FILTERED_BITS = TRANSFORM_BITS + 1 + FILTER_BITS - FILTER_FRACTION + 1;

  // The cycle of a pass in which its first value reaches each point of the pipeline.
  localparam int READ_TIME = 2;
  localparam int SPLIT_TIME = READ_TIME + READ_LATENCY;
  localparam int RAMP_TIME = SPLIT_TIME + 2;
  localparam int FORWARD_TIME = RAMP_TIME + RAMP_LATENCY;
  localparam int MULTIPLY_TIME = FORWARD_TIME + get_fft_latency(SIZE);
  localparam int FILTER_TIME = MULTIPLY_TIME - 13;
  localparam int EDIT_TIME = MULTIPLY_TIME + MULTIPLIER_LATENCY - READ_LATENCY - RAMP_LATENCY - 2;
  localparam int INVERSE_TIME = MULTIPLY_TIME + MULTIPLIER_LATENCY + 2;
  localparam int MERGE_TIME = INVERSE_TIME + get_fft_latency(SIZE) + 1;
  localparam int WRITE_TIME = MERGE_TIME + 2;
  localparam int CYCLE_BITS = $clog2((ROW_GROUPS + 1) * SIZE + WRITE_TIME + 1);

  typedef logic [CYCLE_BITS-1:0] cycle_t;
  typedef struct packed {
    logic                     is_valid;
    logic [GROUP_BITS-1:0]    group;
    logic [POSITION_BITS-1:0] position;
  } slot_t;

  logic is_busy_q, is_column_pass_q;
  logic [GROUP_BITS-1:0] first_group_q, group_count_q;
  cycle_t cycle_q;
  slot_t read_q, ramp_q, forward_q, filter_q, edit_q, inverse_q, store_q, merge_q, write_q;
  slot_t next_write_q;
  logic [LANES-1:0] write_enables_q;
  logic [POSITION_BITS-1:0] store_column;
  int row_group_count;

  // Returns the value that reaches a point of the pipeline in the next cycle.
  function automatic slot_t get_next_slot(input int arrival_time);
    cycle_t index = cycle_q - cycle_t'(arrival_time - 1);
    return '{
        is_valid: is_busy_q && index >> POSITION_BITS < cycle_t'(group_count_q),
        group: first_group_q + index[POSITION_BITS+:GROUP_BITS],
        position: index[POSITION_BITS-1:0]
    };
  endfunction

  assign row_group_count =
      (int'(rows_i.first[ROW_BITS-1:0]) + int'(rows_i.count) + 2 * LANES - 1) >> ROW_BITS;

  always_ff @(posedge clk_i) begin
    is_column_pass_q <= instruction_i.operation >= STORE_BLUR;
    first_group_q <= is_column_pass_q ? '0 : GROUP_BITS'(rows_i.first >> ROW_BITS);
    // A window that wraps into its own first group does not process it twice.
    group_count_q <= GROUP_BITS'(is_column_pass_q ? ROW_GROUPS + 1
        : row_group_count < ROW_GROUPS ? row_group_count : ROW_GROUPS);
    cycle_q <= is_busy_q ? cycle_q + 1'b1 : '0;
    done_o <= write_q.is_valid && !next_write_q.is_valid;
    if (start_i || done_o) is_busy_q <= start_i;
    read_q <= get_next_slot(READ_TIME);
    ramp_q <= get_next_slot(RAMP_TIME);
    forward_q <= get_next_slot(FORWARD_TIME);
    filter_q <= get_next_slot(FILTER_TIME);
    edit_q <= get_next_slot(EDIT_TIME);
    inverse_q <= get_next_slot(INVERSE_TIME);
    store_q <= inverse_q;
    merge_q <= get_next_slot(MERGE_TIME);
    next_write_q <= get_next_slot(WRITE_TIME - 1);
    write_q <= next_write_q;
    if (!rst_ni) {is_busy_q, done_o, next_write_q.is_valid, write_q.is_valid} <= '0;
  end

  spectrum_t stored[2*LANES], split[2*LANES], extended[2*LANES];
  spectrum_t saturated_q[2*LANES], merged[2*LANES];
  logic signed [TRANSFORM_BITS:0] transformed[2*LANES], restored[2*LANES];
  logic signed [FILTER_BITS-1:0] responses[2*LANES];
  logic signed [FILTERED_BITS-1:0] filtered[2*LANES];
  logic signed [TRANSFORM_BITS-1:0] edited[2*LANES];
  logic signed [BLUR_BITS-1:0] blur_q[2*LANES];

  sf_transposition_memory #(
      .SIZE(SIZE), .LANES(LANES), .RAM_STYLE(RAM_STYLE)
  ) u_memory (
      .clk_i, .is_column_pass_i(is_column_pass_q), .read_group_i(read_q.group),
      .read_position_i(read_q.position), .read_values_o(stored), .write_enables_i(write_enables_q),
      .write_group_i(write_q.group), .write_position_i(write_q.position), .write_values_i(merged)
  );
  sf_border_ramp #(
      .SIZE(SIZE), .COUNT(2 * LANES), .BITS(SPECTRUM_BITS), .HOLD_LAST(1'b1)
  ) u_ramp (
      .clk_i, .enable_i(instruction_i.has_ramp), .length_i(rows_i.count[POSITION_BITS:0]),
      .index_i(ramp_q.position), .is_first_i(ramp_q.position == 0),
      .clear_i(is_column_pass_q && !is_in_span(int'(ramp_q.position), rows_i, SIZE)),
      .values_i(split), .values_o(extended)
  );
  sf_fft #(
      .SIZE(SIZE), .LANES(LANES), .BITS(SPECTRUM_BITS)
  ) u_forward (
      .clk_i, .position_i(forward_q.position), .values_i(extended), .values_o(transformed)
  );
  sf_filter_generator #(
      .SIZE(SIZE), .LANES(LANES), .RAM_STYLE(RAM_STYLE)
  ) u_filter (
      .clk_i, .instruction_i, .group_i(filter_q.group), .position_i(filter_q.position),
      .responses_o(responses),
      .write_enable_i(store_q.is_valid && instruction_i.operation == STORE_BLUR),
      .write_group_i(store_q.group), .write_position_i(store_q.position), .write_values_i(blur_q)
  );
  sf_row_editor #(
      .SIZE(SIZE), .LANES(LANES), .IN_BITS(FILTERED_BITS)
  ) u_editor (
      .clk_i, .instruction_i, .rows_i, .columns_i, .group_i(ROW_GROUP_BITS'(edit_q.group)),
      .position_i(edit_q.position), .read_group_o, .read_column_o, .read_taps_i, .read_samples_i,
      .read_estimates_i, .values_i(filtered), .values_o(edited)
  );
  sf_fft #(
      .SIZE(SIZE), .LANES(LANES), .BITS(TRANSFORM_BITS), .INVERSE(1'b1)
  ) u_inverse (
      .clk_i, .position_i(inverse_q.position), .values_i(edited), .values_o(restored)
  );

  for (genvar lane = 0; lane < LANES; lane++) begin : gen_lane
    int index;  // the frequency in a column pass, or the row pair in a row pass

    assign index = LANES * int'(next_write_q.group) + lane;

    // SPLIT_TIME and RAMP_TIME differ by 2, so their positions have the same parity.
    sf_row_pair_converter u_splitter (
        .clk_i, .enable_i(is_column_pass_q), .is_odd_i(ramp_q.position[0]),
        .value_i(stored[2*lane+:2]), .value_o(split[2*lane+:2])
    );
    sf_complex_multiplier #(
        .VALUE_BITS(TRANSFORM_BITS + 1), .FACTOR_BITS(FILTER_BITS), .FRACTION(FILTER_FRACTION),
        .PRODUCT_BITS(FILTERED_BITS)
    ) u_multiplier (
        .clk_i, .value_i(transformed[2*lane+:2]), .factor_i(responses[2*lane+:2]),
        .product_o(filtered[2*lane+:2])
    );
    sf_row_pair_converter #(
        .MERGE(1'b1)
    ) u_merger (
        .clk_i, .enable_i(is_column_pass_q), .is_odd_i(merge_q.position[0]),
        .value_i(saturated_q[2*lane+:2]), .value_o(merged[2*lane+:2])
    );

    always_ff @(posedge clk_i) begin
      write_enables_q[lane] <= next_write_q.is_valid && (is_column_pass_q ? index <= SIZE / 2
          : is_in_span(2 * index, rows_i, SIZE) || is_in_span(2 * index + 1, rows_i, SIZE));
    end
  end

  assign write_enable_o =
      store_q.is_valid && instruction_i.operation inside {STORE_RESULT, ADD_TO_ESTIMATE};
  assign write_group_o = ROW_GROUP_BITS'(store_q.group);
  assign store_column = store_q.position;
  assign write_column_o = {<<{store_column}};

  for (genvar index = 0; index < 2 * LANES; index++) begin : gen_value
    longint value;  // sf_row_editor has added the rounding constant

    assign value = 64'(edited[index]);

    always_ff @(posedge clk_i) begin
      saturated_q[index] <= spectrum_t'(saturate(64'(restored[index]), SPECTRUM_BITS));
      blur_q[index] <=
          BLUR_BITS'(saturate(value >>> (TAP_FRACTION + 1 - BLUR_FRACTION), BLUR_BITS));
      write_samples_o[index] <=
          sample_t'(saturate(value >>> (SPECTRUM_FRACTION - SAMPLE_FRACTION), SAMPLE_BITS));
      write_estimates_o[index] <=
          estimate_t'(saturate(value >>> (SPECTRUM_FRACTION - ESTIMATE_FRACTION), ESTIMATE_BITS));
    end
  end
endmodule

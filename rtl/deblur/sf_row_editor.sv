// The pointwise step between the two FFTs: combines the filtered values with sf_tile_memory's.
//
// In a row pass the values are pixels, with SPECTRUM_FRACTION fraction bits. In a column pass it
// only saturates them. A pass that stores its result gets its rounding constant here.
//
// Handshake: none. instruction_i, rows_i and columns_i are constant during a pass.
// Latency: values_i follows group_i and position_i by 1 + READ_LATENCY + RAMP_LATENCY + 1 cycles,
//   and values_o follows values_i by 2 cycles.
module sf_row_editor
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    parameter int LANES = 2,
    parameter int IN_BITS = 29,
    localparam int POSITION_BITS = $clog2(SIZE),
    localparam int GROUP_BITS = $clog2(SIZE / 2 / LANES),
    localparam int OUT_BITS = SPECTRUM_BITS + POSITION_BITS
) (
    input logic         clk_i,
    input instruction_t instruction_i,
    input span_t        rows_i,  // of the kernel or the image
    input span_t        columns_i,

    input logic [GROUP_BITS-1:0]    group_i,
    input logic [POSITION_BITS-1:0] position_i,  // the column, bit-reversed

    // The lanes' read port of sf_tile_memory.
    output logic [GROUP_BITS-1:0]    read_group_o,
    output logic [POSITION_BITS-1:0] read_column_o,
    input  tap_t                     read_taps_i[2*LANES],
    input  sample_t                  read_samples_i[2*LANES],
    input  estimate_t                read_estimates_i[2*LANES],

    input  logic signed [IN_BITS-1:0]  values_i[2*LANES],
    output logic signed [OUT_BITS-1:0] values_o[2*LANES]
);
  localparam int SAMPLE_SHIFT = SPECTRUM_FRACTION - SAMPLE_FRACTION;
  localparam int ESTIMATE_SHIFT = SPECTRUM_FRACTION - ESTIMATE_FRACTION;
  localparam int PIXEL_BITS = ESTIMATE_BITS + ESTIMATE_SHIFT;
  // The inverse FFT divides by SIZE, so a tap of 1 gives a spectrum of 2**(TAP_FRACTION + 1).
  localparam int TAP_SHIFT = POSITION_BITS + 1;

  typedef logic [POSITION_BITS-1:0] column_t;

  operation_e operation;
  column_t column, last_column, ramp_column, mask_column;
  logic [GROUP_BITS-1:0] mask_group;
  logic is_inside_column_q;
  logic signed [PIXEL_BITS-1:0] pixels[2*LANES], extended[2*LANES];

  assign operation = instruction_i.operation;
  assign column = {<<{position_i}};
  // The two chroma channels alternate, and each has its own ramp.
  assign last_column = column_t'(columns_i.count) - (instruction_i.is_chroma && !column[0] ? 2 : 1);

  always_ff @(posedge clk_i) begin
    read_group_o <= group_i;
    read_column_o <=
        operation == LOAD_IMAGE && 10'(column) >= columns_i.count ? last_column : column;
    is_inside_column_q <= is_in_span(int'(mask_column), columns_i, SIZE);
  end

  sf_delay #(
      .WIDTH(POSITION_BITS), .CYCLES(1 + READ_LATENCY)
  ) u_ramp_column (
      .clk_i, .data_i(column), .data_o(ramp_column)
  );
  sf_delay #(
      .WIDTH(GROUP_BITS + POSITION_BITS), .CYCLES(READ_LATENCY + RAMP_LATENCY)
  ) u_mask_indices (
      .clk_i, .data_i({group_i, column}), .data_o({mask_group, mask_column})
  );

  // A tap has PIXEL_BITS bits too, so all three planes share this pipeline.
  always_comb begin
    foreach (pixels[index]) begin
      case (operation)
        LOAD_TAPS: pixels[index] = read_taps_i[index];
        LOAD_ESTIMATE, ADD_TO_ESTIMATE: begin
          pixels[index] = PIXEL_BITS'(read_estimates_i[index]) <<< ESTIMATE_SHIFT;
        end
        default: pixels[index] = PIXEL_BITS'(read_samples_i[index]) <<< SAMPLE_SHIFT;
      endcase
    end
  end

  sf_border_ramp #(
      .SIZE(SIZE), .COUNT(2 * LANES), .BITS(PIXEL_BITS)
  ) u_ramp (
      .clk_i, .enable_i(operation == LOAD_IMAGE), .length_i(columns_i.count[POSITION_BITS:0]),
      .index_i(ramp_column), .is_first_i(ramp_column <= column_t'(instruction_i.is_chroma)),
      .clear_i(1'b0), .values_i(pixels), .values_o(extended)
  );

  for (genvar index = 0; index < 2 * LANES; index++) begin : gen_value
    logic is_inside_row_q, is_inside, has_value_q;
    logic signed [OUT_BITS-1:0] pixel, addend_q;
    logic signed [IN_BITS-1:0] sum_q;

    assign is_inside = is_inside_row_q && is_inside_column_q;
    assign pixel = OUT_BITS'(extended[index]);

    always_ff @(posedge clk_i) begin
      is_inside_row_q <= is_in_span(2 * LANES * int'(mask_group) + index, rows_i, SIZE);
      case (operation)
        LOAD_TAPS: {has_value_q, addend_q} <= {1'b0, is_inside ? pixel <<< TAP_SHIFT : '0};
        LOAD_IMAGE: {has_value_q, addend_q} <= {1'b0, is_inside_row_q ? pixel : '0};
        RESET_IMAGE: {has_value_q, addend_q} <= {!is_inside, is_inside ? pixel : '0};
        LOAD_ESTIMATE: {has_value_q, addend_q} <= {1'b0, pixel};
        SUBTRACT_FROM_IMAGE: {has_value_q, addend_q} <= {is_inside, is_inside ? pixel : '0};
        ADD_TO_ESTIMATE: begin
          {has_value_q, addend_q} <= {1'b1, pixel | OUT_BITS'(2 ** ESTIMATE_SHIFT / 2)};
        end
        // STORE_BLUR drops as many bits as an estimate does.
        STORE_RESULT, STORE_BLUR: begin
          has_value_q <= 1'b1;
          addend_q <= operation == STORE_RESULT && instruction_i.is_chroma
              ? OUT_BITS'(2 ** SAMPLE_SHIFT / 2) : OUT_BITS'(2 ** ESTIMATE_SHIFT / 2);
        end
        default: {has_value_q, addend_q} <= {1'b1, OUT_BITS'(0)};
      endcase
      sum_q <= (has_value_q ? values_i[index] : '0) + IN_BITS'(addend_q);
      values_o[index] <= OUT_BITS'(saturate(64'(sum_q), OUT_BITS));
    end
  end
endmodule

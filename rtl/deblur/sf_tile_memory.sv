// A tile's four planes: the kernel's taps, the observed brightness, the chroma and the estimate.
//
// The lanes access one column of a group of rows. The streams access one pixel, or one input beat.
// The restored chroma overwrites the observed chroma.
//
// Handshake: none. The lanes and the streams never write one plane at the same time.
// Latency: sf_deblur_pkg::READ_LATENCY cycles for a read, and 2 cycles for a write.
module sf_tile_memory
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    parameter int LANES = 2,
    parameter int MAX_KERNEL = 8,
    localparam int INDEX_BITS = $clog2(SIZE),
    localparam int GROUP_BITS = $clog2(SIZE / 2 / LANES)
) (
    input logic clk_i,
    input logic is_chroma_i,  // the lanes access the chroma and its taps
    input logic is_streaming_i,  // the pixel ports are in use, and not the lanes' ports

    // From sf_tile_loader.
    input logic                  tap_enable_i,
    input logic [INDEX_BITS-1:0] tap_row_i,
    input logic [INDEX_BITS-1:0] tap_column_i,
    input tap_t                  taps_i[2],  // for the brightness and for the chroma
    input logic                  beat_enable_i,
    input logic [INDEX_BITS-1:0] beat_row_i,
    input logic [INDEX_BITS-1:0] beat_column_i,  // of its first pixel
    input sample_t               beat_brightness_i[BEAT_PIXELS],
    input sample_t               beat_chroma_i[BEAT_PIXELS],

    // The lanes' ports.
    input  logic [GROUP_BITS-1:0] read_group_i,
    input  logic [INDEX_BITS-1:0] read_column_i,
    output tap_t                  read_taps_o[2*LANES],
    output sample_t               read_samples_o[2*LANES],
    output estimate_t             read_estimates_o[2*LANES],
    input  logic                  write_enable_i,
    input  logic [GROUP_BITS-1:0] write_group_i,
    input  logic [INDEX_BITS-1:0] write_column_i,
    input  sample_t               write_samples_i[2*LANES],
    input  estimate_t             write_estimates_i[2*LANES],

    // The pixel ports.
    input  logic [INDEX_BITS-1:0] pixel_read_row_i,
    input  logic [INDEX_BITS-1:0] pixel_read_column_i,
    output estimate_t             pixel_estimate_o,
    output sample_t               pixel_chroma_o[2],
    input  logic                  pixel_write_enable_i,
    input  logic [INDEX_BITS-1:0] pixel_write_row_i,
    input  logic [INDEX_BITS-1:0] pixel_write_column_i,
    input  estimate_t             pixel_estimate_i
);
  localparam int ROWS = 2 * LANES, ROW_BITS = $clog2(ROWS), PHASE_BITS = $clog2(BEAT_PIXELS);
  // The chroma's kernel is two columns wider than the brightness's.
  localparam int TAP_GROUP_BITS = $clog2(MAX_KERNEL / ROWS);
  localparam int TAP_COLUMN_BITS = $clog2(2 * MAX_KERNEL);
  localparam int BEAT_ADDRESS_BITS = GROUP_BITS + INDEX_BITS - PHASE_BITS;

  // Returns a mask of the row within its group, or zeros if `enable` is low.
  function automatic logic [ROWS-1:0] select_row(input logic enable,
                                                 input logic [ROW_BITS-1:0] row);
    return ROWS'(enable) << row;
  endfunction

  logic [GROUP_BITS+INDEX_BITS-1:0] read_address, lane_address, beat_address, pixel_address;
  logic [ROW_BITS-1:0] output_row;
  logic [PHASE_BITS-1:0] output_phase;
  logic [ROWS-1:0] beat_rows;
  logic [2*TAP_BITS-1:0] new_taps[ROWS][1], taps[ROWS][1];
  logic [SAMPLE_BITS-1:0] new_brightness[ROWS][BEAT_PIXELS], brightness[ROWS][BEAT_PIXELS];
  logic [SAMPLE_BITS-1:0] new_chroma[ROWS][BEAT_PIXELS], chroma[ROWS][BEAT_PIXELS];
  logic [ESTIMATE_BITS-1:0] new_estimates[ROWS][1], estimates[ROWS][1];

  assign read_address = is_streaming_i
      ? {pixel_read_row_i[INDEX_BITS-1:ROW_BITS], pixel_read_column_i}
      : {read_group_i, read_column_i};
  assign lane_address = {write_group_i, write_column_i};
  assign beat_address = {beat_row_i[INDEX_BITS-1:ROW_BITS], beat_column_i};
  assign pixel_address = {pixel_write_row_i[INDEX_BITS-1:ROW_BITS], pixel_write_column_i};
  assign beat_rows = select_row(beat_enable_i, beat_row_i[ROW_BITS-1:0]);

  for (genvar row = 0; row < ROWS; row++) begin : gen_row
    assign new_taps[row][0] = {taps_i[1], taps_i[0]};
    assign new_estimates[row][0] = is_streaming_i ? pixel_estimate_i : write_estimates_i[row];
    for (genvar phase = 0; phase < BEAT_PIXELS; phase++) begin : gen_phase
      assign new_brightness[row][phase] = beat_brightness_i[phase];
      assign new_chroma[row][phase] = is_chroma_i ? write_samples_i[row] : beat_chroma_i[phase];
    end

    always_ff @(posedge clk_i) begin
      read_taps_o[row] <= tap_t'(is_chroma_i ? taps[row][0] >> TAP_BITS : taps[row][0]);
      read_samples_o[row] <=
          is_chroma_i ? chroma[row][output_phase] : brightness[row][output_phase];
      read_estimates_o[row] <= estimates[row][0];
    end
  end

  sf_delay #(
      .WIDTH(ROW_BITS + PHASE_BITS), .CYCLES(READ_LATENCY - 1)
  ) u_output_index (
      .clk_i, .data_i({pixel_read_row_i[ROW_BITS-1:0], read_address[PHASE_BITS-1:0]}),
      .data_o({output_row, output_phase})
  );

  always_ff @(posedge clk_i) begin
    pixel_estimate_o <= estimates[output_row][0];
    pixel_chroma_o[0] <= chroma[output_row][{output_phase[PHASE_BITS-1:1], 1'b0}];
    pixel_chroma_o[1] <= chroma[output_row][{output_phase[PHASE_BITS-1:1], 1'b1}];
  end

  sf_plane #(
      .BITS(2 * TAP_BITS), .ROWS(ROWS), .COLUMNS(1), .ADDRESS_BITS(TAP_GROUP_BITS + TAP_COLUMN_BITS)
  ) u_taps (
      .clk_i, .write_rows_i(select_row(tap_enable_i, tap_row_i[ROW_BITS-1:0])),
      .write_columns_i(1'b1),
      .write_address_i({tap_row_i[ROW_BITS+:TAP_GROUP_BITS], tap_column_i[TAP_COLUMN_BITS-1:0]}),
      .write_values_i(new_taps),
      .read_address_i({read_group_i[TAP_GROUP_BITS-1:0], read_column_i[TAP_COLUMN_BITS-1:0]}),
      .read_values_o(taps)
  );
  sf_plane #(
      .BITS(SAMPLE_BITS), .ROWS(ROWS), .COLUMNS(BEAT_PIXELS), .ADDRESS_BITS(BEAT_ADDRESS_BITS)
  ) u_brightness (
      .clk_i, .write_rows_i(beat_rows), .write_columns_i('1),
      .write_address_i(BEAT_ADDRESS_BITS'(beat_address >> PHASE_BITS)),
      .write_values_i(new_brightness),
      .read_address_i(BEAT_ADDRESS_BITS'(read_address >> PHASE_BITS)), .read_values_o(brightness)
  );
  sf_plane #(
      .BITS(SAMPLE_BITS), .ROWS(ROWS), .COLUMNS(BEAT_PIXELS), .ADDRESS_BITS(BEAT_ADDRESS_BITS)
  ) u_chroma (
      .clk_i, .write_rows_i(is_chroma_i ? {ROWS{write_enable_i}} : beat_rows),
      .write_columns_i(is_chroma_i ? BEAT_PIXELS'(1) << write_column_i[PHASE_BITS-1:0] : '1),
      .write_address_i(
          BEAT_ADDRESS_BITS'((is_chroma_i ? lane_address : beat_address) >> PHASE_BITS)),
      .write_values_i(new_chroma),
      .read_address_i(BEAT_ADDRESS_BITS'(read_address >> PHASE_BITS)), .read_values_o(chroma)
  );
  sf_plane #(
      .BITS(ESTIMATE_BITS), .ROWS(ROWS), .COLUMNS(1), .ADDRESS_BITS(GROUP_BITS + INDEX_BITS)
  ) u_estimates (
      .clk_i,
      .write_rows_i({ROWS{write_enable_i && !is_chroma_i}}
          | select_row(pixel_write_enable_i, pixel_write_row_i[ROW_BITS-1:0])),
      .write_columns_i(1'b1), .write_address_i(is_streaming_i ? pixel_address : lane_address),
      .write_values_i(new_estimates), .read_address_i(read_address), .read_values_o(estimates)
  );
endmodule

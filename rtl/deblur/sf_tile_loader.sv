// Receives a tile's header, taps and pixels, and converts them for sf_tile_memory.
//
// The brightness is (R + G + B) / 3. The chroma is 4:2:2: an even column has (R - B) / 2 and an odd
// one has (R - 2 G + B) / 4, each the mean of that pair of columns. The chroma's kernel shares each
// odd column's taps between its neighbours, so it filters the two channels separately.
//
// Handshake: the sf_pkg rules. It takes a header while no tile is held, and then the taps and the
//   pixels independently. release_i ends the tile.
// Latency: one cycle for each beat, and two more for each row of taps.
module sf_tile_loader
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    localparam int INDEX_BITS = $clog2(SIZE)
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [63:0]               s_tile_tdata_i,
    input  logic                      s_tile_tvalid_i,
    output logic                      s_tile_tready_o,
    input  logic [TAP_BITS-1:0]       s_tap_tdata_i,
    input  logic                      s_tap_tvalid_i,
    output logic                      s_tap_tready_o,
    input  logic [24*BEAT_PIXELS-1:0] s_pixel_tdata_i,
    input  logic                      s_pixel_tvalid_i,
    output logic                      s_pixel_tready_o,

    output tile_t tile_o,
    output logic  has_taps_o,  // a tile is held, and all its taps have been received
    output logic  has_pixels_o,
    input  logic  release_i,

    // To sf_tile_memory.
    output logic                  tap_enable_o,
    output logic [INDEX_BITS-1:0] tap_row_o,
    output logic [INDEX_BITS-1:0] tap_column_o,
    output tap_t                  taps_o[2],
    output logic                  beat_enable_o,
    output logic [INDEX_BITS-1:0] beat_row_o,
    output logic [INDEX_BITS-1:0] beat_column_o,
    output sample_t               beat_brightness_o[BEAT_PIXELS],
    output sample_t               beat_chroma_o[BEAT_PIXELS]
);
  localparam int BEAT_LATENCY = 4, MID_GREY = 255;

  logic start_q, is_started_q, is_loading_taps, is_tap_step, is_beat_step;
  logic [INDEX_BITS-1:0] tap_row, tap_column, beat_row, beat_index;
  logic [INDEX_BITS:0] remaining_taps, remaining_beats;
  tap_t next_tap, tap_q, previous_tap_q;

  assign has_taps_o   = is_started_q && !is_loading_taps;
  assign has_pixels_o = is_started_q && !s_pixel_tready_o;

  always_ff @(posedge clk_i) begin
    if (s_tile_tready_o) tile_o <= s_tile_tdata_i;
    start_q <= s_tile_tready_o && s_tile_tvalid_i;
    s_tile_tready_o <= s_tile_tready_o ? !s_tile_tvalid_i : release_i;
    is_started_q <= start_q || (is_started_q && !release_i);
    if (!rst_ni) {s_tile_tready_o, start_q, is_started_q} <= 3'b100;
  end

  // A column is written when its right neighbour arrives. Each row ends with two zeros, which also
  // are the left neighbours of the next row.
  sf_span_scanner #(
      .BITS(INDEX_BITS)
  ) u_taps (
      .clk_i, .rst_ni, .start_i(start_q), .rows_i(get_kernel_span(tile_o.kernel_height, 0)),
      .columns_i(get_kernel_span(tile_o.kernel_width, 1)), .step_i(is_tap_step),
      .is_active_o(is_loading_taps), .row_o(tap_row), .column_o(tap_column),
      .remaining_columns_o(remaining_taps), .is_last_o()
  );

  assign s_tap_tready_o = is_loading_taps && remaining_taps > 2;
  assign is_tap_step = s_tap_tready_o ? s_tap_tvalid_i : is_loading_taps;
  assign next_tap = s_tap_tready_o ? s_tap_tdata_i : '0;

  always_ff @(posedge clk_i) begin
    if (is_tap_step) {tap_q, previous_tap_q} <= {next_tap, tap_q};
    if (start_q) {tap_q, previous_tap_q} <= '0;
    {tap_enable_o, tap_row_o, tap_column_o} <= {is_tap_step, tap_row, tap_column};
    taps_o[0] <= tap_q;
    taps_o[1] <= tap_column[0] ? '0 : tap_t'(saturate(
        64'(tap_q) + 64'(halve_to_odd(32'(previous_tap_q) + 32'(next_tap))), TAP_BITS));
  end

  sf_span_scanner #(
      .BITS(INDEX_BITS)
  ) u_beats (
      .clk_i, .rst_ni, .start_i(start_q), .rows_i({10'd0, 10'(tile_o.height)}),
      .columns_i({10'd0, (10'(tile_o.width) + 10'(BEAT_PIXELS - 1)) >> $clog2(BEAT_PIXELS)}),
      .step_i(is_beat_step), .is_active_o(s_pixel_tready_o), .row_o(beat_row),
      .column_o(beat_index), .remaining_columns_o(remaining_beats), .is_last_o()
  );
  sf_delay #(
      .WIDTH(1 + 2 * INDEX_BITS), .CYCLES(BEAT_LATENCY)
  ) u_beat_address (
      .clk_i, .data_i({is_beat_step, beat_row, beat_index << $clog2(BEAT_PIXELS)}),
      .data_o({beat_enable_o, beat_row_o, beat_column_o})
  );

  assign is_beat_step = s_pixel_tvalid_i && s_pixel_tready_o;

  logic [2:0][7:0] pixel_q[BEAT_PIXELS];  // red is element 0

  for (genvar index = 0; index < BEAT_PIXELS; index++) begin : gen_pixel
    localparam int EVEN = index / 2 * 2;

    logic is_repeated;  // an odd width repeats the last pixel, to complete its pair
    logic [23:0] pixel;
    logic signed [10:0] sum_q, pair_q[3], difference_q;
    logic signed [21:0] product_q;

    assign is_repeated = remaining_beats == 1 && int'(tile_o.width[1:0]) == EVEN + 1;
    assign pixel = is_repeated ? s_pixel_tdata_i[24*EVEN+:24] : s_pixel_tdata_i[24*index+:24];

    always_ff @(posedge clk_i) begin
      pixel_q[index] <= tile_o.is_colour ? pixel : {3{pixel[7:0]}};
      sum_q <= 11'(pixel_q[index][0]) + 11'(pixel_q[index][1]) + 11'(pixel_q[index][2]);
      product_q <= multiply_by_two_thirds(sum_q);
      beat_brightness_o[index] <= sample_t'(shift_rounded(64'(product_q), 10) - 64'(MID_GREY));
      foreach (pair_q[channel]) begin
        pair_q[channel] <= 11'(pixel_q[EVEN][channel]) + 11'(pixel_q[EVEN+1][channel]);
      end
      difference_q <= index == EVEN ? pair_q[0] - pair_q[2]
          : 11'(halve_to_odd(32'(pair_q[0]) - 2 * 32'(pair_q[1]) + 32'(pair_q[2])));
      beat_chroma_o[index] <= sample_t'(halve_to_odd(32'(difference_q)));
    end
  end
endmodule

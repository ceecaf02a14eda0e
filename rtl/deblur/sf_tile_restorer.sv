// Deblurs one tile after another, with no host work: the deconvolutions, and each stage's pass
// through a network accelerator, which is outside this module.
//
// A tile's height + kernel_height - 1 is at most SIZE, and so is its width + kernel_width - 1. Each
// side is at least 1, and the kernel's sides are at most MAX_KERNEL. Any taps and pixels are safe.
//
// Handshake: the sf_pkg rules. The next header is taken once the tile's last pixel has entered the
//   output FIFO.
// Latency: see docs/reference/tile-restorer.md.
module sf_tile_restorer
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,  // of the grid: a power of two from 16 to 512
    parameter int LANES = 2,  // a power of two, at least 2
    parameter int MAX_KERNEL = 8,  // a power of two from 4 * LANES to SIZE / 2, and at most 128
    parameter int NETWORK_ROWS = 16,  // rows that may be inside the network at once
    parameter int RAM_STYLE = sf_pkg::RAM_DEFAULT,  // of the two spectra
    parameter int PROGRAM_LENGTH = 2,
    parameter PROGRAM_FILE = "program.mem",
    parameter NOISE_FILE = "noise.mem"
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [63:0] s_tile_tdata_i,  // a tile_t
    input  logic        s_tile_tvalid_i,
    output logic        s_tile_tready_o,

    input  logic [15:0] s_tap_tdata_i,  // raster order; signed, with 14 fraction bits
    input  logic        s_tap_tvalid_i,
    output logic        s_tap_tready_o,

    input  logic [95:0] s_pixel_tdata_i,  // four {B, G, R} pixels of one row; grey uses only R
    input  logic        s_pixel_tvalid_i,
    output logic        s_pixel_tready_o,

    output logic [47:0] m_frame_tdata_o,  // an sf_pkg::frame_t for each stage, whose bank it is
    output logic        m_frame_tvalid_o,
    input  logic        m_frame_tready_i,

    output logic [7:0] m_network_tdata_o,  // the network's signed input
    output logic       m_network_tvalid_o,
    input  logic       m_network_tready_i,

    input  logic [7:0] s_network_tdata_i,  // the network's signed output
    input  logic       s_network_tvalid_i,
    output logic       s_network_tready_o,

    output logic [31:0] m_pixel_tdata_o,  // {brightness, B, G, R}
    output logic        m_pixel_tlast_o,  // the tile's last pixel
    output logic        m_pixel_tvalid_o,
    input  logic        m_pixel_tready_i
);
  localparam int INDEX_BITS = $clog2(SIZE), GROUP_BITS = $clog2(SIZE / 2 / LANES);

  if (SIZE < 16 || SIZE > 512 || SIZE != 2 ** INDEX_BITS) begin : gen_bad_size
    $error("%m: SIZE must be a power of two from 16 to 512");
  end
  if (LANES < 2 || LANES != 2 ** $clog2(LANES)) begin : gen_bad_lanes
    $error("%m: LANES must be a power of two, 2 or more");
  end
  if (MAX_KERNEL < 4 * LANES || MAX_KERNEL > SIZE / 2 || MAX_KERNEL > 128
      || MAX_KERNEL != 2 ** $clog2(MAX_KERNEL)) begin : gen_bad_max_kernel
    $error("%m: MAX_KERNEL must be a power of two from 4 * LANES to SIZE / 2, and at most 128");
  end

  typedef logic [INDEX_BITS-1:0] index_t;

  tile_t tile;
  instruction_t instruction;
  span_t rows, columns;
  logic [15:0] stage;
  logic has_taps, has_pixels, release_tile, start, is_pass_done, is_stage_done, is_sending_done;
  logic is_stage, is_sending;

  logic tap_enable, beat_enable, write_enable, pixel_write_enable;
  index_t tap_row, tap_column, beat_row, beat_column, read_column, write_column;
  index_t stage_row, stage_column, send_row, send_column, pixel_write_row, pixel_write_column;
  logic [GROUP_BITS-1:0] read_group, write_group;
  tap_t taps[2], read_taps[2*LANES];
  sample_t beat_brightness[BEAT_PIXELS], beat_chroma[BEAT_PIXELS], pixel_chroma[2];
  sample_t read_samples[2*LANES], write_samples[2*LANES];
  estimate_t read_estimates[2*LANES], write_estimates[2*LANES], pixel_estimate, corrected_estimate;

  assign is_stage   = instruction.operation == RUN_NETWORK;
  assign is_sending = instruction.operation == SEND_PIXELS;

  sf_tile_loader #(
      .SIZE(SIZE)
  ) u_loader (
      .clk_i, .rst_ni, .s_tile_tdata_i, .s_tile_tvalid_i, .s_tile_tready_o, .s_tap_tdata_i,
      .s_tap_tvalid_i, .s_tap_tready_o, .s_pixel_tdata_i, .s_pixel_tvalid_i, .s_pixel_tready_o,
      .tile_o(tile), .has_taps_o(has_taps), .has_pixels_o(has_pixels), .release_i(release_tile),
      .tap_enable_o(tap_enable), .tap_row_o(tap_row), .tap_column_o(tap_column), .taps_o(taps),
      .beat_enable_o(beat_enable), .beat_row_o(beat_row), .beat_column_o(beat_column),
      .beat_brightness_o(beat_brightness), .beat_chroma_o(beat_chroma)
  );
  sf_tile_sequencer #(
      .SIZE(SIZE), .PROGRAM_LENGTH(PROGRAM_LENGTH), .PROGRAM_FILE(PROGRAM_FILE),
      .NOISE_FILE(NOISE_FILE)
  ) u_sequencer (
      .clk_i, .rst_ni, .tile_i(tile), .has_taps_i(has_taps), .has_pixels_i(has_pixels),
      .release_o(release_tile), .start_o(start), .instruction_o(instruction), .rows_o(rows),
      .columns_o(columns), .stage_o(stage),
      .done_i(is_pass_done || is_stage_done || is_sending_done)
  );
  sf_tile_memory #(
      .SIZE(SIZE), .LANES(LANES), .MAX_KERNEL(MAX_KERNEL)
  ) u_memory (
      .clk_i, .is_chroma_i(instruction.is_chroma), .is_streaming_i(is_stage || is_sending),
      .tap_enable_i(tap_enable), .tap_row_i(tap_row), .tap_column_i(tap_column), .taps_i(taps),
      .beat_enable_i(beat_enable), .beat_row_i(beat_row), .beat_column_i(beat_column),
      .beat_brightness_i(beat_brightness), .beat_chroma_i(beat_chroma),
      .read_group_i(read_group), .read_column_i(read_column), .read_taps_o(read_taps),
      .read_samples_o(read_samples), .read_estimates_o(read_estimates),
      .write_enable_i(write_enable), .write_group_i(write_group), .write_column_i(write_column),
      .write_samples_i(write_samples), .write_estimates_i(write_estimates),
      .pixel_read_row_i(is_stage ? stage_row : send_row),
      .pixel_read_column_i(is_stage ? stage_column : send_column),
      .pixel_estimate_o(pixel_estimate), .pixel_chroma_o(pixel_chroma),
      .pixel_write_enable_i(pixel_write_enable), .pixel_write_row_i(pixel_write_row),
      .pixel_write_column_i(pixel_write_column), .pixel_estimate_i(corrected_estimate)
  );
  sf_deconvolver #(
      .SIZE(SIZE), .LANES(LANES), .RAM_STYLE(RAM_STYLE)
  ) u_deconvolver (
      .clk_i, .rst_ni, .start_i(start && !is_stage && !is_sending), .instruction_i(instruction),
      .rows_i(rows), .columns_i(columns), .done_o(is_pass_done),
      .read_group_o(read_group), .read_column_o(read_column), .read_taps_i(read_taps),
      .read_samples_i(read_samples), .read_estimates_i(read_estimates),
      .write_enable_o(write_enable), .write_group_o(write_group), .write_column_o(write_column),
      .write_samples_o(write_samples), .write_estimates_o(write_estimates)
  );
  sf_network_port #(
      .SIZE(SIZE), .PENDING(NETWORK_ROWS * SIZE)
  ) u_network_port (
      .clk_i, .rst_ni, .start_i(start && is_stage), .stage_i(stage), .rows_i(rows),
      .columns_i(columns), .input_gain_i(instruction.constant),
      .output_gain_i(instruction.output_gain), .done_o(is_stage_done),
      .read_row_o(stage_row), .read_column_o(stage_column), .read_estimate_i(pixel_estimate),
      .write_enable_o(pixel_write_enable), .write_row_o(pixel_write_row),
      .write_column_o(pixel_write_column), .write_estimate_o(corrected_estimate),
      .m_frame_tdata_o, .m_frame_tvalid_o, .m_frame_tready_i, .m_network_tdata_o,
      .m_network_tvalid_o, .m_network_tready_i, .s_network_tdata_i, .s_network_tvalid_i,
      .s_network_tready_o
  );
  sf_tile_sender #(
      .SIZE(SIZE)
  ) u_sender (
      .clk_i, .rst_ni, .start_i(start && is_sending), .is_colour_i(tile.is_colour), .rows_i(rows),
      .columns_i(columns), .done_o(is_sending_done), .read_row_o(send_row),
      .read_column_o(send_column), .read_estimate_i(pixel_estimate), .read_chroma_i(pixel_chroma),
      .m_tdata_o(m_pixel_tdata_o), .m_tlast_o(m_pixel_tlast_o), .m_tvalid_o(m_pixel_tvalid_o),
      .m_tready_i(m_pixel_tready_i)
  );
endmodule

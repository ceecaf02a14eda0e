// Converts the estimate and the restored chroma to 8-bit pixels, and sends them in raster order.
//
// With the chroma channels U and V of sf_tile_loader, R and B are the brightness + 2 V / 3 +- U,
// and G is the brightness - 4 V / 3. A beat is {brightness, B, G, R}.
//
// Handshake: the sf_pkg rules, one beat per cycle. Pulse start_i, and keep the other inputs
//   constant until done_o pulses, when the last pixel enters the output FIFO.
// Latency: LATENCY + 3 cycles from start_i to the first pixel.
module sf_tile_sender
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    localparam int INDEX_BITS = $clog2(SIZE)
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic  start_i,
    input  logic  is_colour_i,
    input  span_t rows_i,
    input  span_t columns_i,
    output logic  done_o,

    // The pixel read port of sf_tile_memory.
    output logic [INDEX_BITS-1:0] read_row_o,
    output logic [INDEX_BITS-1:0] read_column_o,
    input  estimate_t             read_estimate_i,
    input  sample_t               read_chroma_i[2],

    output logic [31:0] m_tdata_o,
    output logic        m_tlast_o,
    output logic        m_tvalid_o,
    input  logic        m_tready_i
);
  localparam int LATENCY = READ_LATENCY + 4;
  localparam int SAMPLE_SHIFT = ESTIMATE_FRACTION - SAMPLE_FRACTION;
  // Mid-grey, and the half level that rounds the result.
  localparam int OFFSET = 128 << ESTIMATE_FRACTION;

  // An estimate and the offset are below 384 levels, and the chroma adds at most 214.
  typedef logic signed [ESTIMATE_BITS+1:0] level_t;

  logic is_reading, is_step, is_last_read, is_last, has_room;
  logic [LATENCY:1] valid_q;  // by cycles since the read
  logic signed [21:0] product_q;
  level_t brightness_q[2], first_q[2], second_q, levels_q[4];
  logic [3:0][7:0] pixel_q;

  assign is_step = is_reading && has_room;
  assign done_o  = valid_q[LATENCY] && is_last;

  always_ff @(posedge clk_i) begin
    valid_q <= {valid_q[LATENCY-1:1], is_step};
    brightness_q <= '{level_t'(read_estimate_i) + level_t'(OFFSET), brightness_q[0]};
    first_q <= '{is_colour_i ? level_t'(read_chroma_i[0]) <<< SAMPLE_SHIFT : '0, first_q[0]};
    product_q <= multiply_by_two_thirds(11'(read_chroma_i[1]) <<< SAMPLE_SHIFT);
    second_q <= is_colour_i ? level_t'(shift_rounded(64'(product_q), 10)) : '0;
    levels_q[0] <= brightness_q[1] + second_q + first_q[1];
    levels_q[1] <= brightness_q[1] - (second_q <<< 1);
    levels_q[2] <= brightness_q[1] + second_q - first_q[1];
    levels_q[3] <= brightness_q[1];
    foreach (levels_q[channel]) begin
      if (levels_q[channel] < 0) pixel_q[channel] <= '0;
      else if (levels_q[channel] >= level_t'(2 * OFFSET)) pixel_q[channel] <= '1;
      else pixel_q[channel] <= levels_q[channel][ESTIMATE_FRACTION+:8];
    end
    if (!rst_ni) valid_q <= '0;
  end

  sf_span_scanner #(
      .BITS(INDEX_BITS)
  ) u_reads (
      .clk_i, .rst_ni, .start_i, .rows_i, .columns_i, .step_i(is_step), .is_active_o(is_reading),
      .row_o(read_row_o), .column_o(read_column_o), .remaining_columns_o(), .is_last_o(is_last_read)
  );
  sf_delay #(
      .WIDTH(1), .CYCLES(LATENCY)
  ) u_last (
      .clk_i, .data_i(is_last_read), .data_o(is_last)
  );
  sf_fifo #(
      .WIDTH(33), .DEPTH(16), .RESERVE(LATENCY + 1)
  ) u_pixels (
      .clk_i, .rst_ni, .s_tdata_i({is_last, pixel_q}), .s_tvalid_i(valid_q[LATENCY]), .s_tready_o(),
      .s_ready_next_o(), .room_o(has_room), .m_tdata_o({m_tlast_o, m_tdata_o}), .m_tvalid_o,
      .m_tready_i
  );
endmodule

// Counts the parts of a width converter's wide beats: PARTS in each, but the last wide beat of a
// pixel has only those that remain of the pixel's PIXEL_PARTS.
//
// Handshake: none. increment_i selects the next part.
// Latency: 1 cycle from increment_i to the outputs.
module sf_part_counter #(
    parameter int PARTS = 3,
    parameter int PIXEL_PARTS = 7
) (
    input logic clk_i,
    input logic rst_ni,
    input logic increment_i,

    output logic [sf_pkg::get_index_bits(PARTS)-1:0] part_o,  // index within the wide beat
    output logic                                     last_o  // last part of the wide beat
);
  logic last_part, last_in_pixel, ends_early;

  assign ends_early = PIXEL_PARTS % PARTS != 0 && last_in_pixel;
  assign last_o = last_part || ends_early;

  sf_counter #(
      .COUNT(PARTS)
  ) u_parts (
      .clk_i, .rst_ni(rst_ni && !(increment_i && ends_early)), .increment_i,
      .index_o(part_o), .last_o(last_part)
  );
  sf_counter #(
      .COUNT(PIXEL_PARTS)
  ) u_pixel_parts (
      .clk_i, .rst_ni, .increment_i, .index_o(), .last_o(last_in_pixel)
  );
endmodule

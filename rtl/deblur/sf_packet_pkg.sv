// The tile packets that the host and the real-time deblurrer exchange.
//
// An input packet is a header beat, the kernel's taps and the pixels. An output packet is the
// restored pixels and, if the header requests it, the edge map. Each row of taps, pixels or edge
// strengths starts a new beat. A beat holds 6 taps, 4 colour pixels, or 12 grey pixels or strengths.
package sf_packet_pkg;

  localparam int PACKET_BEAT_BITS = 96;
  localparam int PACKET_SIZE_BITS = 10;  // of the largest height or width of a tile
  // In the DMA shell's frame header, this bank selects tile packets instead of a network frame.
  localparam logic [15:0] PACKET_BANK = 16'hffff;

  // The lowest bits of a header beat. The lowest 64 are the header of sf_tile_restorer.
  typedef struct packed {
    logic        has_edges;
    logic [6:0]  reserved;
    logic        is_colour;
    logic [7:0]  noise;
    logic [7:0]  kernel_height;
    logic [7:0]  kernel_width;
    logic [15:0] height;
    logic [15:0] width;
  } packet_header_t;

  // Returns the number of 4-pixel groups in a row of `width` pixels.
  function automatic logic [PACKET_SIZE_BITS-1:0] count_pixel_groups(input logic [15:0] width);
    return PACKET_SIZE_BITS'((width + 16'd3) >> 2);
  endfunction

endpackage

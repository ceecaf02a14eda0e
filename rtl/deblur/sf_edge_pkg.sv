// Types and constants of the edge engine. Its golden model is apps/deblur/edge_engine.py.
//
// Terms:
//   - Level n: the image at 1 / 2**n of its height and width, rounded up.
//   - Pass: one frame through the network, on one level and with its own weight bank.
//   - Logit: the sum of the passes' outputs at level 1, in units of 1/128, without the prior.
//   - Tagged pixels: a raster-order stream without back-pressure. A tag_t accompanies each pixel.
package sf_edge_pkg;

  localparam int MAX_PASSES = 8, MAX_LEVEL = 6;
  localparam int PASS_BORDER = 4;  // repeated pixels around a pass's input
  localparam int RIDGE_BORDER = 2;  // half of the thinning window
  localparam int IMAGE_BITS = 9;  // a level-1 pixel is from -128 to 128
  localparam int TERM_BITS = 10;  // a network output of 1 LSB is 4 logit units

  typedef struct packed {
    logic [15:0] height;
    logic [15:0] width;
  } size_t;

  typedef struct packed {
    logic valid;
    logic last_row;
    logic last_column;
  } tag_t;

  // The step across a ridge, in the order of the golden model.
  typedef enum logic [1:0] {STEP_RIGHT, STEP_DOWN, STEP_DOWN_RIGHT, STEP_DOWN_LEFT} direction_e;

  // Returns ceil(length / 2**shift).
  function automatic logic [15:0] reduce_length(input logic [15:0] length, input int shift);
    return (length + 16'((1 << shift) - 1)) >> shift;
  endfunction

  function automatic size_t reduce_size(input size_t size, input int level);
    return {reduce_length(size.height, level), reduce_length(size.width, level)};
  endfunction

  function automatic size_t add_border(input size_t size, input int border);
    return {size.height + 16'(2 * border), size.width + 16'(2 * border)};
  endfunction

endpackage

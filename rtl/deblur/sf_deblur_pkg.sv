// Number formats, types and functions of sf_tile_restorer and its submodules.
//
// Terms:
//   - Grid: the periodic SIZE x SIZE domain of the DFT. The image and the kernel's origin are at
//     row 0 and column 0, so negative indices wrap.
//   - Level: a step of an 8-bit pixel. Zero is mid-grey (127.5 levels), or no colour.
//   - Lane: one FFT pipeline. Element 2 * lane of an array is its real part, and the next element
//     its imaginary part. In a row pass, those are two consecutive rows.
//   - Group: the 2 * LANES rows, or the LANES columns, that the lanes process at once.
//   - Position: a value's cycle within its transform, from 0 to SIZE - 1.
package sf_deblur_pkg;

  // Each *_FRACTION is a number of fraction bits.
  localparam int SAMPLE_BITS = 9, SAMPLE_FRACTION = 1;  // an observed pixel, to +-128 levels
  localparam int ESTIMATE_BITS = 12, ESTIMATE_FRACTION = 3;  // a restored pixel, to +-256 levels
  // A row pair's DFT, divided by SIZE. Estimates give at most 256 * sqrt(2) < 512 levels.
  localparam int SPECTRUM_BITS = 17, SPECTRUM_FRACTION = 7;
  localparam int TAP_BITS = 16, TAP_FRACTION = 14;
  localparam int BLUR_BITS = 13, BLUR_FRACTION = 11;  // the kernel's transfer function
  localparam int FILTER_BITS = 18, FILTER_FRACTION = 12;  // a frequency response, to +-32
  localparam int TWIDDLE_BITS = 18, TWIDDLE_FRACTION = 16;
  localparam int CONSTANT_BITS = 26, CONSTANT_FRACTION = 18;  // a prior's weight, or a gain
  localparam int STEP_BITS = 8;  // a border step's size, with 4 fraction bits
  localparam int CODE_BITS = 8;  // the network's input and output
  localparam int BEAT_PIXELS = 4;

  localparam int MULTIPLIER_LATENCY = 4;  // of sf_complex_multiplier
  localparam int RAMP_LATENCY = 4;  // of sf_border_ramp
  localparam int READ_LATENCY = 4;  // of sf_tile_memory and sf_transposition_memory

  typedef logic signed [SAMPLE_BITS-1:0] sample_t;
  typedef logic signed [ESTIMATE_BITS-1:0] estimate_t;
  typedef logic signed [SPECTRUM_BITS-1:0] spectrum_t;
  typedef logic signed [TAP_BITS-1:0] tap_t;
  typedef logic [CONSTANT_BITS-1:0] constant_t;

  // Tile header: one beat per tile, on a stream of its own.
  typedef struct packed {
    logic [6:0]  reserved;
    logic        is_colour;
    logic [7:0]  noise;  // the standard deviation, in 1024ths of full scale
    logic [7:0]  kernel_height;
    logic [7:0]  kernel_width;
    logic [15:0] height;
    logic [15:0] width;
  } tile_t;

  // K is the kernel's transfer function, and R is the prior's weight by frequency.
  typedef enum logic [3:0] {
    // Row passes.
    LOAD_TAPS,  // the kernel, and zeros around it
    LOAD_IMAGE,  // the image, and a ramp from each row's last pixel to its first
    RESET_IMAGE,  // the image, and the previous values around it
    LOAD_ESTIMATE,
    SUBTRACT_FROM_IMAGE,  // the image minus the previous values, and zeros around it
    STORE_RESULT,  // as the estimate, or as the restored chroma
    ADD_TO_ESTIMATE,
    // Column passes.
    STORE_BLUR = 8,  // as K
    APPLY_BLUR,  // K
    STEP_BORDER,  // 1 - step * R / (|K|^2 + R)
    APPLY_INVERSE,  // conj(K) / (|K|^2 + R)
    // Streams.
    RUN_NETWORK,
    SEND_PIXELS
  } operation_e;

  // The rows that a pass reads. The latent rows are those that contribute to the blurred image.
  typedef enum logic [1:0] {WINDOW_KERNEL, WINDOW_IMAGE, WINDOW_LATENT, WINDOW_GRID} window_e;

  typedef struct packed {
    operation_e           operation;
    window_e              window;
    logic                 has_ramp;  // a column pass fills the other rows with a ramp, not zeros
    logic                 is_chroma;  // it works on the chroma plane, and a grey tile skips it
    logic [STEP_BITS-1:0] step;
    constant_t            constant;  // the prior's weight, or the gain to the network's input
    constant_t            output_gain;  // from the network's output to an estimate
  } instruction_t;

  // Consecutive rows or columns, modulo SIZE.
  typedef struct packed {
    logic [9:0] first;
    logic [9:0] count;
  } span_t;

  function automatic bit is_in_span(input int index, input span_t span, input int size);
    return (10'(index) - span.first & 10'(size - 1)) < span.count;
  endfunction

  // Returns the rows of a kernel of `length` rows, or its columns plus `margin` on each side.
  function automatic span_t get_kernel_span(input logic [7:0] length, input int margin);
    return '{first: -(10'(length[7:1]) + 10'(margin)), count: 10'(length) + 10'(2 * margin)};
  endfunction

  // Clips `value` to the range of a signed integer of `bits` bits.
  function automatic longint saturate(input longint value, input int bits);
    if (value >>> (bits - 1) == value >>> 63) return value;
    return value < 0 ? -(64'sd1 << (bits - 1)) : (64'sd1 << (bits - 1)) - 1;
  endfunction

  // Divides `value` by 2**bits, and rounds half up.
  function automatic longint shift_rounded(input longint value, input int bits);
    return (value >>> bits) + longint'(value[bits-1]);
  endfunction

  // Divides `value` by 2, and rounds a tie to the odd neighbour. That needs no adder and has no
  // bias. A bias is the same at each frequency, so it would add up in one column of pixels.
  function automatic int halve_to_odd(input int value);
    return value >>> 1 | value & 1;
  endfunction

  // Multiplies `value` by 2 / 3, for the conversions between RGB and brightness and chroma.
  function automatic logic signed [21:0] multiply_by_two_thirds(input logic signed [10:0] value);
    return 22'(value) * 22'sd683;  // the product has 10 more fraction bits
  endfunction

  // Returns cos(2 pi * index / period), rounded to TWIDDLE_FRACTION bits. `period` is a power of
  // two. It sums the Taylor series with 30 fraction bits, so that elaboration needs no reals.
  function automatic int get_cosine(input int index, input int period);
    int folded = index & (period - 1);
    bit is_negative;
    longint angle, term = 64'sd1 << 30, sum = term;
    if (2 * folded > period) folded = period - folded;
    is_negative = 4 * folded > period;
    if (is_negative) folded = period / 2 - folded;
    angle = 64'sd6746518852 * longint'(folded) / longint'(period);
    for (longint order = 2; order <= 16; order += 2) begin
      term = -((term * (angle * angle >>> 30)) >>> 30) / (order * (order - 1));
      sum += term;
    end
    sum = shift_rounded(sum, 30 - TWIDDLE_FRACTION);
    return int'(is_negative ? -sum : sum);
  endfunction

  // Returns the cycles from a position's input to the same position's output in sf_fft.
  function automatic int get_fft_latency(input int size);
    return size - 1 + $clog2(size) + MULTIPLIER_LATENCY * (($clog2(size) - 1) / 2);
  endfunction

endpackage

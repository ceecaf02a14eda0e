// Steps through the program for each tile: decodes each instruction, starts it and waits for it.
//
// Decoding multiplies the instruction's constants by the factors of the tile's noise level, and
// resolves its window to rows and columns. The kernel's passes run while the pixels arrive.
//
// Handshake: start_o pulses once for each instruction that runs, and done_i ends it. The other
//   outputs are constant from 2 cycles before start_o until done_i.
// Latency: DECODE_CYCLES + 2 cycles from done_i to the next start_o.
module sf_tile_sequencer
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    parameter int PROGRAM_LENGTH = 2,
    parameter PROGRAM_FILE = "program.mem",  // an instruction_t for each instruction
    parameter NOISE_FILE = "noise.mem"  // a factors_t for each of the 256 noise levels
) (
    input logic clk_i,
    input logic rst_ni,

    input  tile_t tile_i,
    input  logic  has_taps_i,
    input  logic  has_pixels_i,
    output logic  release_o,  // the tile's last instruction is done

    output logic         start_o,
    output instruction_t instruction_o,
    output span_t        rows_o,
    output span_t        columns_o,
    output logic [15:0]  stage_o,  // the number of earlier RUN_NETWORK instructions
    input  logic         done_i
);
  localparam int DECODE_CYCLES = 6, FACTOR_BITS = 22, FACTOR_FRACTION = 12;
  localparam int PRODUCT_BITS = CONSTANT_BITS + FACTOR_BITS;
  // The network also denoises up to this many latent pixels outside the image, on each side.
  localparam int NETWORK_MARGIN = 2;

  typedef logic [FACTOR_BITS-1:0] factor_t;
  typedef struct packed {
    factor_t prior_weight, colour_weight, contrast, inverse_contrast;
  } factors_t;

  // Returns `length` pixels, and those that the kernel blurs into them, to at most `margin` a side.
  function automatic span_t get_latent_span(input logic [9:0] length, input logic [7:0] taps,
                                            input int margin);
    logic [9:0] leading = (10'(taps) - 10'd1) >> 1, trailing = 10'(taps[7:1]);
    if (int'(leading) > margin) leading = 10'(margin);
    if (int'(trailing) > margin) trailing = 10'(margin);
    return '{first: -leading, count: leading + length + trailing};
  endfunction

  function automatic constant_t limit_constant(input logic [PRODUCT_BITS-1:0] product);
    if (product >> (FACTOR_FRACTION + CONSTANT_BITS) != 0) return '1;
    return constant_t'(product >> FACTOR_FRACTION);
  endfunction

  logic [sf_pkg::get_index_bits(PROGRAM_LENGTH)-1:0] address[1];
  logic [$bits(instruction_t)-1:0] instruction_word[1];
  logic [$bits(factors_t)-1:0] factors_word[1];
  instruction_t instruction;
  factors_t factors;
  factor_t factor_q;
  logic [PRODUCT_BITS-1:0] constant_q, output_gain_q;
  logic [2:0] decode_cycles_q;
  logic is_running_q, is_decoded, is_skipped, is_last, advance;
  logic [9:0] height, width;

  sf_counter #(
      .COUNT(PROGRAM_LENGTH)
  ) u_address (
      .clk_i, .rst_ni, .increment_i(advance), .index_o(address[0]), .last_o(is_last)
  );
  sf_rom #(
      .WIDTH($bits(instruction_t)), .DEPTH(PROGRAM_LENGTH), .FILE(PROGRAM_FILE)
  ) u_program (
      .clk_i, .enable_i(1'b1), .address_i(address), .data_o(instruction_word)
  );
  sf_rom #(
      .WIDTH($bits(factors_t)), .DEPTH(256), .FILE(NOISE_FILE)
  ) u_noise (
      .clk_i, .enable_i(1'b1), .address_i('{tile_i.noise}), .data_o(factors_word)
  );

  assign instruction = instruction_word[0];
  assign factors = factors_word[0];
  assign {height, width} = {10'(tile_i.height), 10'(tile_i.width)};
  assign is_decoded = decode_cycles_q == 3'(DECODE_CYCLES);
  assign is_skipped = instruction.is_chroma && !tile_i.is_colour;
  assign advance = done_i || (is_decoded && is_skipped);
  assign release_o = done_i && is_last;

  always_ff @(posedge clk_i) begin
    if (!is_decoded) decode_cycles_q <= decode_cycles_q + 1'b1;
    if (advance || !has_taps_i) decode_cycles_q <= '0;
    start_o <= is_decoded && !is_skipped && !start_o && !is_running_q
        && (has_pixels_i || instruction.window == WINDOW_KERNEL);
    if (start_o || done_i) is_running_q <= start_o;
    if (done_i && instruction.operation == RUN_NETWORK) stage_o <= stage_o + 1'b1;
    if (!has_taps_i) stage_o <= '0;
    if (!rst_ni) {decode_cycles_q, start_o, is_running_q} <= '0;
  end

  always_ff @(posedge clk_i) begin
    if (instruction.operation == RUN_NETWORK) factor_q <= factors.contrast;
    else factor_q <= instruction.is_chroma ? factors.colour_weight : factors.prior_weight;
    constant_q <= PRODUCT_BITS'(instruction.constant) * PRODUCT_BITS'(factor_q);
    output_gain_q <=
        PRODUCT_BITS'(instruction.output_gain) * PRODUCT_BITS'(factors.inverse_contrast);
    instruction_o <= instruction;
    instruction_o.constant <= limit_constant(constant_q);
    instruction_o.output_gain <= limit_constant(output_gain_q);

    rows_o <= {10'd0, height};
    columns_o <= {10'd0, width + 10'(instruction.is_chroma && width[0])};
    if (instruction.operation == RUN_NETWORK) begin
      rows_o <= get_latent_span(height, tile_i.kernel_height, NETWORK_MARGIN);
      columns_o <= get_latent_span(width, tile_i.kernel_width, NETWORK_MARGIN);
    end
    case (instruction.window)
      WINDOW_KERNEL: begin
        rows_o <= get_kernel_span(tile_i.kernel_height, 0);
        columns_o <= get_kernel_span(tile_i.kernel_width, 1);
      end
      WINDOW_LATENT: rows_o <= get_latent_span(height, tile_i.kernel_height, SIZE);
      WINDOW_GRID: rows_o <= {10'd0, 10'(SIZE)};
      default: ;
    endcase
  end
endmodule

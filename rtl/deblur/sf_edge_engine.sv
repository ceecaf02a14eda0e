// Finds the thinned edges of a tile, by running the edge network's passes through a network port.
//
//   pixels -> luma -+-> reducer, FIFO of each pass -> padder -> network -> crop -> FIFO -+
//                   |                                                                    |
//                   +-- (later passes) <-+- accumulator <- upsampler <-------------------+
//                                        +-> (last pass) padder -> ridges -> packer -> strength
//
// The first PHOTO_PASSES passes read the image, and the others the logits so far. Pass 0 runs while
// the tile arrives, and the thinning runs during the last pass. The network must take int8 in units
// of 1/128, and return a frame of the same size in units of 1/256.
//
// Handshake: the sf_pkg rules. A tile's pixels are accepted after its header, and the next header
//   when the tile's last beat has been generated. Only eight level-1 rows of pass 0 are buffered,
//   so the input stalls until the network accepts that pass. The last pass's result is accepted
//   whatever m_tready_i is.
// Latency: depends on the network. Each pass takes at least one cycle per level-1 pixel.
module sf_edge_engine
  import sf_pkg::*;
  import sf_edge_pkg::*;
#(
    parameter int MAX_HEIGHT = 16,
    parameter int MAX_WIDTH = 16,
    parameter int CHANNELS = 1,  // 1, or 3 with red in the lowest byte
    parameter int OUT_PIXELS = 4,  // per output beat: 1, 2 or 4
    parameter int FIRST_BANK = 3,  // the weight bank of pass 0
    parameter int PASSES = 5,
    parameter int PHOTO_PASSES = 3,
    parameter logic [MAX_PASSES-1:0][3:0] LEVELS = 32'h32321,  // of each pass; pass 0 has level 1
    parameter TABLE_FILE = "strength.mem"  // see sf_edge_ridges
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_frame_tdata_i,  // the tile's size; its bank is ignored
    input  logic   s_frame_tvalid_i,
    output logic   s_frame_tready_o,

    input  logic [8*CHANNELS-1:0] s_tdata_i,  // one unsigned pixel
    input  logic                  s_tvalid_i,
    output logic                  s_tready_o,

    output frame_t m_network_frame_tdata_o,  // one header for each pass
    output logic   m_network_frame_tvalid_o,
    input  logic   m_network_frame_tready_i,

    output logic [7:0] m_network_tdata_o,
    output logic       m_network_tvalid_o,
    input  logic       m_network_tready_i,

    input  logic [7:0] s_network_tdata_i,
    input  logic       s_network_tvalid_i,
    output logic       s_network_tready_o,

    output logic [8*OUT_PIXELS-1:0] m_tdata_o,  // each row is zero-padded to whole beats
    output logic                    m_tlast_o,  // the tile's last beat
    output logic                    m_tvalid_o,
    input  logic                    m_tready_i
);
  localparam int HALF_WIDTH = ceil_div(MAX_WIDTH, 2), PASS_BITS = get_index_bits(PASSES);
  localparam int LOGIT_BITS = TERM_BITS + $clog2(PASSES);
  // The beats in each pipeline that cannot stall: its latency, and the beat that enters it.
  localparam int INPUT_RESERVE = 6 + 4 + 1, LOGIT_RESERVE = 3 + 1, RIDGE_RESERVE = 15 + 1;

  function automatic int count_pixels(input int level);
    return ceil_div(MAX_HEIGHT, 2 ** level) * ceil_div(MAX_WIDTH, 2 ** level);
  endfunction

  function automatic int get_fifo_depth(input int beat_count);
    return beat_count > 2 * INPUT_RESERVE ? beat_count : 2 * INPUT_RESERVE;
  endfunction

  function automatic int find_max_shift();
    find_max_shift = 1;
    for (int pass = 0; pass < PASSES; pass++) begin
      if (int'(LEVELS[pass]) - 1 > find_max_shift) find_max_shift = int'(LEVELS[pass]) - 1;
    end
  endfunction

  if (PHOTO_PASSES < 1 || PHOTO_PASSES > PASSES || PASSES > MAX_PASSES) begin : gen_bad_passes
    $error("%m: 1 <= PHOTO_PASSES <= PASSES <= MAX_PASSES must hold");
  end

  // ---- Tile control. Three units each receive one size per pass, at their own times.
  typedef enum int {FEED, CROP, UPSAMPLE, UNIT_COUNT} unit_e;

  size_t size_q, ridge_size_q, half_size_q, pass_sizes_q[PASSES];
  logic [UNIT_COUNT-1:0][PASS_BITS-1:0] next_pass;
  logic [UNIT_COUNT-1:0] size_valid_q, size_ready;
  logic [1:0] start_q;  // bit 1 is set when the sizes are valid
  logic busy_q, feeder_idle, packer_idle, header_ready;

  assign s_frame_tready_o = !busy_q;
  assign size_ready[FEED] = feeder_idle && header_ready;

  always_ff @(posedge clk_i) begin
    if (!busy_q) size_q <= {s_frame_tdata_i.height, s_frame_tdata_i.width};
    half_size_q <= reduce_size(size_q, 1);
    ridge_size_q <= add_border(reduce_size(size_q, 1), RIDGE_BORDER);
    start_q <= {start_q[0], s_frame_tvalid_i && !busy_q};
    if (!busy_q) busy_q <= s_frame_tvalid_i;
    else if (start_q == 0 && size_valid_q == 0 && feeder_idle && packer_idle) busy_q <= 1'b0;
    if (!rst_ni) {busy_q, start_q} <= '0;
  end

  for (genvar unit = 0; unit < UNIT_COUNT; unit++) begin : gen_unit
    logic handshake, is_last;

    assign handshake = size_valid_q[unit] && size_ready[unit];
    sf_counter #(
        .COUNT(PASSES)
    ) u_counter (
        .clk_i, .rst_ni, .increment_i(handshake), .index_o(next_pass[unit]), .last_o(is_last)
    );
    always_ff @(posedge clk_i) begin
      if (start_q[1]) size_valid_q[unit] <= 1'b1;
      if (!rst_ni || (handshake && is_last)) size_valid_q[unit] <= 1'b0;
    end
  end

  // ---- From the tile's pixels and the logits to the network.
  logic signed [IMAGE_BITS-1:0] image;
  logic signed [LOGIT_BITS-1:0] logit;
  logic [PASS_BITS-1:0] logit_pass, feed_pass_q;
  logic [PASSES-1:0][7:0] input_pixels;
  logic [PASSES-1:0] input_valid, input_room;
  logic [1:0] input_last;
  logic input_active, feeder_ready;
  tag_t image_tag, logit_tag;

  assign s_tready_o = input_active && input_room[0];

  sf_edge_scan u_input_scan (
      .clk_i, .rst_ni, .size_i(size_q), .start_i(start_q[0]), .step_i(s_tvalid_i && s_tready_o),
      .busy_o(), .active_o(input_active), .index_o(), .remaining_o(), .last_o(input_last)
  );
  sf_edge_luma #(
      .CHANNELS(CHANNELS), .MAX_WIDTH(MAX_WIDTH)
  ) u_luma (
      .clk_i, .rst_ni, .tag_i({s_tvalid_i && s_tready_o, input_last}), .pixel_i(s_tdata_i),
      .tag_o(image_tag), .image_o(image)
  );

  for (genvar pass = 0; pass < PASSES; pass++) begin : gen_pass
    localparam int LEVEL = int'(LEVELS[pass]);
    localparam bit IS_PHOTO = pass < PHOTO_PASSES;
    localparam int BITS = IS_PHOTO ? IMAGE_BITS : LOGIT_BITS;

    if (LEVEL < 1 || LEVEL > (pass == 0 ? 1 : MAX_LEVEL)) begin : gen_bad_level
      $error("%m: pass 0 must have level 1, and the others a level from 1 to MAX_LEVEL");
    end

    tag_t tag;
    logic [7:0] pixel;
    logic valid;

    assign tag = IS_PHOTO ? image_tag : logit_pass == PASS_BITS'(pass - 1) ? logit_tag : '0;
    always_ff @(posedge clk_i) begin
      pass_sizes_q[pass] <= add_border(reduce_size(size_q, LEVEL), PASS_BORDER);
    end

    sf_edge_reducer #(
        .BITS(BITS), .SHIFT(LEVEL - 1), .DIVISOR(IS_PHOTO ? 1 : 6), .MAX_WIDTH(HALF_WIDTH)
    ) u_reducer (
        .clk_i, .rst_ni, .tag_i(tag), .pixel_i(IS_PHOTO ? BITS'(image) : BITS'(logit)),
        .valid_o(valid), .pixel_o(pixel)
    );
    // After pass 0, a FIFO holds its whole frame, so it needs no back-pressure.
    sf_fifo #(
        .WIDTH(8), .DEPTH(get_fifo_depth(pass == 0 ? 8 * HALF_WIDTH : count_pixels(LEVEL))),
        .RESERVE(INPUT_RESERVE)
    ) u_fifo (
        .clk_i, .rst_ni, .s_tdata_i(pixel), .s_tvalid_i(valid), .s_tready_o(), .s_ready_next_o(),
        .room_o(input_room[pass]), .m_tdata_o(input_pixels[pass]), .m_tvalid_o(input_valid[pass]),
        .m_tready_i(feeder_ready && feed_pass_q == PASS_BITS'(pass))
    );
  end

  always_ff @(posedge clk_i) if (feeder_idle) feed_pass_q <= next_pass[FEED];

  sf_register_slice #(
      .WIDTH($bits(frame_t))
  ) u_header_slice (
      .clk_i, .rst_ni,
      .s_tdata_i({16'(FIRST_BANK) + 16'(next_pass[FEED]), pass_sizes_q[next_pass[FEED]]}),
      .s_tvalid_i(size_valid_q[FEED] && feeder_idle), .s_tready_o(header_ready),
      .m_tdata_o(m_network_frame_tdata_o), .m_tvalid_o(m_network_frame_tvalid_o),
      .m_tready_i(m_network_frame_tready_i)
  );
  sf_edge_padder #(
      .WIDTH(8), .BORDER(PASS_BORDER), .MAX_WIDTH(HALF_WIDTH)
  ) u_feeder (
      .clk_i, .rst_ni, .s_size_tdata_i(pass_sizes_q[next_pass[FEED]]),
      .s_size_tvalid_i(size_valid_q[FEED] && header_ready), .s_size_tready_o(feeder_idle),
      .s_tdata_i(input_pixels[feed_pass_q]), .s_tvalid_i(input_valid[feed_pass_q]),
      .s_tready_o(feeder_ready), .m_tdata_o(m_network_tdata_o), .m_tuser_o(),
      .m_tvalid_o(m_network_tvalid_o), .m_tready_i(m_network_tready_i)
  );

  // ---- From the network to the logits.
  logic [7:0] cropped, result;
  logic [TERM_BITS-1:0] term;
  logic [1:0] term_last;
  logic cropped_valid, cropped_ready, result_valid, result_ready;
  logic term_valid, term_ready, accumulator_room, logit_room;

  assign term_ready = accumulator_room && logit_room;

  sf_crop #(
      .WIDTH(8), .BEATS(1), .MARGIN_BEGIN({2{16'(PASS_BORDER)}}),
      .MARGIN_END({2{16'(PASS_BORDER)}}), .STRIDE({2{16'd1}})
  ) u_crop (
      .clk_i, .rst_ni, .s_frame_tdata_i({16'd0, pass_sizes_q[next_pass[CROP]]}),
      .s_frame_tvalid_i(size_valid_q[CROP]), .s_frame_tready_o(size_ready[CROP]),
      .s_tdata_i(s_network_tdata_i), .s_tvalid_i(s_network_tvalid_i),
      .s_tready_o(s_network_tready_o), .m_tdata_o(cropped), .m_tvalid_o(cropped_valid),
      .m_tready_i(cropped_ready)
  );
  sf_fifo #(
      .WIDTH(8), .DEPTH(get_fifo_depth(count_pixels(int'(LEVELS[PASSES-1]))))
  ) u_result_fifo (
      .clk_i, .rst_ni, .s_tdata_i(cropped), .s_tvalid_i(cropped_valid), .s_tready_o(cropped_ready),
      .s_ready_next_o(), .room_o(), .m_tdata_o(result), .m_tvalid_o(result_valid),
      .m_tready_i(result_ready)
  );
  sf_edge_upsampler #(
      .MAX_SHIFT(find_max_shift()), .MAX_WIDTH(HALF_WIDTH)
  ) u_upsampler (
      .clk_i, .rst_ni, .s_size_tdata_i(half_size_q),
      .s_size_tuser_i(3'(LEVELS[3'(next_pass[UPSAMPLE])] - 1'b1)),
      .s_size_tvalid_i(size_valid_q[UPSAMPLE]), .s_size_tready_o(size_ready[UPSAMPLE]),
      .s_tdata_i(result), .s_tvalid_i(result_valid), .s_tready_o(result_ready), .m_tdata_o(term),
      .m_tuser_o(term_last), .m_tvalid_o(term_valid), .m_tready_i(term_ready)
  );
  sf_edge_accumulator #(
      .PASSES(PASSES), .MAX_PIXELS(count_pixels(1))
  ) u_accumulator (
      .clk_i, .rst_ni, .tag_i({term_valid && term_ready, term_last}), .term_i(term),
      .room_o(accumulator_room), .tag_o(logit_tag), .logit_o(logit), .pass_o(logit_pass)
  );

  // ---- From the final logits to the output. These units are idle when a tile starts.
  logic [LOGIT_BITS-1:0] final_logit, padded_logit;
  logic [1:0][1:0][7:0] block;
  logic [1:0] padded_last;
  logic final_valid, final_ready, padded_valid, packer_room;
  tag_t block_tag;

  sf_fifo #(
      .WIDTH(LOGIT_BITS), .DEPTH(16), .RESERVE(LOGIT_RESERVE)
  ) u_logit_fifo (
      .clk_i, .rst_ni, .s_tdata_i(logit),
      .s_tvalid_i(logit_tag.valid && logit_pass == PASS_BITS'(PASSES - 1)), .s_tready_o(),
      .s_ready_next_o(), .room_o(logit_room), .m_tdata_o(final_logit), .m_tvalid_o(final_valid),
      .m_tready_i(final_ready)
  );
  sf_edge_padder #(
      .WIDTH(LOGIT_BITS), .BORDER(RIDGE_BORDER), .MAX_WIDTH(HALF_WIDTH)
  ) u_logit_padder (
      .clk_i, .rst_ni, .s_size_tdata_i(ridge_size_q), .s_size_tvalid_i(start_q[1]),
      .s_size_tready_o(), .s_tdata_i(final_logit), .s_tvalid_i(final_valid),
      .s_tready_o(final_ready), .m_tdata_o(padded_logit), .m_tuser_o(padded_last),
      .m_tvalid_o(padded_valid), .m_tready_i(packer_room)
  );
  sf_edge_ridges #(
      .BITS(LOGIT_BITS), .MAX_WIDTH(HALF_WIDTH), .TABLE_FILE(TABLE_FILE)
  ) u_ridges (
      .clk_i, .rst_ni, .tag_i({padded_valid && packer_room, padded_last}), .logit_i(padded_logit),
      .tag_o(block_tag), .block_o(block)
  );
  sf_edge_packer #(
      .OUT_PIXELS(OUT_PIXELS), .MAX_WIDTH(MAX_WIDTH), .RESERVE(RIDGE_RESERVE)
  ) u_packer (
      .clk_i, .rst_ni, .s_size_tdata_i(size_q), .s_size_tvalid_i(start_q[1]),
      .s_size_tready_o(packer_idle), .tag_i(block_tag), .block_i(block), .room_o(packer_room),
      .m_tdata_o, .m_tlast_o, .m_tvalid_o, .m_tready_i
  );
endmodule

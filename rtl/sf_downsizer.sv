// Data width converter: splits each input beat into beats of OUT_BITS bits, the lowest bits first.
// If OUT_BITS does not divide IN_BITS, the last part is padded with zeros.
//
// A pixel ends after PIXEL_BEATS output beats. The rest of its last input beat is discarded.
//
// The multiplexer is a tree with a register after each 4:1 level, which is one LUT for each bit.
//
// Handshake: the sf_pkg rules, one output beat per cycle. An input beat is accepted while the last
//   part of the previous one enters the tree, so s_tready_o depends combinationally on m_tready_i.
// Latency: 1 + ceil(clog2(PARTS) / 2) cycles to the first output beat.
module sf_downsizer #(
    parameter int IN_BITS = 40,
    parameter int OUT_BITS = 16,
    parameter int PIXEL_BEATS = 3  // output beats per pixel
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic [IN_BITS-1:0] s_tdata_i,
    input  logic               s_tvalid_i,
    output logic               s_tready_o,

    output logic [OUT_BITS-1:0] m_tdata_o,
    output logic                m_tvalid_o,
    input  logic                m_tready_i
);
  localparam int PARTS = sf_pkg::ceil_div(IN_BITS, OUT_BITS);
  localparam int LEVELS = sf_pkg::ceil_div(sf_pkg::get_index_bits(PARTS), 2);

  logic [IN_BITS-1:0] input_q;
  logic [LEVELS-1:0] valid_q;
  logic [sf_pkg::get_index_bits(PARTS)-1:0] part;
  logic input_valid_q, advance, last;

  assign m_tvalid_o = valid_q[LEVELS-1];
  assign m_tdata_o = gen_level[LEVELS].words[0];
  assign advance = !m_tvalid_o || m_tready_i;
  assign s_tready_o = !input_valid_q || (advance && last);

  sf_part_counter #(
      .PARTS(PARTS), .PIXEL_PARTS(PIXEL_BEATS)
  ) u_part_counter (
      .clk_i, .rst_ni, .increment_i(advance && input_valid_q), .part_o(part), .last_o(last)
  );

  for (genvar level = 0; level <= LEVELS; level++) begin : gen_level
    localparam int COUNT = sf_pkg::ceil_div(PARTS, 4 ** level);
    logic [COUNT-1:0][OUT_BITS-1:0] words;
    logic [2*LEVELS-1:0] index;  // of the part in `words`

    if (level == 0) begin : gen_input
      assign {words, index} = {(PARTS * OUT_BITS)'(input_q), (2 * LEVELS)'(part)};
    end else begin : gen_select
      localparam int CHILDREN = sf_pkg::ceil_div(PARTS, 4 ** (level - 1));

      always_ff @(posedge clk_i) if (advance) index <= gen_level[level-1].index >> 2;
      for (genvar i = 0; i < COUNT; i++) begin : gen_mux
        localparam int INPUTS = CHILDREN - 4 * i < 4 ? CHILDREN - 4 * i : 4;
        logic [OUT_BITS-1:0] selected;

        sf_mux #(
            .WIDTH(OUT_BITS), .COUNT(INPUTS)
        ) u_mux (
            .words_i(gen_level[level-1].words[4*i+:INPUTS]),
            .index_i(gen_level[level-1].index[0+:INPUTS>2?2 : 1]), .word_o(selected)
        );
        always_ff @(posedge clk_i) if (advance) words[i] <= selected;
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (s_tready_o) {input_valid_q, input_q} <= {s_tvalid_i, s_tdata_i};
    if (advance) valid_q <= LEVELS'({valid_q, input_valid_q});
    if (!rst_ni) {input_valid_q, valid_q} <= '0;
  end
endmodule

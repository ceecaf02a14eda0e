// Computes the next layer's frame header, and queues it. The height and the width each become
//
//   (size + SIZE_OFFSET) / DIVIDE * MULTIPLY + ADD
//
// Index 0 of each parameter applies to the width, and index 1 to the height. The queue lets a
// layer start a frame while later layers finish the previous one. It holds only the bits that the
// largest frame needs.
//
// Handshake: the sf_pkg rules, one frame header per cycle, or one per two cycles if DEPTH is 2.
// Latency: 2 cycles, plus DIVIDEND_BITS if a divisor is not a power of two.
module sf_shape_transform
  import sf_pkg::*;
#(
    parameter logic [1:0][15:0] SIZE_OFFSET = '0,
    parameter logic [1:0][15:0] DIVIDE = {16'd3, 16'd1},
    parameter logic [1:0][15:0] MULTIPLY = {16'd1, 16'd2},
    parameter logic [1:0][15:0] ADD = '0,
    parameter int DIVIDEND_BITS = 16,  // of each size + SIZE_OFFSET
    parameter int HEIGHT_BITS = 16,  // of the output's fields
    parameter int WIDTH_BITS = 16,
    parameter int BANK_BITS = 16,  // 0 if the bank is always 0
    parameter int DEPTH = 32  // of the queue: 2 for two registers, or else as in sf_fifo
) (
    input logic clk_i,
    input logic rst_ni,

    input  frame_t s_tdata_i,
    input  logic   s_tvalid_i,
    output logic   s_tready_o,

    output frame_t m_tdata_o,
    output logic   m_tvalid_o,
    input  logic   m_tready_i
);
  function automatic bit is_power_of_two(input logic [15:0] value);
    return (value & (value - 1'b1)) == 0;
  endfunction

  localparam int ENTRY_BITS = BANK_BITS + HEIGHT_BITS + WIDTH_BITS;
  localparam int STAGES =
      is_power_of_two(DIVIDE[0]) && is_power_of_two(DIVIDE[1]) ? 0 : DIVIDEND_BITS;

  typedef struct packed {
    logic valid;
    logic [15:0] bank;
    // dividend bits shift out at the MSB; quotient bits shift in at the LSB
    logic [1:0][DIVIDEND_BITS-1:0] sizes;
    logic [1:0][15:0] remainders;
  } division_t;

  // Returns `state` after one iteration of restoring division.
  function automatic division_t compute_quotient_bit(input division_t state);
    compute_quotient_bit = state;
    for (int i = 0; i < 2; i++) begin
      logic [16:0] shifted = {state.remainders[i], state.sizes[i][DIVIDEND_BITS-1]};
      logic quotient_bit = shifted >= 17'(DIVIDE[i]);
      logic [15:0] remainder_mask = 16'(2 ** $clog2(DIVIDE[i]) - 1);

      compute_quotient_bit.remainders[i] =
          (16'(shifted) - (quotient_bit ? DIVIDE[i] : '0)) & remainder_mask;
      compute_quotient_bit.sizes[i] = DIVIDEND_BITS'({state.sizes[i], quotient_bit});
    end
  endfunction

  division_t dividend, divided;
  logic [1:0][15:0] sizes;
  logic [ENTRY_BITS-1:0] entry, head;

  assign dividend = '{s_tvalid_i, s_tdata_i.bank,
                      {DIVIDEND_BITS'(s_tdata_i.height + SIZE_OFFSET[1]),
                       DIVIDEND_BITS'(s_tdata_i.width + SIZE_OFFSET[0])}, '0};

  if (STAGES > 0) begin : gen_divider
    division_t stage_q[STAGES];

    assign divided = stage_q[STAGES-1];
    always_ff @(posedge clk_i) begin
      for (int i = 0; i < STAGES; i++) begin
        if (s_tready_o) begin
          stage_q[i] <= compute_quotient_bit(i == 0 ? dividend : stage_q[i>0?i-1 : 0]);
        end
        if (!rst_ni) stage_q[i].valid <= 1'b0;
      end
    end
  end else begin : gen_shifter
    always_comb begin
      divided = dividend;
      for (int i = 0; i < 2; i++) divided.sizes[i] = dividend.sizes[i] >> $clog2(DIVIDE[i]);
    end
  end

  // Multiply with shifts and adds, because synthesis might map a product to a DSP.
  always_comb begin
    for (int i = 0; i < 2; i++) begin
      sizes[i] = ADD[i];
      for (int b = 0; b < 16; b++) if (MULTIPLY[i][b]) sizes[i] += 16'(divided.sizes[i]) << b;
    end
  end

  assign entry = ENTRY_BITS'({divided.bank, sizes[1][HEIGHT_BITS-1:0], sizes[0][WIDTH_BITS-1:0]});
  assign m_tdata_o.bank = 16'(head >> (HEIGHT_BITS + WIDTH_BITS));
  assign m_tdata_o.height = MULTIPLY[1] == 0 ? ADD[1] : 16'(head[WIDTH_BITS+:HEIGHT_BITS]);
  assign m_tdata_o.width = MULTIPLY[0] == 0 ? ADD[0] : 16'(head[0+:WIDTH_BITS]);

  if (DEPTH == 2) begin : gen_registers
    logic [ENTRY_BITS-1:0] tail_q;
    logic tail_valid_q;

    // A register loads only while it is empty, so it needs no multiplexer.
    assign s_tready_o = !tail_valid_q;
    always_ff @(posedge clk_i) begin
      if (!tail_valid_q) tail_q <= entry;
      if (!m_tvalid_o) head <= tail_q;
      tail_valid_q <= tail_valid_q ? m_tvalid_o : divided.valid;
      m_tvalid_o <= m_tvalid_o ? !m_tready_i : tail_valid_q;
      if (!rst_ni) {tail_valid_q, m_tvalid_o} <= '0;
    end
  end else begin : gen_fifo
    sf_fifo #(
        .WIDTH(ENTRY_BITS), .DEPTH(DEPTH)
    ) u_fifo (
        .clk_i, .rst_ni, .s_tdata_i(entry), .s_tvalid_i(divided.valid), .s_tready_o,
        .s_ready_next_o(), .room_o(), .m_tdata_o(head), .m_tvalid_o, .m_tready_i
    );
  end
endmodule

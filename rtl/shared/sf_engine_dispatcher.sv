// Executes instructions in order. It only queues a run, so the next run's weights load meanwhile.
//
// The compiler finds the hazards: an OP_LOAD states how many runs may still be incomplete.
//
// Handshake: the sf_pkg rules, except that OP_TAP and OP_RUN are passed on combinationally.
// Latency: 1 cycle from a data word to m_load_tvalid_o. A load moves one word per cycle.
module sf_engine_dispatcher
  import sf_engine_pkg::*;
#(
    parameter int PORTS = 2
) (
    input logic clk_i,
    input logic rst_ni,

    input buffer_t workspace_i,

    input  logic [INSTRUCTION_BITS-1:0] s_tdata_i,
    input  logic                        s_tvalid_i,
    output logic                        s_tready_o,

    input  logic [PORTS*PORT_BITS-1:0] s_word_tdata_i,  // the data of each OP_LOAD
    input  logic                       s_word_tvalid_i,
    output logic                       s_word_tready_o,

    output logic [PORTS*PORT_BITS-1:0] m_load_tdata_o,
    output target_e                    m_load_target_o,
    output logic [15:0]                m_load_address_o,
    output logic                       m_load_tvalid_o,
    input  logic                       m_load_tready_i,

    output tap_t m_tap_tdata_o,
    output logic m_tap_tvalid_o,
    input  logic m_tap_tready_i,

    output run_t m_run_tdata_o,
    output logic m_run_tvalid_o,
    input  logic m_run_tready_i,

    output burst_t m_burst_tdata_o,  // of each OP_STORE
    output logic   m_burst_tvalid_o,
    input  logic   m_burst_tready_i,

    input  logic run_done_i,  // the oldest incomplete run completes
    input  logic is_writer_idle_i,
    output logic fence_done_o,
    output logic done_o,
    output logic range_error_o,
    output logic opcode_error_o
);
  transfer_t transfer;
  opcode_e opcode;
  logic [15:0] word_index_q;
  logic [5:0] pending_q;  // runs that are queued or in progress
  logic is_quiescent, store_ready, is_last_word, take_word;

  assign opcode = opcode_e'(s_tdata_i[2:0]);
  assign transfer = s_tdata_i[3+:$bits(transfer_t)];
  assign m_tap_tdata_o = s_tdata_i[3+:$bits(tap_t)];
  assign m_run_tdata_o = s_tdata_i[3+:$bits(run_t)];
  assign m_tap_tvalid_o = s_tvalid_i && opcode == OP_TAP;
  assign m_run_tvalid_o = s_tvalid_i && opcode == OP_RUN && !m_load_tvalid_o;
  assign s_word_tready_o = s_tvalid_i && opcode == OP_LOAD
      && pending_q <= 6'(transfer.max_pending) && (!m_load_tvalid_o || m_load_tready_i);
  assign take_word = s_word_tvalid_i && s_word_tready_o;
  assign is_last_word = word_index_q == transfer.last_word;
  assign is_quiescent = pending_q == 0 && store_ready && is_writer_idle_i;

  always_comb begin
    case (opcode)
      OP_TAP: s_tready_o = m_tap_tready_i;
      OP_RUN: s_tready_o = m_run_tready_i && !m_load_tvalid_o;
      OP_LOAD: s_tready_o = take_word && is_last_word;
      OP_STORE: s_tready_o = store_ready;
      OP_FENCE: s_tready_o = is_quiescent;
      default: s_tready_o = 1'b0;
    endcase
  end

  sf_burst_splitter #(
      .PORTS(PORTS)
  ) u_store_splitter (
      .clk_i, .rst_ni, .s_buffer_i(workspace_i), .s_address_i(transfer.address),
      .s_last_word_i(word_address_t'(transfer.last_word)),
      .s_tvalid_i(s_tvalid_i && opcode == OP_STORE), .s_tready_o(store_ready),
      .m_tdata_o(m_burst_tdata_o), .m_tvalid_o(m_burst_tvalid_o), .m_tready_i(m_burst_tready_i),
      .error_o(range_error_o)
  );

  always_ff @(posedge clk_i) begin
    if (take_word) begin
      {m_load_tdata_o, m_load_target_o} <= {s_word_tdata_i, transfer.target};
      m_load_address_o <= transfer.target_address + word_index_q;
      word_index_q <= is_last_word ? '0 : word_index_q + 1'b1;
    end
    if (take_word || m_load_tready_i) m_load_tvalid_o <= take_word;
    pending_q <= pending_q + 6'(m_run_tvalid_o && m_run_tready_i) - 6'(run_done_i);
    fence_done_o <= s_tvalid_i && opcode == OP_FENCE && is_quiescent;
    done_o <= s_tvalid_i && opcode == OP_END && is_quiescent;
    opcode_error_o <= s_tvalid_i && (opcode < OP_TAP || opcode > OP_END);
    if (!rst_ni) begin
      {word_index_q, m_load_tvalid_o, pending_q, fence_done_o, done_o, opcode_error_o} <= '0;
    end
  end
endmodule

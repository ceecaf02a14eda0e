// Fetches the program's instructions, and requests the data of each OP_LOAD ahead of its execution.
//
// Instructions and data return on one stream, in order. An instruction burst is requested only if
// it has room in a FIFO, so instructions never block data. After OP_FENCE or OP_END, no instruction
// passes until fence_done_i.
//
// Handshake: the sf_pkg rules. The program starts at its word 0 when rst_ni rises.
// Latency: 6 cycles from a word to its first instruction.
module sf_engine_fetcher
  import sf_engine_pkg::*;
#(
    parameter int PORTS = 2
) (
    input logic clk_i,
    input logic rst_ni,

    input buffer_t program_i,
    input buffer_t workspace_i,

    output burst_t m_burst_tdata_o,
    output logic   m_burst_tuser_o,  // the burst has instructions, rather than data
    output logic   m_burst_tvalid_o,
    input  logic   m_burst_tready_i,

    input logic [PORTS*PORT_BITS-1:0] word_i,  // of an instruction burst
    input logic                       word_valid_i,

    output logic [INSTRUCTION_BITS-1:0] m_tdata_o,
    output logic                        m_tvalid_o,
    input  logic                        m_tready_i,

    input  logic fence_done_i,
    output logic error_o  // a read lies outside its buffer
);
  logic [PORTS*PORT_BITS-1:0] word;
  logic [INSTRUCTION_BITS-1:0] instruction;
  logic [5:0] reserved_q;  // entries of the word FIFO
  burst_t fetch_burst, load_burst;
  transfer_t load;
  opcode_e opcode;
  logic is_started_q, is_fenced_q, fetch_valid, fetch_error, can_fetch, burst_ready;
  logic load_ready, load_valid, load_error, word_valid, word_ready;
  logic instruction_valid, instruction_ready, queue_ready, pass;

  assign opcode = opcode_e'(instruction[2:0]);
  assign load = instruction[3+:$bits(transfer_t)];
  assign instruction_ready = queue_ready && !is_fenced_q && (opcode != OP_LOAD || load_ready);
  assign pass = instruction_valid && instruction_ready;
  assign can_fetch = fetch_valid && reserved_q <= 16;
  assign error_o = fetch_error || load_error;

  sf_burst_splitter #(
      .PORTS(PORTS)
  ) u_fetch_splitter (
      .clk_i, .rst_ni, .s_buffer_i(program_i), .s_address_i('0),
      .s_last_word_i(program_i.word_count - 1'b1), .s_tvalid_i(!is_started_q), .s_tready_o(),
      .m_tdata_o(fetch_burst), .m_tvalid_o(fetch_valid), .m_tready_i(can_fetch && burst_ready),
      .error_o(fetch_error)
  );
  sf_burst_splitter #(
      .PORTS(PORTS)
  ) u_load_splitter (
      .clk_i, .rst_ni, .s_buffer_i(load.is_workspace ? workspace_i : program_i),
      .s_address_i(load.address), .s_last_word_i(word_address_t'(load.last_word)),
      .s_tvalid_i(pass && opcode == OP_LOAD), .s_tready_o(load_ready),
      .m_tdata_o(load_burst), .m_tvalid_o(load_valid), .m_tready_i(!can_fetch && burst_ready),
      .error_o(load_error)
  );
  sf_register_slice #(
      .WIDTH($bits(burst_t) + 1)
  ) u_burst_slice (
      .clk_i, .rst_ni, .s_tdata_i({can_fetch, can_fetch ? fetch_burst : load_burst}),
      .s_tvalid_i(can_fetch || load_valid), .s_tready_o(burst_ready),
      .m_tdata_o({m_burst_tuser_o, m_burst_tdata_o}), .m_tvalid_o(m_burst_tvalid_o),
      .m_tready_i(m_burst_tready_i)
  );

  sf_fifo #(
      .WIDTH(PORTS * PORT_BITS), .DEPTH(32)
  ) u_word_fifo (
      .clk_i, .rst_ni, .s_tdata_i(word_i), .s_tvalid_i(word_valid_i),
      .s_tready_o(), .s_ready_next_o(), .room_o(),
      .m_tdata_o(word), .m_tvalid_o(word_valid), .m_tready_i(word_ready)
  );
  sf_downsizer #(
      .IN_BITS(PORTS * PORT_BITS), .OUT_BITS(INSTRUCTION_BITS), .PIXEL_BEATS(PORTS)
  ) u_downsizer (
      .clk_i, .rst_ni, .s_tdata_i(word), .s_tvalid_i(word_valid), .s_tready_o(word_ready),
      .m_tdata_o(instruction), .m_tvalid_o(instruction_valid), .m_tready_i(instruction_ready)
  );
  sf_fifo #(
      .WIDTH(INSTRUCTION_BITS), .DEPTH(64)
  ) u_queue (
      .clk_i, .rst_ni, .s_tdata_i(instruction), .s_tvalid_i(pass), .s_tready_o(queue_ready),
      .s_ready_next_o(), .room_o(), .m_tdata_o, .m_tvalid_o, .m_tready_i
  );

  always_ff @(posedge clk_i) begin
    is_started_q <= 1'b1;
    reserved_q <=
        reserved_q + (can_fetch && burst_ready ? 6'd16 : '0) - 6'(word_valid && word_ready);
    if (pass && (opcode == OP_FENCE || opcode == OP_END)) is_fenced_q <= 1'b1;
    else if (fence_done_i) is_fenced_q <= 1'b0;
    if (!rst_ni) {is_started_q, is_fenced_q, reserved_q} <= '0;
  end
endmodule

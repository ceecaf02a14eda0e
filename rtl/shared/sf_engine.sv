// The shared engine: one zero-skipping MAC array that runs a network layer by layer, from a program
// in DDR. sf_engine_pkg has the instructions, and sf_engine_control the registers.
//
//   AXI reader -> fetcher -> dispatcher: loads weights, gains, requantizers, table and activations
//                                |
//   activation memory -> window reader -+-> matrix unit -+-> output unit -> activation memory
//                                       +-> vector unit -+
//                                       +-> AXI writer
//
// The AXI ports issue the same INCR bursts of up to 16 full beats, at addresses 256 bytes apart,
// with one ID. RREADY and BREADY are always high. No program makes the engine read outside its two
// buffers, or write outside the workspace.
//
// Handshake: the sf_pkg rules on every AXI channel.
// Latency: hardware/shared/timing.py models it.
module sf_engine
  import sf_engine_pkg::*;
#(
    parameter logic [31:0] ID = '0,  // the value of that register
    parameter int PORTS = 1,  // 1, 2 or 4; a word has 16 * PORTS channels
    parameter int LANES = 2,  // this and those up to PRIMITIVE: see sf_matrix_unit
    parameter int PARTS = 3,
    parameter int WEIGHT_ROWS = 64,
    parameter bit DOUBLE_RATE = 1'b0,
    parameter bit PRIMITIVE = 1'b0,
    parameter int SUM_DEPTH = 32,  // see sf_output_unit
    parameter int ACTIVATION_WORDS = 128,
    parameter int ACTIVATION_STYLE = sf_pkg::RAM_DEFAULT
) (
    input logic clk_i,
    input logic clk2x_i,  // twice as fast as clk_i, with aligned rising edges; only for DOUBLE_RATE
    input logic rst_ni,

    // AXI-Lite slave.
    input  logic [5:0]  s_awaddr_i,
    input  logic        s_awvalid_i,
    output logic        s_awready_o,
    input  logic [31:0] s_wdata_i,
    input  logic        s_wvalid_i,
    output logic        s_wready_o,
    output logic        s_bvalid_o,
    input  logic        s_bready_i,
    input  logic [5:0]  s_araddr_i,
    input  logic        s_arvalid_i,
    output logic        s_arready_o,
    output logic [31:0] s_rdata_o,
    output logic        s_rvalid_o,
    input  logic        s_rready_i,

    // AXI masters; see sf_axi_reader and sf_axi_writer.
    output logic [PORTS-1:0][BYTE_ADDRESS_BITS-1:0] araddr_o,
    output logic [7:0]                              arlen_o,
    output logic [PORTS-1:0]                        arvalid_o,
    input  logic [PORTS-1:0]                        arready_i,
    input  logic [PORTS-1:0][PORT_BITS-1:0]         rdata_i,
    input  logic [PORTS-1:0]                        rerror_i,
    input  logic [PORTS-1:0]                        rvalid_i,
    output logic [PORTS-1:0][BYTE_ADDRESS_BITS-1:0] awaddr_o,
    output logic [7:0]                              awlen_o,
    output logic [PORTS-1:0]                        awvalid_o,
    input  logic [PORTS-1:0]                        awready_i,
    output logic [PORTS-1:0][PORT_BITS-1:0]         wdata_o,
    output logic [PORTS-1:0]                        wstrb_o,
    output logic [PORTS-1:0]                        wlast_o,
    output logic [PORTS-1:0]                        wvalid_o,
    input  logic [PORTS-1:0]                        wready_i,
    input  logic [PORTS-1:0]                        berror_i,
    input  logic [PORTS-1:0]                        bvalid_i
);
  localparam int CHANNELS = 16 * PORTS, UNITS = 2 * PORTS, WORD_BITS = 8 * CHANNELS;
  localparam int ROW_BITS = $clog2(WEIGHT_ROWS), MATRIX_BITS = 16 + ROW_BITS;

  if (PORTS != 1 && PORTS != 2 && PORTS != 4) begin : gen_bad_ports
    $error("%m: PORTS must be 1, 2 or 4");
  end

  buffer_t program_buffer, workspace;
  burst_t read_burst, write_burst;
  error_e error;
  logic [WORD_BITS-1:0] read_word, word;
  word_info_t word_info;
  logic is_running, done, is_reader_idle, is_writer_idle, run_done, computation_done;
  logic read_error, write_error, fetch_range_error, store_range_error, opcode_error;
  logic read_burst_is_program, read_burst_valid, read_burst_ready;
  logic write_burst_valid, write_burst_ready;
  logic read_is_program, read_valid, read_ready, data_ready;
  logic word_valid, word_ready, matrix_ready, vector_ready, store_ready;

  // While the engine stops, the reader's words are discarded.
  assign read_ready = read_is_program || data_ready || !is_running;
  assign error = read_error ? ERROR_READ
               : write_error ? ERROR_WRITE
               : fetch_range_error || store_range_error ? ERROR_RANGE
               : opcode_error ? ERROR_OPCODE : ERROR_NONE;

  sf_engine_control #(
      .ID(ID)
  ) u_control (
      .clk_i, .rst_ni,
      .awaddr_i(s_awaddr_i), .awvalid_i(s_awvalid_i), .awready_o(s_awready_o),
      .wdata_i(s_wdata_i), .wvalid_i(s_wvalid_i), .wready_o(s_wready_o),
      .bvalid_o(s_bvalid_o), .bready_i(s_bready_i),
      .araddr_i(s_araddr_i), .arvalid_i(s_arvalid_i), .arready_o(s_arready_o),
      .rdata_o(s_rdata_o), .rvalid_o(s_rvalid_o), .rready_i(s_rready_i),
      .program_o(program_buffer), .workspace_o(workspace), .is_running_o(is_running),
      .done_i(done), .error_i(error), .is_bus_idle_i(is_reader_idle && is_writer_idle),
      .progress_i((read_valid && read_ready) || (word_valid && word_ready) || bvalid_i != '0)
  );
  sf_axi_reader #(
      .PORTS(PORTS)
  ) u_reader (
      .clk_i, .rst_ni, .s_tdata_i(read_burst), .s_tuser_i(read_burst_is_program),
      .s_tvalid_i(read_burst_valid && is_running), .s_tready_o(read_burst_ready),
      .m_tdata_o(read_word), .m_tuser_o(read_is_program), .m_tvalid_o(read_valid),
      .m_tready_i(read_ready), .is_idle_o(is_reader_idle), .error_o(read_error),
      .araddr_o, .arlen_o, .arvalid_o, .arready_i, .rdata_i, .rerror_i, .rvalid_i
  );
  sf_axi_writer #(
      .PORTS(PORTS)
  ) u_writer (
      .clk_i, .rst_ni, .abort_i(!is_running), .s_burst_tdata_i(write_burst),
      .s_burst_tvalid_i(write_burst_valid), .s_burst_tready_o(write_burst_ready),
      .s_tdata_i(word), .s_tvalid_i(word_valid && word_info.mode == MODE_STORE),
      .s_tready_o(store_ready), .is_idle_o(is_writer_idle), .error_o(write_error),
      .awaddr_o, .awlen_o, .awvalid_o, .awready_i, .wdata_o, .wstrb_o, .wlast_o, .wvalid_o,
      .wready_i, .berror_i, .bvalid_i
  );

  // Instructions.
  logic [INSTRUCTION_BITS-1:0] instruction;
  logic [WORD_BITS-1:0] load_word;
  logic [15:0] load_address;
  target_e load_target;
  tap_t tap;
  run_t queued_run, read_run, output_run;
  logic instruction_valid, instruction_ready, fence_done, load_valid, activation_ready;
  logic tap_valid, tap_ready, queued_run_valid, queued_run_ready;
  logic read_run_valid, read_run_ready, output_run_valid, output_run_ready;

  sf_engine_fetcher #(
      .PORTS(PORTS)
  ) u_fetcher (
      .clk_i, .rst_ni(is_running), .program_i(program_buffer), .workspace_i(workspace),
      .m_burst_tdata_o(read_burst), .m_burst_tuser_o(read_burst_is_program),
      .m_burst_tvalid_o(read_burst_valid), .m_burst_tready_i(read_burst_ready),
      .word_i(read_word), .word_valid_i(read_valid && read_is_program),
      .m_tdata_o(instruction), .m_tvalid_o(instruction_valid), .m_tready_i(instruction_ready),
      .fence_done_i(fence_done), .error_o(fetch_range_error)
  );
  sf_engine_dispatcher #(
      .PORTS(PORTS)
  ) u_dispatcher (
      .clk_i, .rst_ni(is_running), .workspace_i(workspace),
      .s_tdata_i(instruction), .s_tvalid_i(instruction_valid), .s_tready_o(instruction_ready),
      .s_word_tdata_i(read_word), .s_word_tvalid_i(read_valid && !read_is_program),
      .s_word_tready_o(data_ready),
      .m_load_tdata_o(load_word), .m_load_target_o(load_target), .m_load_address_o(load_address),
      .m_load_tvalid_o(load_valid),
      .m_load_tready_i(load_target != TARGET_ACTIVATIONS || activation_ready),
      .m_tap_tdata_o(tap), .m_tap_tvalid_o(tap_valid), .m_tap_tready_i(tap_ready),
      .m_run_tdata_o(queued_run), .m_run_tvalid_o(queued_run_valid),
      .m_run_tready_i(queued_run_ready),
      .m_burst_tdata_o(write_burst), .m_burst_tvalid_o(write_burst_valid),
      .m_burst_tready_i(write_burst_ready), .run_done_i(run_done),
      .is_writer_idle_i(is_writer_idle),
      .fence_done_o(fence_done), .done_o(done), .range_error_o(store_range_error),
      .opcode_error_o(opcode_error)
  );
  sf_fifo #(
      .WIDTH($bits(run_t)), .DEPTH(4)
  ) u_run_fifo (
      .clk_i, .rst_ni(is_running), .s_tdata_i(queued_run), .s_tvalid_i(queued_run_valid),
      .s_tready_o(queued_run_ready), .s_ready_next_o(), .room_o(),
      .m_tdata_o(read_run), .m_tvalid_o(read_run_valid), .m_tready_i(read_run_ready)
  );

  // Datapath.
  logic [WORD_BITS-1:0] activations;
  logic [WORD_BITS/2-1:0] result;
  logic [CHANNELS*MATRIX_BITS-1:0] matrix_sums;
  logic [CHANNELS*SUM_BITS-1:0] vector_sums;
  unit_address_t activation_address, result_address;
  logic [3:0] result_units;
  logic is_vector, matrix_sums_valid, matrix_sums_ready, vector_sums_valid, vector_sums_ready;

  assign is_vector = word_info.mode == MODE_SUM || word_info.mode == MODE_MAX;
  assign word_ready = is_vector ? vector_ready
                    : word_info.mode == MODE_MATRIX ? matrix_ready : store_ready;
  assign run_done = computation_done
      || (word_valid && word_info.mode == MODE_STORE && store_ready && word_info.ends_run);

  sf_activation_memory #(
      .UNITS(UNITS), .DEPTH(ACTIVATION_WORDS), .RAM_STYLE(ACTIVATION_STYLE)
  ) u_activations (
      .clk_i, .read_address_i(activation_address), .read_data_o(activations),
      .result_i(result), .result_address_i(result_address), .result_units_i(result_units),
      .s_tdata_i(load_word), .s_address_i($clog2(ACTIVATION_WORDS)'(load_address)),
      .s_tvalid_i(load_valid && load_target == TARGET_ACTIVATIONS), .s_tready_o(activation_ready)
  );
  sf_window_reader #(
      .UNITS(UNITS)
  ) u_window_reader (
      .clk_i, .rst_ni(is_running),
      .s_tap_tdata_i(tap), .s_tap_tvalid_i(tap_valid), .s_tap_tready_o(tap_ready),
      .s_run_tdata_i(read_run), .s_run_tvalid_i(read_run_valid), .s_run_tready_o(read_run_ready),
      .run_done_i(run_done),
      .m_run_tdata_o(output_run), .m_run_tvalid_o(output_run_valid),
      .m_run_tready_i(output_run_ready),
      .read_address_o(activation_address), .read_data_i(activations),
      .m_tdata_o(word), .m_tuser_o(word_info), .m_tvalid_o(word_valid), .m_tready_i(word_ready)
  );
  sf_matrix_unit #(
      .CHANNELS(CHANNELS), .LANES(LANES), .PARTS(PARTS), .ROWS(WEIGHT_ROWS),
      .DOUBLE_RATE(DOUBLE_RATE), .PRIMITIVE(PRIMITIVE)
  ) u_matrix_unit (
      .clk_i, .clk2x_i, .rst_ni(is_running),
      .weights_i(load_word), .weight_address_i(ROW_BITS'(load_address)),
      .weight_valid_i(load_valid && load_target == TARGET_WEIGHTS),
      .s_tdata_i(word), .s_tuser_i(word_info),
      .s_tvalid_i(word_valid && word_info.mode == MODE_MATRIX), .s_tready_o(matrix_ready),
      .m_tdata_o(matrix_sums), .m_tvalid_o(matrix_sums_valid), .m_tready_i(matrix_sums_ready)
  );
  sf_vector_unit #(
      .CHANNELS(CHANNELS)
  ) u_vector_unit (
      .clk_i, .rst_ni(is_running), .gains_i(load_word), .gain_address_i(load_address[7:0]),
      .gain_valid_i(load_valid && load_target == TARGET_GAINS),
      .s_tdata_i(word), .s_tuser_i(word_info), .s_tvalid_i(word_valid && is_vector),
      .s_tready_o(vector_ready),
      .m_tdata_o(vector_sums), .m_tvalid_o(vector_sums_valid), .m_tready_i(vector_sums_ready)
  );
  sf_output_unit #(
      .CHANNELS(CHANNELS), .MATRIX_BITS(MATRIX_BITS), .SUM_DEPTH(SUM_DEPTH)
  ) u_output_unit (
      .clk_i, .rst_ni(is_running), .load_data_i(load_word), .load_address_i(load_address[7:0]),
      .requant_valid_i(load_valid && load_target == TARGET_REQUANTS),
      .table_valid_i(load_valid && load_target == TARGET_TABLE),
      .s_run_tdata_i(output_run), .s_run_tvalid_i(output_run_valid),
      .s_run_tready_o(output_run_ready),
      .s_matrix_tdata_i(matrix_sums), .s_matrix_tvalid_i(matrix_sums_valid),
      .s_matrix_tready_o(matrix_sums_ready),
      .s_vector_tdata_i(vector_sums), .s_vector_tvalid_i(vector_sums_valid),
      .s_vector_tready_o(vector_sums_ready),
      .result_o(result), .result_address_o(result_address), .result_units_o(result_units),
      .run_done_o(computation_done)
  );
endmodule

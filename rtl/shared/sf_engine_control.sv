// The shared engine's registers, its start and stop, and its watchdog.
//
// Registers (AXI-Lite; only full-word writes, which are ignored while the engine is busy):
//
//   0x00 MAGIC              r  "skpe"
//   0x04 ID                 r  identifies the instruction format and the memory sizes
//   0x08 STATUS             r  {error_e in bits 6:4, busy in bit 0}
//                           w  any value starts the program, and clears the error
//   0x0c CYCLES             r  the cycles for which the engine has been busy since the start
//   0x10 PROGRAM_LOW        w  the program's address, bits 31:12
//   0x14 PROGRAM_HIGH       w  bits 39:32
//   0x18 PROGRAM_WORDS      w  its size, which is rounded down to whole blocks
//   0x1c TIMEOUT            w  the most cycles without progress
//   0x20 WORKSPACE_LOW      w  as for the program. The engine writes only to this buffer.
//   0x24 WORKSPACE_HIGH     w
//   0x28 WORKSPACE_WORDS    w
//
// The end of the program, or the first error, lowers is_running_o. The engine then remains busy
// until its AXI transactions are complete, so an error with the busy bit means a stalled memory.
//
// Handshake: the sf_pkg rules on every AXI-Lite channel.
// Latency: 1 cycle from an error or done_i to is_running_o.
module sf_engine_control
  import sf_engine_pkg::*;
#(
    parameter logic [31:0] ID = '0
) (
    input logic clk_i,
    input logic rst_ni,

    // AXI-Lite slave.
    input  logic [5:0]  awaddr_i,
    input  logic        awvalid_i,
    output logic        awready_o,
    input  logic [31:0] wdata_i,
    input  logic        wvalid_i,
    output logic        wready_o,
    output logic        bvalid_o,
    input  logic        bready_i,
    input  logic [5:0]  araddr_i,
    input  logic        arvalid_i,
    output logic        arready_o,
    output logic [31:0] rdata_o,
    output logic        rvalid_o,
    input  logic        rready_i,

    output buffer_t program_o,
    output buffer_t workspace_o,
    output logic    is_running_o,  // the active-low reset of all but the AXI ports

    input logic   done_i,
    input error_e error_i,
    input logic   progress_i,  // restarts the watchdog
    input logic   is_bus_idle_i
);
  localparam logic [5:0] MAGIC = 6'h00, IDENTITY = 6'h04, STATUS = 6'h08, CYCLES = 6'h0c;
  localparam logic [5:0] PROGRAM_LOW = 6'h10, PROGRAM_HIGH = 6'h14, PROGRAM_WORDS = 6'h18;
  localparam logic [5:0] TIMEOUT = 6'h1c;
  localparam logic [5:0] WORKSPACE_LOW = 6'h20, WORKSPACE_HIGH = 6'h24, WORKSPACE_WORDS = 6'h28;

  logic [31:0] cycles_q, timeout_q, watchdog_q;
  logic write_enable_q, is_busy_q, progress_q;
  error_e error, error_q;

  assign error = error_i == ERROR_NONE && watchdog_q == 0 ? ERROR_TIMEOUT : error_i;

  always_ff @(posedge clk_i) begin
    progress_q <= progress_i;
    watchdog_q <= progress_q || !is_busy_q ? timeout_q : watchdog_q - 1'b1;
    if (is_busy_q) begin
      cycles_q <= cycles_q + 1'b1;
      if (error_q == ERROR_NONE) error_q <= error;
      if (done_i || error != ERROR_NONE) is_running_o <= 1'b0;
      if (!is_running_o && is_bus_idle_i) is_busy_q <= 1'b0;
    end else if (write_enable_q) begin
      case (awaddr_i)
        STATUS: {is_busy_q, is_running_o, error_q, cycles_q} <= {2'b11, ERROR_NONE, 32'b0};
        PROGRAM_LOW: program_o.address[31:0] <= wdata_i & ~32'hfff;
        PROGRAM_HIGH: program_o.address[39:32] <= wdata_i[7:0];
        PROGRAM_WORDS: program_o.word_count <= word_address_t'(wdata_i & ~32'hf);
        TIMEOUT: timeout_q <= wdata_i;
        WORKSPACE_LOW: workspace_o.address[31:0] <= wdata_i & ~32'hfff;
        WORKSPACE_HIGH: workspace_o.address[39:32] <= wdata_i[7:0];
        WORKSPACE_WORDS: workspace_o.word_count <= word_address_t'(wdata_i & ~32'hf);
        default: ;
      endcase
    end
    if (!rst_ni) begin
      {is_busy_q, is_running_o, program_o, workspace_o, cycles_q} <= '0;
      error_q <= ERROR_NONE;
      timeout_q <= 32'd1 << 24;
    end
  end

  // AXI-Lite: a write is accepted when AWVALID and WVALID are both high.
  assign {awready_o, wready_o} = {2{write_enable_q}};
  assign arready_o = !rvalid_o;

  always_ff @(posedge clk_i) begin
    write_enable_q <= awvalid_i && wvalid_i && !write_enable_q && !bvalid_o;
    bvalid_o <= write_enable_q || (bvalid_o && !bready_i);
    rvalid_o <= rvalid_o ? !rready_i : arvalid_i;
    if (arready_o) begin
      case (araddr_i)
        MAGIC: rdata_o <= "skpe";
        IDENTITY: rdata_o <= ID;
        STATUS: rdata_o <= 32'({error_q, 3'b0, is_busy_q});
        CYCLES: rdata_o <= cycles_q;
        default: rdata_o <= '0;
      endcase
    end
    if (!rst_ni) {write_enable_q, bvalid_o, rvalid_o} <= '0;
  end
endmodule

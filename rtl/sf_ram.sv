// Simple dual-port RAM: one write port and one read port.
//
// A read of the address that is written in the same cycle is undefined. For block RAM
// (sf_pkg::is_block_ram), the parent module must register read_data_o directly, so that synthesis
// infers the RAM's output register.
//
// Handshake: none.
// Latency: 1 cycle with read_enable_i high, from the read address to the read data.
module sf_ram #(
    parameter int WIDTH = 8,
    parameter int DEPTH = 16,
    parameter int STYLE = sf_pkg::RAM_DEFAULT,  // it does not change the timing
    localparam int ADDR_BITS = sf_pkg::get_index_bits(DEPTH)
) (
    input logic clk_i,

    input logic                 write_enable_i,
    input logic [ADDR_BITS-1:0] write_address_i,
    input logic [WIDTH-1:0]     write_data_i,

    input  logic                 read_enable_i,
    input  logic [ADDR_BITS-1:0] read_address_i,
    output logic [WIDTH-1:0]     read_data_o
);
  // An attribute cannot depend on a parameter, so each RAM style has its own generate block.
  if (STYLE == sf_pkg::RAM_ULTRA) begin : gen_memory
    (* ram_style = "ultra", no_rw_check *) logic [WIDTH-1:0] words[DEPTH];

    always_ff @(posedge clk_i) begin
      if (write_enable_i) words[write_address_i] <= write_data_i;
      if (read_enable_i) read_data_o <= words[read_address_i];
    end
  end else if (STYLE == sf_pkg::RAM_DEFAULT && sf_pkg::is_block_ram(DEPTH)) begin : gen_memory
    (* ram_style = "block", no_rw_check *) logic [WIDTH-1:0] words[DEPTH];

    always_ff @(posedge clk_i) begin
      if (write_enable_i) words[write_address_i] <= write_data_i;
      if (read_enable_i) read_data_o <= words[read_address_i];
    end
  end else begin : gen_memory
    (* ram_style = "distributed", no_rw_check *) logic [WIDTH-1:0] words[DEPTH];

    always_ff @(posedge clk_i) begin
      if (write_enable_i) words[write_address_i] <= write_data_i;
      if (read_enable_i) read_data_o <= words[read_address_i];
    end
  end
endmodule

// The shared engine's activations. Each of a word's UNITS units is a RAM with its own address, so
// a read or a write may start at any unit.
//
// Results have priority on the write port, and words from DDR use its other cycles.
//
// Handshake: the sf_pkg rules on s_*. A read and a result are accepted in every cycle.
// Latency: 5 cycles for a read. A read that starts 1 cycle after a write returns the new data.
module sf_activation_memory
  import sf_engine_pkg::*;
#(
    parameter int UNITS = 4,  // per word: 2, 4 or 8
    parameter int DEPTH = 128,  // words
    parameter int RAM_STYLE = sf_pkg::RAM_DEFAULT,
    localparam int ADDR_BITS = $clog2(DEPTH)
) (
    input logic clk_i,

    input  unit_address_t                   read_address_i,
    output logic [UNITS-1:0][UNIT_BITS-1:0] read_data_o,

    input logic [UNITS/2-1:0][UNIT_BITS-1:0] result_i,
    input unit_address_t                     result_address_i,
    input logic [3:0]                        result_units_i,  // how many to write: 0 to UNITS / 2

    input  logic [UNITS-1:0][UNIT_BITS-1:0] s_tdata_i,
    input  logic [ADDR_BITS-1:0]            s_address_i,  // of a word
    input  logic                            s_tvalid_i,
    output logic                            s_tready_o
);
  localparam int OFFSET_BITS = $clog2(UNITS);

  if (DEPTH * UNITS > 2 ** $bits(unit_address_t)) begin : gen_bad_depth
    $error("%m: DEPTH * UNITS must be at most 2**18");
  end

  typedef logic [OFFSET_BITS-1:0] offset_t;

  // Returns the address in RAM `bank` of the word that starts at the unit `address`.
  function automatic logic [ADDR_BITS-1:0] get_bank_address(input unit_address_t address,
                                                            input int bank);
    return ADDR_BITS'((address + unit_address_t'(UNITS - 1 - bank)) >> OFFSET_BITS);
  endfunction

  logic [UNIT_BITS-1:0] bank_data[UNITS];
  offset_t read_offset;

  assign s_tready_o = result_units_i == 0;

  for (genvar bank = 0; bank < UNITS; bank++) begin : gen_bank
    logic [ADDR_BITS-1:0] read_address_q, write_address_q;
    logic [UNIT_BITS-1:0] write_data_q, read_data;
    logic write_enable_q;
    offset_t index;  // of the result's unit that this RAM receives

    assign index = offset_t'(bank) - offset_t'(result_address_i);
    always_ff @(posedge clk_i) begin
      read_address_q <= get_bank_address(read_address_i, bank);
      write_enable_q <= s_tready_o ? s_tvalid_i : 4'(index) < result_units_i;
      write_address_q <= s_tready_o ? s_address_i : get_bank_address(result_address_i, bank);
      write_data_q <= s_tready_o ? s_tdata_i[bank] : result_i[int'(index)%(UNITS/2)];
      read_data_o[bank] <= bank_data[offset_t'(read_offset+offset_t'(bank))];
    end

    sf_ram #(
        .WIDTH(UNIT_BITS), .DEPTH(DEPTH), .STYLE(RAM_STYLE)
    ) u_ram (
        .clk_i, .write_enable_i(write_enable_q), .write_address_i(write_address_q),
        .write_data_i(write_data_q), .read_enable_i(1'b1), .read_address_i(read_address_q),
        .read_data_o(read_data)
    );
    // Vivado moves these registers into the RAMs' cascade.
    sf_delay #(
        .WIDTH(UNIT_BITS), .CYCLES(2)
    ) u_output_delay (
        .clk_i, .data_i(read_data), .data_o(bank_data[bank])
    );
  end

  sf_delay #(
      .WIDTH(OFFSET_BITS), .CYCLES(4)
  ) u_offset_delay (
      .clk_i, .data_i(offset_t'(read_address_i)), .data_o(read_offset)
  );
endmodule

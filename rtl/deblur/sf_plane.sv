// A plane of values in which one access has ROWS consecutive rows and COLUMNS consecutive columns.
// Each of those values has its own RAM.
//
// Handshake: none.
// Latency: 3 cycles for a read, and 2 cycles for a write.
module sf_plane #(
    parameter int BITS = 9,
    parameter int ROWS = 4,
    parameter int COLUMNS = 4,
    parameter int ADDRESS_BITS = 4
) (
    input logic clk_i,

    // A value is written if both its row and its column are enabled.
    input logic [ROWS-1:0]         write_rows_i,
    input logic [COLUMNS-1:0]      write_columns_i,
    input logic [ADDRESS_BITS-1:0] write_address_i,
    input logic [BITS-1:0]         write_values_i[ROWS][COLUMNS],

    input  logic [ADDRESS_BITS-1:0] read_address_i,
    output logic [BITS-1:0]         read_values_o[ROWS][COLUMNS]
);
  logic [ADDRESS_BITS-1:0] write_address_q, read_address_q;

  always_ff @(posedge clk_i) {write_address_q, read_address_q} <= {write_address_i, read_address_i};

  for (genvar row = 0; row < ROWS; row++) begin : gen_row
    for (genvar column = 0; column < COLUMNS; column++) begin : gen_column
      logic write_enable_q;
      logic [BITS-1:0] write_value_q, read_value;

      always_ff @(posedge clk_i) begin
        write_enable_q <= write_rows_i[row] && write_columns_i[column];
        write_value_q <= write_values_i[row][column];
        read_values_o[row][column] <= read_value;
      end

      sf_ram #(
          .WIDTH(BITS), .DEPTH(2 ** ADDRESS_BITS)
      ) u_ram (
          .clk_i, .write_enable_i(write_enable_q), .write_address_i(write_address_q),
          .write_data_i(write_value_q), .read_enable_i(1'b1), .read_address_i(read_address_q),
          .read_data_o(read_value)
      );
    end
  end
endmodule

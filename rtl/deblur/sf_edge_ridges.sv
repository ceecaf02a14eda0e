// Non-maximum suppression: turns each level-1 logit into a 2x2 block of full-size edge strengths.
//
// The logits are upsampled bilinearly. A pixel that is a maximum along its block's direction gets
// the table's entry for its logit, and any other gets 0. The input has a border of RIDGE_BORDER.
//
// Handshake: none.
// Latency: 15 cycles from the last pixel of a block's 5x5 window.
module sf_edge_ridges
  import sf_edge_pkg::*;
#(
    parameter int BITS = 13,
    parameter int MAX_WIDTH = 16,  // of the input, without the border
    parameter TABLE_FILE = "strength.mem"  // 1,024 bytes; entry 512 + n is for logits from 2 * n
) (
    input logic clk_i,
    input logic rst_ni,

    input tag_t                   tag_i,
    input logic signed [BITS-1:0] logit_i,

    output tag_t                 tag_o,
    output logic [1:0][1:0][7:0] block_o  // by row, then column
);
  localparam int DEPTH = MAX_WIDTH + 2 * RIDGE_BORDER, ADDR_BITS = $clog2(DEPTH);
  localparam int ROW_BITS = BITS + 2, PATCH_BITS = BITS + 4;  // each interpolation multiplies by 4

  // Stages 1 and 2: a column of five logits.
  logic [ADDR_BITS-1:0] address_q, write_address;
  logic [3:0] full_rows_q;  // a thermometer code of the rows before this one
  logic [3:0][BITS-1:0] above, above_q;
  logic [4:0][BITS-1:0] column;
  logic [BITS-1:0] bottom;
  logic has_window;
  tag_t [9:1] column_tags;
  tag_t [15:1] block_tags;

  assign column = {bottom, above_q};
  assign has_window = tag_i.valid && full_rows_q[3] && address_q >= ADDR_BITS'(2 * RIDGE_BORDER);
  assign tag_o = block_tags[15];

  sf_edge_tag_delay #(.CYCLES(9)) u_column_tags (.clk_i, .rst_ni, .tag_i, .tags_o(column_tags));
  sf_edge_tag_delay #(
      .CYCLES(15)
  ) u_block_tags (
      .clk_i, .rst_ni, .tag_i({has_window, tag_i.last_row, tag_i.last_column}), .tags_o(block_tags)
  );
  sf_delay #(
      .WIDTH(ADDR_BITS + BITS), .CYCLES(2)
  ) u_input_delay (
      .clk_i, .data_i({address_q, logit_i}), .data_o({write_address, bottom})
  );
  sf_ram #(
      .WIDTH(4 * BITS), .DEPTH(DEPTH)
  ) u_line_buffer (
      .clk_i, .write_enable_i(column_tags[2].valid), .write_address_i(write_address),
      .write_data_i(column[4:1]), .read_enable_i(1'b1), .read_address_i(address_q),
      .read_data_o(above)
  );

  always_ff @(posedge clk_i) begin
    above_q <= above;
    if (tag_i.valid) address_q <= tag_i.last_column ? '0 : address_q + 1'b1;
    if (tag_i.valid && tag_i.last_column) begin
      full_rows_q <= tag_i.last_row ? '0 : {full_rows_q[2:0], 1'b1};
    end
    if (!rst_ni) {address_q, full_rows_q} <= '0;
  end

  // Stage 10: the direction, and the 4x4 full-size pixels around the block. The window's newest
  // column gives patch columns 4 and 5, which belong to the next block.
  direction_e direction;
  logic [2:0][BITS-1:0] middle;
  logic signed [ROW_BITS-1:0] rows_q[4], previous_rows_q[4];
  logic signed [PATCH_BITS-1:0] patch_q[4][6];

  sf_edge_direction #(
      .BITS(BITS)
  ) u_direction (
      .clk_i, .valid_i(column_tags[2].valid), .column_i(column), .direction_o(direction)
  );
  sf_delay #(
      .WIDTH(3 * BITS), .CYCLES(6)
  ) u_middle_delay (
      .clk_i, .data_i(column[3:1]), .data_o(middle)
  );

  // Returns 3 * near + far.
  function automatic logic signed [PATCH_BITS-1:0] interpolate(
      input logic signed [ROW_BITS-1:0] near, input logic signed [ROW_BITS-1:0] far);
    return (PATCH_BITS'(near) <<< 1) + PATCH_BITS'(near) + PATCH_BITS'(far);
  endfunction

  for (genvar row = 0; row < 4; row++) begin : gen_patch_row
    logic signed [BITS-1:0] near, far;

    assign {near, far} = {middle[(row+1)/2], middle[row/2+(row+1)%2]};
    always_ff @(posedge clk_i) begin
      rows_q[row] <= ROW_BITS'(interpolate(ROW_BITS'(near), ROW_BITS'(far)));
      if (column_tags[9].valid) begin
        previous_rows_q[row] <= rows_q[row];
        for (int index = 0; index < 4; index++) patch_q[row][index] <= patch_q[row][index+2];
        patch_q[row][4] <= interpolate(previous_rows_q[row], rows_q[row]);
        patch_q[row][5] <= interpolate(rows_q[row], previous_rows_q[row]);
      end
    end
  end

  // Stages 11 to 15: compare each pixel with its two neighbours, and look up its strength.
  for (genvar y = 1; y <= 2; y++) begin : gen_row
    logic [9:0] entry_q[2];
    logic [7:0] strength[2];

    sf_rom #(
        .WIDTH(8), .DEPTH(1024), .PORTS(2), .BLOCK(1'b1), .FILE(TABLE_FILE)
    ) u_table (
        .clk_i, .enable_i(1'b1), .address_i(entry_q), .data_o(strength)
    );

    for (genvar x = 1; x <= 2; x++) begin : gen_column
      logic signed [PATCH_BITS-1:0] centre_q, ahead_q, behind_q;
      logic [2:0] is_ridge_q;
      int entry;

      assign entry = int'(centre_q) >>> 5;
      always_ff @(posedge clk_i) begin
        centre_q <= patch_q[y][x];
        case (direction)
          STEP_RIGHT: {ahead_q, behind_q} <= {patch_q[y][x+1], patch_q[y][x-1]};
          STEP_DOWN: {ahead_q, behind_q} <= {patch_q[y+1][x], patch_q[y-1][x]};
          STEP_DOWN_RIGHT: {ahead_q, behind_q} <= {patch_q[y+1][x+1], patch_q[y-1][x-1]};
          default: {ahead_q, behind_q} <= {patch_q[y+1][x-1], patch_q[y-1][x+1]};
        endcase
        is_ridge_q <= {is_ridge_q[1:0], centre_q > ahead_q && centre_q >= behind_q};
        entry_q[x-1] <= entry < -512 ? '0 : entry >= 512 ? '1 : 10'(entry) ^ 10'd512;
        block_o[y-1][x-1] <= is_ridge_q[2] ? strength[x-1] : '0;
      end
    end
  end
endmodule

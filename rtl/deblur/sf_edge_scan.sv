// Raster-order position counter. Index 0 of each output is the column, and index 1 the row.
//
// active_o is low for one cycle after each row, so that a row buffer's write precedes its next read
// at any width.
//
// Handshake: none. size_i is sampled while busy_o is low, and start_i then begins a frame. Assert
//   step_i only while active_o is high.
// Latency: 1 cycle from start_i or step_i to the outputs.
module sf_edge_scan
  import sf_edge_pkg::*;
(
    input logic clk_i,
    input logic rst_ni,

    input size_t size_i,
    input logic  start_i,
    input logic  step_i,

    output logic             busy_o,
    output logic             active_o,
    output logic [1:0][15:0] index_o,
    output logic [1:0][15:0] remaining_o,  // positions after the current one
    output logic [1:0]       last_o
);
  logic [15:0] width_q;
  logic [1:0][15:0] lengths;
  logic [1:0] increment;

  assign lengths = {size_i.height, busy_o ? width_q : size_i.width};
  assign increment = {step_i && last_o[0], step_i};

  for (genvar axis = 0; axis < 2; axis++) begin : gen_axis
    always_ff @(posedge clk_i) begin
      if (!busy_o || (increment[axis] && last_o[axis])) begin
        index_o[axis] <= '0;
        remaining_o[axis] <= lengths[axis] - 1'b1;
        last_o[axis] <= lengths[axis] == 1;
      end else if (increment[axis]) begin
        index_o[axis] <= index_o[axis] + 1'b1;
        remaining_o[axis] <= remaining_o[axis] - 1'b1;
        last_o[axis] <= remaining_o[axis] == 1;
      end
    end
  end

  always_ff @(posedge clk_i) begin
    if (!busy_o) begin
      {busy_o, active_o, width_q} <= {start_i, start_i, size_i.width};
    end else begin
      busy_o   <= !(increment[1] && last_o[1]);
      active_o <= !increment[1];
    end
    if (!rst_ni) {busy_o, active_o} <= '0;
  end
endmodule

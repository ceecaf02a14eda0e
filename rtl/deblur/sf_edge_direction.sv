// Finds the direction of the most negative curvature in a sliding 5x5 window, to the nearest 45
// degrees, from its Hessian.
//
// Handshake: none. Each cycle with valid_i high shifts one column into the window.
// Latency: 8 cycles.
module sf_edge_direction
  import sf_edge_pkg::*;
#(
    parameter int BITS = 13
) (
    input logic clk_i,

    input logic                 valid_i,
    input logic [4:0][BITS-1:0] column_i,  // signed; element 0 is the top row

    output direction_e direction_o
);
  // The absolute weights of each second derivative sum to 64 at most.
  localparam int COLUMN_BITS = BITS + 4, HESSIAN_BITS = BITS + 7;

  logic [2:0][COLUMN_BITS-1:0] vertical;
  logic [2:0][HESSIAN_BITS-1:0] hessian;  // xx, xy and yy
  logic signed [HESSIAN_BITS-1:0] axial_q, diagonal_q;  // yy - xx, and 2 * xy
  logic [HESSIAN_BITS-1:0] axial_magnitude_q, diagonal_magnitude_q;
  logic vertical_valid, axial_is_negative_q, diagonal_is_negative_q;

  sf_edge_sobel #(.BITS(BITS)) u_vertical (.clk_i, .taps_i(column_i), .results_o(vertical));
  sf_delay #(.WIDTH(1), .CYCLES(2)) u_delay (.clk_i, .data_i(valid_i), .data_o(vertical_valid));

  for (genvar order = 0; order < 3; order++) begin : gen_horizontal
    logic [4:0][COLUMN_BITS-1:0] taps_q;
    logic [2:0][COLUMN_BITS+3:0] results;

    always_ff @(posedge clk_i) if (vertical_valid) taps_q <= {vertical[order], taps_q[4:1]};
    sf_edge_sobel #(.BITS(COLUMN_BITS)) u_sobel (.clk_i, .taps_i(taps_q), .results_o(results));
    assign hessian[order] = HESSIAN_BITS'(results[2-order]);
  end

  always_ff @(posedge clk_i) begin
    {axial_q, diagonal_q} <= {hessian[2] - hessian[0], hessian[1] << 1};
    axial_magnitude_q <= axial_q < 0 ? -axial_q : axial_q;
    diagonal_magnitude_q <= diagonal_q < 0 ? -diagonal_q : diagonal_q;
    {axial_is_negative_q, diagonal_is_negative_q} <= {axial_q < 0, diagonal_q < 0};
    if (diagonal_magnitude_q > axial_magnitude_q) begin
      direction_o <= diagonal_is_negative_q ? STEP_DOWN_RIGHT : STEP_DOWN_LEFT;
    end else begin
      direction_o <= axial_is_negative_q ? STEP_DOWN : STEP_RIGHT;
    end
  end
endmodule

// Delay line without an enable or a reset.
//
// Handshake: none.
// Latency: CYCLES cycles, which may be 0.
module sf_delay #(
    parameter int WIDTH  = 8,
    parameter int CYCLES = 2
) (
    input  logic             clk_i,
    input  logic [WIDTH-1:0] data_i,
    output logic [WIDTH-1:0] data_o
);
  if (CYCLES == 0) begin : gen_wire
    assign data_o = data_i;
  end else begin : gen_registers
    logic [WIDTH-1:0] stage_q[CYCLES];

    assign data_o = stage_q[CYCLES-1];
    always_ff @(posedge clk_i) begin
      stage_q[0] <= data_i;
      for (int stage = 1; stage < CYCLES; stage++) stage_q[stage] <= stage_q[stage-1];
    end
  end
endmodule

// Runs one stage: sends the estimate to the network, and adds the network's output to it.
//
// The estimates wait in a FIFO for their corrections, so the rounding of the network's input does
// not reach the result. The network must give an output before it has taken PENDING more inputs.
//
// Handshake: the sf_pkg rules, one beat per cycle. Pulse start_i, and keep the spans and the gains
//   constant until done_o pulses.
// Latency: SEND_LATENCY + 3 cycles from start_i to the first code, and 4 from the last correction
//   to done_o.
module sf_network_port
  import sf_deblur_pkg::*;
#(
    parameter int SIZE = 16,
    parameter int PENDING = 16,
    localparam int INDEX_BITS = $clog2(SIZE)
) (
    input logic clk_i,
    input logic rst_ni,

    input  logic        start_i,
    input  logic [15:0] stage_i,
    input  span_t       rows_i,
    input  span_t       columns_i,
    input  constant_t   input_gain_i,
    input  constant_t   output_gain_i,
    output logic        done_o,

    // The pixel ports of sf_tile_memory.
    output logic [INDEX_BITS-1:0] read_row_o,
    output logic [INDEX_BITS-1:0] read_column_o,
    input  estimate_t             read_estimate_i,
    output logic                  write_enable_o,
    output logic [INDEX_BITS-1:0] write_row_o,
    output logic [INDEX_BITS-1:0] write_column_o,
    output estimate_t             write_estimate_o,

    output logic [47:0]          m_frame_tdata_o,
    output logic                 m_frame_tvalid_o,
    input  logic                 m_frame_tready_i,
    output logic [CODE_BITS-1:0] m_network_tdata_o,
    output logic                 m_network_tvalid_o,
    input  logic                 m_network_tready_i,
    input  logic [CODE_BITS-1:0] s_network_tdata_i,
    input  logic                 s_network_tvalid_i,
    output logic                 s_network_tready_o
);
  localparam int SEND_LATENCY = READ_LATENCY + 2, RESERVE = SEND_LATENCY + 1;
  localparam int PRODUCT_BITS = ESTIMATE_BITS + CONSTANT_BITS;

  logic is_reading, is_read_step, has_code_room, has_estimate_room, is_last_write;
  logic [SEND_LATENCY:1] read_valid_q;  // by cycles since the read
  logic [3:1] write_valid_q;  // by cycles since the correction's handshake
  logic signed [CODE_BITS-1:0] input_code_q, output_code_q;
  logic signed [PRODUCT_BITS-1:0] input_product_q, output_product_q;
  estimate_t pending_estimate, estimate_q[2];

  assign is_read_step   = is_reading && has_code_room && has_estimate_room;
  assign write_enable_o = write_valid_q[3];

  always_ff @(posedge clk_i) begin
    read_valid_q <= {read_valid_q[SEND_LATENCY-1:1], is_read_step};
    input_product_q <= PRODUCT_BITS'(read_estimate_i) * $signed(PRODUCT_BITS'(input_gain_i));
    input_code_q <=
        CODE_BITS'(saturate(shift_rounded(64'(input_product_q), CONSTANT_FRACTION), CODE_BITS));

    write_valid_q <= {write_valid_q[2:1], s_network_tvalid_i && s_network_tready_o};
    output_code_q <= s_network_tdata_i;
    estimate_q <= '{pending_estimate, estimate_q[0]};
    output_product_q <= PRODUCT_BITS'(output_code_q) * $signed(PRODUCT_BITS'(output_gain_i));
    write_estimate_o <= estimate_t'(saturate(
        64'(estimate_q[1]) + shift_rounded(64'(output_product_q), CONSTANT_FRACTION),
        ESTIMATE_BITS));
    done_o <= write_enable_o && is_last_write;
    if (!rst_ni) {read_valid_q, write_valid_q, done_o} <= '0;
  end

  sf_span_scanner #(
      .BITS(INDEX_BITS)
  ) u_reads (
      .clk_i, .rst_ni, .start_i, .rows_i, .columns_i, .step_i(is_read_step),
      .is_active_o(is_reading), .row_o(read_row_o), .column_o(read_column_o),
      .remaining_columns_o(), .is_last_o()
  );
  sf_span_scanner #(
      .BITS(INDEX_BITS)
  ) u_writes (
      .clk_i, .rst_ni, .start_i, .rows_i, .columns_i, .step_i(write_enable_o), .is_active_o(),
      .row_o(write_row_o), .column_o(write_column_o), .remaining_columns_o(),
      .is_last_o(is_last_write)
  );

  // A network takes a frame's header before it gives that frame's output, so the slice has room.
  sf_register_slice #(
      .WIDTH($bits(sf_pkg::frame_t))
  ) u_frames (
      .clk_i, .rst_ni, .s_tdata_i({stage_i, 16'(rows_i.count), 16'(columns_i.count)}),
      .s_tvalid_i(start_i), .s_tready_o(), .m_tdata_o(m_frame_tdata_o),
      .m_tvalid_o(m_frame_tvalid_o), .m_tready_i(m_frame_tready_i)
  );
  sf_fifo #(
      .WIDTH(CODE_BITS), .DEPTH(16), .RESERVE(RESERVE)
  ) u_codes (
      .clk_i, .rst_ni, .s_tdata_i(input_code_q), .s_tvalid_i(read_valid_q[SEND_LATENCY]),
      .s_tready_o(), .s_ready_next_o(), .room_o(has_code_room), .m_tdata_o(m_network_tdata_o),
      .m_tvalid_o(m_network_tvalid_o), .m_tready_i(m_network_tready_i)
  );
  sf_fifo #(
      .WIDTH(ESTIMATE_BITS), .DEPTH(PENDING + RESERVE), .RESERVE(RESERVE)
  ) u_estimates (
      .clk_i, .rst_ni, .s_tdata_i(read_estimate_i), .s_tvalid_i(read_valid_q[READ_LATENCY]),
      .s_tready_o(), .s_ready_next_o(), .room_o(has_estimate_room), .m_tdata_o(pending_estimate),
      .m_tvalid_o(s_network_tready_o), .m_tready_i(s_network_tvalid_i)
  );
endmodule

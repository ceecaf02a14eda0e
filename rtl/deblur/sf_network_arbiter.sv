// Shares one network accelerator among several clients, a frame at a time. The network has one
// 8-bit output pixel for each 8-bit input pixel.
//
// The lowest client with a frame header is granted the input until that frame's last pixel. Results
// return in the order of the grants, so frames of different clients overlap in the network.
//
// Handshake: the sf_pkg rules, one pixel per cycle in each direction. The pixel paths have register
//   slices. A grant takes 1 cycle.
// Latency: 1 cycle for each of the header, the pixels and the results.
module sf_network_arbiter
  import sf_pkg::*;
#(
    parameter int CLIENTS = 3,
    parameter int SIZE_BITS = 10  // of the largest height or width
) (
    input logic clk_i,
    input logic rst_ni,

    // From and to the clients. All receive the same result TDATA.
    input  frame_t [CLIENTS-1:0]    s_frame_tdata_i,
    input  logic [CLIENTS-1:0]      s_frame_tvalid_i,
    output logic [CLIENTS-1:0]      s_frame_tready_o,
    input  logic [CLIENTS-1:0][7:0] s_pixel_tdata_i,
    input  logic [CLIENTS-1:0]      s_pixel_tvalid_i,
    output logic [CLIENTS-1:0]      s_pixel_tready_o,
    output logic [7:0]              m_result_tdata_o,
    output logic [CLIENTS-1:0]      m_result_tvalid_o,
    input  logic [CLIENTS-1:0]      m_result_tready_i,

    // To and from the network.
    output frame_t     m_frame_tdata_o,
    output logic       m_frame_tvalid_o,
    input  logic       m_frame_tready_i,
    output logic [7:0] m_pixel_tdata_o,
    output logic       m_pixel_tvalid_o,
    input  logic       m_pixel_tready_i,
    input  logic [7:0] s_result_tdata_i,
    input  logic       s_result_tvalid_i,
    output logic       s_result_tready_o
);
  localparam int CLIENT_BITS = get_index_bits(CLIENTS);
  localparam int GRANT_DEPTH = 4;  // frames in the network

  typedef struct packed {
    logic [CLIENT_BITS-1:0] client;
    logic [SIZE_BITS-1:0]   height;
    logic [SIZE_BITS-1:0]   width;
  } grant_t;

  if (SIZE_BITS > 16) begin : gen_bad_size
    $error("%m: SIZE_BITS must be at most 16");
  end

  grant_t grant, oldest_grant;
  frame_t header;
  logic [CLIENTS-1:0] owner_q;  // one-hot, or 0 between frames
  logic [7:0] pixel;
  logic can_grant, is_granted, grant_ready, oldest_valid;
  logic pixel_valid, pixel_ready, pixel_last, result_valid, result_ready, result_last;

  always_comb begin
    {grant.client, header, pixel} = '0;
    for (int i = CLIENTS - 1; i >= 0; i--) begin
      if (s_frame_tvalid_i[i]) {grant.client, header} = {CLIENT_BITS'(i), s_frame_tdata_i[i]};
      if (owner_q[i]) pixel = s_pixel_tdata_i[i];
    end
    {grant.height, grant.width} = {SIZE_BITS'(header.height), SIZE_BITS'(header.width)};
  end

  assign can_grant = owner_q == 0 && !m_frame_tvalid_o && grant_ready;
  assign is_granted = can_grant && s_frame_tvalid_i != 0;
  assign s_frame_tready_o = CLIENTS'(can_grant) << grant.client;
  assign pixel_valid = (s_pixel_tvalid_i & owner_q) != 0;
  assign s_pixel_tready_o = pixel_ready ? owner_q : '0;
  assign m_result_tvalid_o = CLIENTS'(result_valid && oldest_valid) << oldest_grant.client;
  assign result_ready = (m_result_tvalid_o & m_result_tready_i) != 0;

  always_ff @(posedge clk_i) begin
    if (m_frame_tready_i) m_frame_tvalid_o <= 1'b0;
    if (pixel_valid && pixel_ready && pixel_last) owner_q <= '0;
    if (is_granted) begin
      {owner_q, m_frame_tvalid_o, m_frame_tdata_o} <= {s_frame_tready_o, 1'b1, header};
    end
    if (!rst_ni) {owner_q, m_frame_tvalid_o} <= '0;
  end

  sf_frame_position #(
      .BITS(SIZE_BITS)
  ) u_pixel_position (
      .clk_i, .rst_ni,
      .width_i(SIZE_BITS'(m_frame_tdata_o.width)), .height_i(SIZE_BITS'(m_frame_tdata_o.height)),
      .increment_i(pixel_valid && pixel_ready), .row_last_o(), .frame_last_o(pixel_last)
  );
  sf_register_slice u_pixel_slice (
      .clk_i, .rst_ni, .s_tdata_i(pixel), .s_tvalid_i(pixel_valid), .s_tready_o(pixel_ready),
      .m_tdata_o(m_pixel_tdata_o), .m_tvalid_o(m_pixel_tvalid_o), .m_tready_i(m_pixel_tready_i)
  );
  sf_fifo #(
      .WIDTH($bits(grant_t)), .DEPTH(GRANT_DEPTH)
  ) u_grants (
      .clk_i, .rst_ni, .s_tdata_i(grant), .s_tvalid_i(is_granted), .s_tready_o(grant_ready),
      .s_ready_next_o(), .room_o(),
      .m_tdata_o(oldest_grant), .m_tvalid_o(oldest_valid), .m_tready_i(result_ready && result_last)
  );
  sf_register_slice u_result_slice (
      .clk_i, .rst_ni,
      .s_tdata_i(s_result_tdata_i), .s_tvalid_i(s_result_tvalid_i), .s_tready_o(s_result_tready_o),
      .m_tdata_o(m_result_tdata_o), .m_tvalid_o(result_valid), .m_tready_i(result_ready)
  );
  sf_frame_position #(
      .BITS(SIZE_BITS)
  ) u_result_position (
      .clk_i, .rst_ni, .width_i(oldest_grant.width), .height_i(oldest_grant.height),
      .increment_i(result_ready), .row_last_o(), .frame_last_o(result_last)
  );
endmodule

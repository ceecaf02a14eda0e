// Types and functions that the kernels share, and the stream protocol.
//
// Every stream is AXI-Stream and obeys these rules:
//   1. A beat is transferred on a rising clock edge at which TVALID and TREADY are both high (a
//      handshake).
//   2. A source does not wait for TREADY before it asserts TVALID.
//   3. Once asserted, TVALID stays high and TDATA, TUSER and TLAST stay stable until the handshake.
//   4. rst_ni is synchronous and active low. One low cycle deasserts TVALID and discards every beat
//      in flight.
//
// Conventions:
//   - s_* ports are input streams, and m_* ports are output streams.
//   - A ready_next port is TREADY one cycle early, so that clock enables can be registers.
//   - Element 0 of a beat is in its lowest bits. Pixels are in raster order.
//   - Latency is the number of cycles from an input handshake to the output's TVALID, without
//     back-pressure. An enabled cycle is one in which the module's clock enable is high.
//
// Terms:
//   - Window column: the pixels under one kernel column, one from each kernel row.
//   - Group column: the elements of a window column that belong to one convolution group.
//   - Skip value: the one value of each channel that need not be multiplied.
//   - Bank: one set of weights and constants. Each frame selects one.
package sf_pkg;

  typedef enum logic [1:0] {
    SKIP_OFF,  // multiply every element
    SKIP_COLUMN,  // skip a window (one column of the Im2Col matrix) if it has only skip values
    SKIP_VALUE  // skip each element that equals its channel's skip value
  } skip_e;

  typedef enum logic [1:0] {
    ENGINE_SKIP,  // multiply the elements that the Im2Col selects, in DSPs
    ENGINE_DENSE,  // multiply every element, in DSPs
    ENGINE_LUT  // multiply every element, in LUTs
  } engine_e;

  // The values of sf_ram's STYLE. The default is block RAM if is_block_ram, and otherwise LUT RAM.
  typedef enum int {RAM_DEFAULT, RAM_DISTRIBUTED, RAM_ULTRA} ram_style_e;

  // Frame header: one beat per frame, on a stream of its own.
  typedef struct packed {
    logic [15:0] bank;  // weight bank index
    logic [15:0] height;
    logic [15:0] width;
  } frame_t;

  // Returns the bit width of an index below `count`: at least 1, so that it can size a port.
  function automatic int get_index_bits(input int count);
    return count > 1 ? $clog2(count) : 1;
  endfunction

  function automatic int ceil_div(input int dividend, input int divisor);
    return (dividend + divisor - 1) / divisor;
  endfunction

  // Returns whether an sf_ram of `depth` words is block RAM by default, and has an output register.
  function automatic bit is_block_ram(input int depth);
    return depth > 64;
  endfunction

  // Returns whether an sf_threshold_unit table of `depth` words is smaller in block RAM than in
  // LUTs.
  function automatic bit is_block_table(input int depth);
    return depth >= 512;
  endfunction

  // Returns how many of an sf_threshold_unit's tables are in block RAM. Each adds 1 cycle of
  // latency.
  function automatic int count_block_tables(input int row_count, input int search_depth);
    count_block_tables = 0;
    for (int level = 0; level <= search_depth; level++) begin
      count_block_tables += int'(is_block_table(row_count << level));
    end
  endfunction

  // Returns bank * bank_size. It is a lookup, because synthesis might map a product to a DSP.
  function automatic int get_bank_offset(input int bank, input int bank_count, input int bank_size);
    get_bank_offset = 0;
    for (int index = 1; index < bank_count; index++) begin
      if (bank == index) get_bank_offset = index * bank_size;
    end
  endfunction

  // Returns the ASCII hex digit of the lowest four bits of `value`, for file names.
  function automatic logic [7:0] to_hex_digit(input int value);
    return value % 16 < 10 ? 8'(48 + value % 16) : 8'(87 + value % 16);
  endfunction

endpackage

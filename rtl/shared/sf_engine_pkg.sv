// The shared engine's instruction formats. hardware/shared/instructions.py encodes them.
//
// Terms:
//   - Word: one beat of every AXI port together, 16 bytes for each port.
//   - Unit: 8 bytes of the activation memory. A pixel's channels fill whole units.
//   - Tap: one read of up to a word for each output pixel, and where its padding is.
//   - Run: a rectangle of output pixels, with a list of taps and up to a word of output channels.
//   - Block: 16 words of a buffer in DDR. Each port's 16 beats of a block are contiguous.
package sf_engine_pkg;

  localparam int PORT_BITS = 128, UNIT_BITS = 64;
  localparam int BYTE_ADDRESS_BITS = 40;  // of AXI
  localparam int WORD_ADDRESS_BITS = 26;  // within a buffer
  localparam int TAP_COUNT = 64;  // the most in a run
  localparam int SUM_BITS = 36;
  localparam int INSTRUCTION_BITS = 128;

  typedef logic [BYTE_ADDRESS_BITS-1:0] byte_address_t;
  typedef logic [WORD_ADDRESS_BITS-1:0] word_address_t;
  typedef logic [17:0] unit_address_t;  // in the activation memory; its arithmetic wraps

  // The lowest bits of an instruction. Its operand, one of the structs below, follows them.
  typedef enum logic [2:0] {
    OP_TAP = 1,  // append a tap_t to the next run's list
    OP_RUN,  // start a run_t
    OP_LOAD,  // copy a transfer_t from DDR to an on-chip memory
    OP_STORE,  // write the next words of MODE_STORE runs to a transfer_t of the workspace
    OP_FENCE,  // read nothing more until all earlier writes are acknowledged
    OP_END  // as OP_FENCE, and then stop
  } opcode_e;

  typedef enum logic [1:0] {
    MODE_MATRIX,  // multiply each element that is not skipped by a row of weights
    MODE_SUM,  // in each channel, sum the taps times their gains
    MODE_MAX,  // in each channel, the maximum of the taps, times the last tap's gain
    MODE_STORE  // pass the words to OP_STORE
  } mode_e;

  typedef enum logic [2:0] {
    TARGET_WEIGHTS,  // a word is a row: one weight for each output channel
    TARGET_GAINS,  // 4 words for each tap: the 3 bytes of each channel's gain, and an unused one
    TARGET_REQUANTS,  // 8 words hold the requant_t of half a word of channels
    TARGET_TABLE,  // a word's lowest byte is one of the 256 entries
    TARGET_ACTIVATIONS
  } target_e;

  typedef enum logic [2:0] {
    ERROR_NONE,
    ERROR_READ,  // RRESP was SLVERR or DECERR
    ERROR_WRITE,  // BRESP was
    ERROR_RANGE,  // a transfer lies outside its buffer
    ERROR_OPCODE,
    ERROR_TIMEOUT
  } error_e;

  // For output pixel (y, x) of a run, a tap reads at address + y * y_step + x * x_step. Unit i of
  // that word is padding unless first_y <= y <= last_y, i < unit_count, and
  // 0 <= column + x * x_step + i < row_units.
  typedef struct packed {
    unit_address_t address;
    logic [11:0] x_step;
    unit_address_t y_step;
    logic [7:0] first_y, last_y;
    logic [17:0] column;  // two's complement
    logic [15:0] row_units;
    logic [3:0] unit_count;
    logic [7:0] skip_value;  // also the value of padding
  } tap_t;

  typedef struct packed {
    mode_e mode;
    logic is_barrier;  // wait for all earlier runs, because this one reads their results
    logic is_dense;  // multiply the skip values too
    logic [5:0] last_tap;
    logic [11:0] last_x;
    logic [7:0] last_y;
    logic [8:0] weight_address;  // of the first tap's weight rows, or of its gains
    logic accumulates;  // add the previous run's partial sums
    logic shifts;  // multiply those by 256 first, for the next byte of wide weights
    logic is_final;  // write activations, rather than partial sums
    logic [2:0] plane;  // 0: requantize the sums. Otherwise output their byte number plane - 1.
    logic [3:0] requant_slot;  // 16 words of TARGET_REQUANTS
    logic [3:0] unit_count;  // of output channels
    unit_address_t address;  // output pixel (y, x) is at address + y * y_step + x * x_step
    logic [11:0] x_step;
    unit_address_t y_step;
  } run_t;

  typedef struct packed {
    target_e target;
    logic is_workspace;  // the buffer; otherwise it is the program. OP_STORE ignores this.
    logic [3:0] max_pending;  // OP_LOAD waits until at most this many earlier runs are incomplete
    word_address_t address;
    logic [15:0] last_word;
    logic [15:0] target_address;
  } transfer_t;

  // One channel's operands of sf_requant_unit.
  localparam int FRACTION_BITS = 19;
  typedef struct packed {
    logic invert;
    logic [20:0] tie_bias;
    logic [47:0] step;
    logic [57:0] offset;
  } requant_t;

  // What accompanies each word that a tap reads.
  typedef struct packed {
    mode_e mode;
    logic [7:0] skip_value;
    logic [3:0] dense_units;  // the number of units that are multiplied whatever their values
    logic [8:0] weight_address;
    logic is_first, is_last;  // of its pixel
    logic ends_run;
  } word_info_t;

  typedef struct packed {
    byte_address_t address;  // aligned to 4 KiB
    word_address_t word_count;  // whole blocks
  } buffer_t;

  // One burst on every port, within a block. Port p adds 256 * p to the address.
  typedef struct packed {
    byte_address_t address;
    logic [3:0] last_beat;
  } burst_t;

endpackage

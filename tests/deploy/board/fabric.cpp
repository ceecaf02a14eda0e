// A stitched block design under Verilator, as a library for simulated_board.py.
#include <cstdint>
#include <cstring>

#include "Vtop.h"

namespace {

Vtop* top = nullptr;

// Simulates one edge of ap_clk. With DOUBLE_RATE, ap_clk2x rises with it, and then falls.
void set_clock(int level) {
  top->ap_clk = level;
#ifdef DOUBLE_RATE
  top->ap_clk2x = 1;
  top->eval();
  top->ap_clk2x = 0;
#endif
  top->eval();
}

// Runs one clock cycle, and returns the value of `signal` before the rising edge.
bool run_cycle(CData const& signal) {
  set_clock(0);
  bool const high = signal;
  set_clock(1);
  return high;
}

}  // namespace

// The remaining part of a DMA transfer.
struct Transfer {
  char* address;
  std::int64_t beats, beat_bytes;
};

extern "C" void reset_fabric() {
  delete top;
  top = new Vtop;
  for (int edge = 0; edge < 8; ++edge) set_clock(edge % 2);
  top->ap_rst_n = top->s_axilite_0_BREADY = top->s_axilite_0_RREADY = 1;
}

extern "C" void write_register(std::uint32_t address, std::uint32_t value) {
  top->s_axilite_0_AWADDR[0] = address;
  top->s_axilite_0_WDATA[0] = value;
  top->s_axilite_0_AWVALID = top->s_axilite_0_WVALID = 1;
  while (!run_cycle(top->s_axilite_0_AWREADY)) {}
  top->s_axilite_0_AWVALID = top->s_axilite_0_WVALID = 0;
  while (!run_cycle(top->s_axilite_0_BVALID)) {}
}

extern "C" std::uint32_t read_register(std::uint32_t address) {
  top->s_axilite_0_ARADDR[0] = address;
  top->s_axilite_0_ARVALID = 1;
  while (!run_cycle(top->s_axilite_0_ARREADY)) {}
  top->s_axilite_0_ARVALID = 0;
  while (!top->s_axilite_0_RVALID) run_cycle(top->ap_clk);
  std::uint32_t const value = top->s_axilite_0_RDATA[0];
  run_cycle(top->ap_clk);
  return value;
}

extern "C" void run_streams(int cycles, Transfer* in, Transfer* out) {
  while (cycles-- > 0 && in->beats + out->beats > 0) {
    top->s_axis_0_TVALID = in->beats > 0;
    top->m_axis_0_TREADY = out->beats > 0;
    if (in->beats > 0) std::memcpy(top->s_axis_0_TDATA.data(), in->address, in->beat_bytes);
    set_clock(0);
    if (top->s_axis_0_TVALID && top->s_axis_0_TREADY) in->address += in->beat_bytes, --in->beats;
    if (top->m_axis_0_TVALID && top->m_axis_0_TREADY) {
      std::memcpy(out->address, top->m_axis_0_TDATA.data(), out->beat_bytes);
      out->address += out->beat_bytes, --out->beats;
    }
    set_clock(1);
  }
  top->s_axis_0_TVALID = top->m_axis_0_TREADY = 0;
}

// Drives ap_clk and, if the top module has it, ap_clk2x at twice the frequency. If the design was
// Verilated with tracing, it records a waveform in which a cycle of ap_clk takes four time units.
#pragma once

#include <cstdint>

#include "Vtop.h"
#if VM_TRACE_FST
#include "verilated_fst_c.h"
using TraceFile = VerilatedFstC;
#elif VM_TRACE
#include "verilated_vcd_c.h"
using TraceFile = VerilatedVcdC;
#endif

// Returns the port ap_clk2x, or null if the top module has none. Call it with the argument 0.
template <class Top>
auto find_fast_clock(Top& top, int) -> decltype(&top.ap_clk2x) {
  return &top.ap_clk2x;
}

template <class Top>
CData* find_fast_clock(Top&, long) {
  return nullptr;
}

// Drives the clocks, and records the waveform.
class Clocks {
 public:
  Clocks(Vtop& top, const char* trace_path) : top_(top), fast_clock_(find_fast_clock(top, 0)) {
#if VM_TRACE
    Verilated::traceEverOn(true);
    top.trace(&trace_, 99);
    trace_.open(trace_path);
#endif
  }

  // Simulates from just after one rising edge of ap_clk to just before the next.
  void run_until_rising_edge() {
    if (fast_clock_) {
      set_levels(1, 0, 1);
      set_levels(0, 1, 1);
    }
    set_levels(0, 0, fast_clock_ ? 1 : 2);
  }

  // Both clocks rise in one evaluation, so that neither domain sees the other's new values.
  void apply_rising_edge() { set_levels(1, 1, fast_clock_ ? 1 : 2); }

 private:
  void set_levels(CData base_level, CData fast_level, int elapsed_time) {
    top_.ap_clk = base_level;
    if (fast_clock_) *fast_clock_ = fast_level;
    top_.eval();
#if VM_TRACE
    trace_.dump(time_ += elapsed_time);
#endif
  }

  Vtop& top_;
  CData* fast_clock_;
#if VM_TRACE
  TraceFile trace_;
  std::uint64_t time_ = 0;
#endif
};

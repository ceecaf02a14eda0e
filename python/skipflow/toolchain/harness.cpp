// Streams whole frames through a Verilated design, with sources and sinks that never stall.
//
// usage: simulator BEATS [TRACE]
// BEATS is the expected beat count, summed over all outputs. TRACE is the waveform file, if the
// design was Verilated with tracing. In it, a cycle of ap_clk takes four time units.
// ports.h lists the streams. Each is read from, or written to, a file with its name. The program
// prints the cycle count from the first input pixel to the last output beat, inclusive.
// If the top module has the input ap_clk2x, it runs at twice ap_clk. Cycles are those of ap_clk.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <vector>

#include "Vtop.h"
#include "clocks.h"
#include "ports.h"

namespace {

constexpr std::uint64_t kTimeoutCycles = 10'000'000;  // consecutive cycles without a handshake

// Verilator keeps a port of any width as little-endian bytes.
struct Port {
  const char* name;
  std::size_t beat_bytes;
  void* data;
  CData &valid, &ready;
};

class Source {
 public:
  explicit Source(const Port& port)
      : port_(port), is_pixel_stream_(port.name[0] == 'i'), file_(port.name, std::ios::binary) {}

  // Presents the next beat, if the previous one was transferred.
  void drive() {
    if (needs_beat_) port_.valid = bool(file_.read(static_cast<char*>(port_.data), port_.beat_bytes));
  }

  // Advances on a handshake. Returns whether a pixel, rather than a frame header, was transferred.
  bool advance() {
    needs_beat_ = port_.valid && port_.ready;
    return needs_beat_ && is_pixel_stream_;
  }

 private:
  Port port_;
  bool is_pixel_stream_, needs_beat_ = true;
  std::ifstream file_;
};

struct Sink {
  explicit Sink(const Port& output) : port(output), file(output.name, std::ios::binary) { port.ready = 1; }

  Port port;
  std::ofstream file;
};

}  // namespace

int main(int argc, char** argv) {
  const auto top = std::make_unique<Vtop>();
  std::vector<Source> sources;
  std::vector<Sink> sinks;
#define PORT(name, bits) Port{#name, (bits + 7) / 8, &top->name##_TDATA, top->name##_TVALID, top->name##_TREADY}
#define SOURCE(name, bits) sources.emplace_back(PORT(name, bits));
#define SINK(name, bits) sinks.emplace_back(PORT(name, bits));
  SF_INPUTS(SOURCE)
  SF_OUTPUTS(SINK)
  if (argc != 2 + VM_TRACE) return 2;
  long long remaining_beats = std::atoll(argv[1]);

  Clocks clocks(*top, argv[2]);
  top->ap_rst_n = 0;
  for (int cycle = 0; cycle < 16; ++cycle) {
    clocks.run_until_rising_edge();
    clocks.apply_rising_edge();
  }
  top->ap_rst_n = 1;

  std::uint64_t cycles = 0, idle_cycles = 0;
  while (remaining_beats > 0) {
    for (Source& source : sources) source.drive();
    clocks.run_until_rising_edge();
    bool has_handshake = false;
    for (Source& source : sources) has_handshake |= source.advance();
    for (Sink& sink : sinks) {
      if (!sink.port.valid) continue;
      sink.file.write(static_cast<const char*>(sink.port.data), sink.port.beat_bytes);
      has_handshake = true;
      --remaining_beats;
    }
    if (has_handshake || cycles > 0) ++cycles;
    idle_cycles = has_handshake ? 0 : idle_cycles + 1;
    if (idle_cycles > kTimeoutCycles) {
      std::fputs("the design deadlocked: no handshake for 10,000,000 cycles\n", stderr);
      return 1;
    }
    clocks.apply_rising_edge();
  }
  top->final();
  for (Sink& sink : sinks) {
    if (sink.file.flush()) continue;
    std::fputs("cannot write an output file\n", stderr);
    return 1;
  }
  std::printf("cycles: %llu\n", static_cast<unsigned long long>(cycles));
  return 0;
}

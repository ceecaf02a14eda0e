// The shared engine and its DDR under Verilator, as a library for simulated_board.py.
#include "engine_bench.h"

namespace {
EngineBench* bench = nullptr;
}

extern "C" void reset_fabric() {
  delete bench;
  bench = new EngineBench;
}

extern "C" void map_memory(std::uint64_t address, std::uint64_t size, std::uint8_t* data, int is_writable) {
  bench->memory.regions.push_back({address, size, data, is_writable != 0});
}

extern "C" void stall_memory() { bench->memory.is_stalled = true; }

extern "C" void write_register(std::uint32_t address, std::uint32_t value) {
  bench->write_register(address, value);
}

// The engine runs on for a while between two reads.
extern "C" std::uint32_t read_register(std::uint32_t address) {
  for (int cycle = 0; cycle < 50; ++cycle) bench->run_cycle();
  return bench->read_register(address);
}

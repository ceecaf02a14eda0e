// Runs frames through the Verilated shared engine, one after another.
//
// usage: simulator [TRACE]
// Each line of the file `jobs` names a program file, and a workspace file that is updated in place.
// The file `progress` gains a byte for every 256 words that the engine reads. The program prints
// the sum of the engine's cycle counts.
#include <cstdio>
#include <memory>

#include "engine_bench.h"

int main(int argc, char** argv) {
  if (argc != 1 + VM_TRACE) return 2;
  const auto bench = std::make_unique<EngineBench>(argv[1]);
  std::ifstream jobs("jobs");
  std::ofstream progress("progress");
  std::uint64_t reported_words = 0;
  unsigned long long cycles = 0;
  for (std::string program_path, workspace_path; jobs >> program_path >> workspace_path;) {
    EngineBench::Bytes program = EngineBench::read_file(program_path);
    EngineBench::Bytes workspace = EngineBench::read_file(workspace_path);
    const std::uint32_t status = bench->run_program(program, workspace, [&] {
      if (bench->memory.read_word_count < reported_words + 256) return;
      reported_words += 256;
      progress.put(0).flush();
    });
    if (status != 0) {
      std::fprintf(stderr, "the engine's STATUS register is 0x%x\n", status);
      return 1;
    }
    cycles += bench->read_register(EngineBench::kCycles);
    std::ofstream file(workspace_path, std::ios::binary);
    if (!file.write(reinterpret_cast<const char*>(workspace.data()), workspace.size()).flush()) {
      std::fputs("cannot write an output file\n", stderr);
      return 1;
    }
  }
  std::printf("cycles: %llu\n", cycles);
  return 0;
}

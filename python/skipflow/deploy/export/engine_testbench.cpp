// Runs programs on the engine, and compares their outputs with the golden model's.
//
// usage: testbench DIRECTORY...
// Each directory has program.bin, and three workspaces: test_input.bin, test_expected.bin, and
// test_mask.bin, which selects the bytes of the outputs. With tracing, TRACE names the waveform.
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "engine_bench.h"

int main(int argc, char** argv) {
  Verilated::commandArgs(argc, argv);
  const auto bench = std::make_unique<EngineBench>(std::getenv("TRACE"));
  for (int index = 1; index < argc; ++index) {
    const std::string directory = argv[index];
    if (directory[0] == '+') continue;  // an option of Verilator
    EngineBench::Bytes program = EngineBench::read_file(directory + "/program.bin");
    EngineBench::Bytes workspace = EngineBench::read_file(directory + "/test_input.bin");
    const EngineBench::Bytes expected = EngineBench::read_file(directory + "/test_expected.bin");
    const EngineBench::Bytes mask = EngineBench::read_file(directory + "/test_mask.bin");
    if (mask.empty() || expected.size() != mask.size() || workspace.size() != mask.size()) {
      std::fprintf(stderr, "%s: FAIL: a test vector is missing or truncated\n", argv[index]);
      return 1;
    }
    const std::uint32_t status = bench->run_program(program, workspace, [] {});
    std::size_t mismatch_count = 0;
    for (std::size_t byte = 0; byte < workspace.size(); ++byte) {
      mismatch_count += (workspace[byte] & mask[byte]) != expected[byte];
    }
    if (status != 0 || mismatch_count != 0) {
      std::fprintf(stderr, "%s: FAIL: STATUS is 0x%x, and %zu bytes differ\n", argv[index],
                   status, mismatch_count);
      return 1;
    }
    std::printf("%s: %u cycles\n", argv[index], bench->read_register(EngineBench::kCycles));
  }
  return 0;
}

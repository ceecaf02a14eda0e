// C simulation of the HLS kernels: processes complete frames, with no clock.
//
// Its argument (the expected output beat count) and its files are the same as for harness.cpp.
#include "hls_fast_ap_int.hpp"
#include "skipflow_top.cpp"  // must precede ap_int.h: it defines AP_INT_MAX_W

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <queue>

#include "hls_bytes.hpp"
#include "ports.h"

// Loads one frame of a port. All header ports come first, in the order of their pixel ports, and
// `pixel_counts` passes each header's size to its pixel port.
template <int Bits>
void load_frame(hls::stream<ap_uint<Bits>>& stream, std::ifstream& file, bool is_header,
                std::queue<long long>& pixel_counts) {
  unsigned char beat[(Bits + 7) / 8 + 4];  // at least the size of a header's width and height
  long long beat_count = is_header ? 1 : pixel_counts.front();
  while (beat_count-- > 0 && file.read(reinterpret_cast<char*>(beat), (Bits + 7) / 8)) {
    push_bytes(stream, beat);
  }
  if (is_header) {
    pixel_counts.push((beat[0] + 256LL * beat[1]) * (beat[2] + 256LL * beat[3]));
  } else {
    pixel_counts.pop();
  }
}

template <int Bits>
bool save_stream(hls::stream<ap_uint<Bits>>& stream, char const* path, long long& remaining_beats) {
  std::ofstream file(path, std::ios::binary | std::ios::app);
  unsigned char beat[(Bits + 7) / 8];
  for (; !stream.empty(); --remaining_beats) {
    pop_bytes(stream, beat);
    file.write(reinterpret_cast<char const*>(beat), sizeof beat);
  }
  return bool(file.flush());
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  long long remaining_beats = std::atoll(argv[1]);
  bool is_complete = true;
#define DECLARE(name, bits) hls::stream<ap_uint<bits>> name(#name);
#define OPEN(name, bits) std::ifstream name##_file(#name, std::ios::binary);
#define LOAD(name, bits) load_frame(name, name##_file, #name[0] == 'f', pixel_counts);
#define SAVE(name, bits) is_complete &= save_stream(name, #name, remaining_beats);
#define CHECK(name, bits) is_complete &= name.empty();
  SF_INPUTS(DECLARE)
  SF_OUTPUTS(DECLARE)
  SF_INPUTS(OPEN)
  std::queue<long long> pixel_counts;
  while (frame_V_file.peek() != EOF) {
    SF_INPUTS(LOAD)
    skipflow_top(SF_PORTS);
    SF_OUTPUTS(SAVE)
  }
  SF_INPUTS(CHECK)
  is_complete &= remaining_beats == 0;
  if (!is_complete) std::fputs("the output is incomplete\n", stderr);
  return !is_complete;
}

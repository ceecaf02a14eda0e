// The kernels' large buffers, as rtl/sf_ram.sv.
#ifndef SF_RAM_HPP
#define SF_RAM_HPP

namespace sf {

// The resource that holds a buffer, as the RAM_ constants in rtl/sf_pkg.sv.
//   kDefault      Vitis HLS chooses LUT RAM or block RAM.
//   kDistributed  LUT RAM.
//   kUltra        UltraRAM.
enum class RamStyle { kDefault, kDistributed, kUltra };

// A simple dual-port RAM. A pragma's `impl` cannot be a template argument, so each style has its own
// specialization.
//
// @tparam Word   Data type.
// @tparam Depth  Number of words.
// @tparam Style  The resource that holds it.
template <typename Word, int Depth, RamStyle Style>
struct Ram {
  Word words[Depth];
};

template <typename Word, int Depth>
struct Ram<Word, Depth, RamStyle::kDistributed> {
  Ram() {
#pragma HLS inline
#pragma HLS bind_storage variable=words type=ram_s2p impl=lutram
  }
  Word words[Depth];
};

template <typename Word, int Depth>
struct Ram<Word, Depth, RamStyle::kUltra> {
  Ram() {
#pragma HLS inline
#pragma HLS bind_storage variable=words type=ram_s2p impl=uram
  }
  Word words[Depth];
};

}  // namespace sf

#endif

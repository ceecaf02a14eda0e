// Elementwise addition of two tensors.
#ifndef SF_ADD_HPP
#define SF_ADD_HPP

#include "sf_counters.hpp"

namespace sf {

// Computes gain0 * operand0 + gain1 * operand1 per channel, as rtl/sf_add.sv does. It uses no DSP.
// One flat loop at II=1.
//
// @tparam BeatChannels  Channels per beat.
// @tparam Beats         Beats per pixel.
// @tparam Bits          Bit width of a signed operand.
// @tparam GainBits      Bit width of a signed gain.
// @tparam SumBits       Bit width of a signed sum.
// @tparam GainTable     Type of `gains` (deduced).
// @param frame          Frame header of the input.
// @param in             Operands, with those of the first tensor in the lowest bits.
// @param out            Sums, one beat per input beat.
// @param gains          Indexed [bank * Beats + beat][channel][operand].
template <int BeatChannels, int Beats, int Bits, int GainBits, int SumBits, typename GainTable>
void add(Frame const frame, hls::stream<ap_uint<2 * BeatChannels * Bits>>& in,
         hls::stream<ap_uint<BeatChannels * SumBits>>& out, GainTable const& gains) {
  BeatCounter<Beats> counter(frame);
  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    ap_int<Bits> values[2 * BeatChannels];
    ap_int<SumBits> sums[BeatChannels];
#pragma HLS array_partition variable=values type=complete
#pragma HLS array_partition variable=sums type=complete
    split<Bits, true>(in.read(), values);
    for (int channel = 0; channel < BeatChannels; ++channel) {
#pragma HLS unroll
      auto const& pair = gains[frame.bank * Beats + counter.beat()][channel];
      ap_int<GainBits + Bits> const first = ap_int<GainBits>(pair[0]) * values[channel];
      ap_int<GainBits + Bits> const second = ap_int<GainBits>(pair[1]) * values[BeatChannels + channel];
#pragma HLS bind_op variable=first op=mul impl=fabric
#pragma HLS bind_op variable=second op=mul impl=fabric
      sums[channel] = first + second;
    }
    out.write(join<SumBits>(sums));
  }
}

}  // namespace sf

#endif

// Elementwise multiplication of two tensors.
#ifndef SF_MULTIPLY_HPP
#define SF_MULTIPLY_HPP

#include "sf_types.hpp"

namespace sf {

// Multiplies two tensors, as rtl/sf_multiply.sv does. It uses no DSP. One flat loop at II=1.
//
// @tparam BeatChannels  Channels per beat.
// @tparam Beats         Beats per pixel.
// @tparam Bits          Bit width of a signed operand on the stream.
// @tparam ValueBits     Bit width of the first operand, as a signed number.
// @tparam FactorBits    Bit width of the second operand.
// @tparam FactorSigned  Whether the second operand is signed.
// @tparam ProductBits   Bit width of a signed product.
// @param frame          Frame header of the input.
// @param in             Operands, with those of the first tensor in the lowest bits.
// @param out            Products, one beat per input beat.
template <int BeatChannels, int Beats, int Bits, int ValueBits, int FactorBits, bool FactorSigned,
          int ProductBits>
void multiply(Frame const frame, hls::stream<ap_uint<2 * BeatChannels * Bits>>& in,
              hls::stream<ap_uint<BeatChannels * ProductBits>>& out) {
  RasterCounter pixel_counter(frame.height, frame.width);
  ap_uint<get_index_bits(Beats)> beat = 0;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
    ap_uint<2 * BeatChannels * Bits> const operands = in.read();
    ap_uint<BeatChannels * ProductBits> products = 0;
    for (int channel = 0; channel < BeatChannels; ++channel) {
#pragma HLS unroll
      int const value_bit = channel * Bits, factor_bit = (BeatChannels + channel) * Bits;
      ap_int<ValueBits> const value = operands(value_bit + ValueBits - 1, value_bit);
      Integer<FactorBits, FactorSigned> const factor = operands(factor_bit + FactorBits - 1, factor_bit);
      ap_int<ProductBits> const product = value * factor;
#pragma HLS bind_op variable=product op=mul impl=fabric
      products((channel + 1) * ProductBits - 1, channel * ProductBits) = product;
    }
    out.write(products);
    if (beat == Beats - 1) {
      beat = 0;
      done = pixel_counter.advance();
    } else {
      ++beat;
    }
  }
}

}  // namespace sf

#endif

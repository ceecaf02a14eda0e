// Nearest-neighbour upsampling and DepthToSpace, as in rtl/sf_upsample.sv.
#ifndef SF_UPSAMPLE_HPP
#define SF_UPSAMPLE_HPP

#include "sf_counters.hpp"

namespace sf {

// Expands each input pixel into a block of output pixels. One flat loop at II=1, one output beat
// per cycle.
//
// @tparam Order        0: repeat the pixel. 1: DepthToSpace, DCR mode. 2: DepthToSpace, CRD mode.
// @tparam Channels     Channels per output beat.
// @tparam Beats        Beats per pixel, on both streams.
// @tparam Bits         Bit width of an element.
// @tparam BlockHeight  Scale factor along the height axis.
// @tparam BlockWidth   Scale factor along the width axis.
// @tparam MaxWidth     Maximum input frame width. The line buffer holds that many pixels.
// @tparam Style        RamStyle of the line buffer.
// @tparam Parts        Output beats in an input beat. Use the default.
// @param frame         Frame header of the input.
// @param in            Beats beats per input pixel.
// @param out           Beats beats per output pixel.
template <int Order, int Channels, int Beats, int Bits, int BlockHeight, int BlockWidth, int MaxWidth,
          RamStyle Style = RamStyle::kDefault, int Parts = Order == 0 ? 1 : BlockHeight * BlockWidth>
void upsample(Frame const frame, hls::stream<ap_uint<Parts * Channels * Bits>>& in,
              hls::stream<ap_uint<Channels * Bits>>& out) {
  using Word = ap_uint<Parts * Channels * Bits>;
  constexpr int kDepth = (BlockHeight > 1 ? MaxWidth : 1) * Beats;
  Ram<Word, kDepth, Style> line;
  Counter<Beats> beat;
  Counter<BlockWidth> column;
  Counter<BlockHeight> row;
  ap_uint<get_index_bits(kDepth)> base = 0;  // address of the pixel's first beat
  ap_uint<16> x = 0, y = 0;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
    // In DCR mode, consecutive output beats are consecutive parts of the input beats.
    ap_uint<get_index_bits(BlockHeight * BlockWidth)> const position =
        row.index() * BlockWidth + column.index();
    ap_uint<get_index_bits(BlockHeight * BlockWidth * Beats)> const index = position * Beats + beat.index();
    int const source_beat = Order == 1 ? index.to_int() / Parts : beat.index();
    int const source_part = Order == 1 ? index.to_int() % Parts : Order == 2 ? position.to_int() : 0;

    Word word = 0;
    if (position == 0) line.words[base + beat.index()] = word = in.read();
    if (position != 0 || source_beat != beat.index()) word = line.words[base + source_beat];

    ap_uint<Bits> values[Parts * Channels], results[Channels];
#pragma HLS array_partition variable=values type=complete
#pragma HLS array_partition variable=results type=complete
    split<Bits, false>(word, values);
    for (int channel = 0; channel < Channels; ++channel) {
#pragma HLS unroll
      results[channel] =
          values[Order == 2 ? channel * Parts + source_part : source_part * Channels + channel];
    }
    out.write(join<Bits>(results));

    if (beat.advance() && column.advance()) {
      bool const is_row_end = x == frame.width - 1;
      x = is_row_end ? 0 : x.to_int() + 1;
      base = is_row_end || BlockHeight == 1 ? 0 : base.to_int() + Beats;
      if (is_row_end && row.advance()) done = ++y == frame.height;
    }
  }
}

}  // namespace sf

#endif

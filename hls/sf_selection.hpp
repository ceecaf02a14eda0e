// Selection of channels and of pixels, as in rtl/sf_gather_channels.sv and rtl/sf_crop.sv.
#ifndef SF_SELECTION_HPP
#define SF_SELECTION_HPP

#include "sf_types.hpp"

namespace sf {

// Outputs any selection of a pixel's channels, and constant channels. One flat loop at II=1.
//
// @tparam InChannels  Channels per input pixel.
// @tparam Channels    Channels per output pixel.
// @tparam Bits        Bit width of an element.
// @tparam FillValue   Value of a constant channel.
// @param frame        Frame header of the input.
// @param in           One beat per pixel.
// @param out          One beat per pixel.
// @param sources      Each output channel's input channel. InChannels selects FillValue.
template <int InChannels, int Channels, int Bits, int FillValue>
void gather_channels(Frame const frame, hls::stream<ap_uint<InChannels * Bits>>& in,
                     hls::stream<ap_uint<Channels * Bits>>& out, int const (&sources)[Channels]) {
  RasterCounter pixel_counter(frame.height, frame.width);
  for (bool done = false; !done; done = pixel_counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    ap_uint<InChannels * Bits> const pixel = in.read();
    ap_uint<Bits> elements[InChannels + 1];
#pragma HLS array_partition variable=elements type=complete
    for (int channel = 0; channel < InChannels; ++channel) {
#pragma HLS unroll
      elements[channel] = pixel((channel + 1) * Bits - 1, channel * Bits);
    }
    elements[InChannels] = FillValue;
    ap_uint<Channels * Bits> result = 0;
    for (int channel = 0; channel < Channels; ++channel) {
#pragma HLS unroll
      result((channel + 1) * Bits - 1, channel * Bits) = elements[sources[channel]];
    }
    out.write(result);
  }
}

// Tracks which positions along the height axis or the width axis a crop selects.
//
// @tparam MarginBegin  Positions to drop at the start.
// @tparam MarginEnd    Positions to drop at the end.
// @tparam Stride       Positions between consecutive outputs.
template <int MarginBegin, int MarginEnd, int Stride>
class CropAxis {
 public:
  explicit CropAxis(int const size) : size_(size), remaining_(size) {}

  bool is_selected() const { return gap_ == 0 && remaining_ > MarginEnd; }

  // Advances to the next position, or to the first. Returns true if it was at the last.
  bool advance() {
#pragma HLS inline
    bool const last = remaining_ == 1;
    remaining_ = last ? size_ : ap_uint<16>(remaining_ - 1);
    gap_ = last ? Gap(MarginBegin) : gap_ == 0 ? Gap(Stride - 1) : Gap(gap_ - 1);
    return last;
  }

 private:
  using Gap = ap_uint<get_index_bits(MarginBegin + Stride)>;
  ap_uint<16> size_, remaining_;
  Gap gap_ = MarginBegin;  // positions to drop before the next one on the stride's grid
};

// Removes the margins of a frame, and outputs every n-th row and column of the rest. One flat loop
// at II=1, one input beat per cycle.
//
// @tparam Bits        Bit width of a beat.
// @tparam Beats       Beats per pixel.
// @tparam HeightAxis  CropAxis along the height.
// @tparam WidthAxis   CropAxis along the width.
// @param frame        Frame header of the input.
// @param in           Beats beats per input pixel.
// @param out          Beats beats per output pixel.
template <int Bits, int Beats, typename HeightAxis, typename WidthAxis>
void crop(Frame const frame, hls::stream<ap_uint<Bits>>& in, hls::stream<ap_uint<Bits>>& out) {
  HeightAxis row(frame.height);
  WidthAxis column(frame.width);
  ap_uint<get_index_bits(Beats)> beat = 0;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
    ap_uint<Bits> const word = in.read();
    if (row.is_selected() && column.is_selected()) out.write(word);
    if (beat == Beats - 1) {
      beat = 0;
      done = column.advance() && row.advance();
    } else {
      ++beat;
    }
  }
}

}  // namespace sf

#endif

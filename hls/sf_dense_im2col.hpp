// Im2Col without zero skipping. Its output beats equal those of rtl/sf_dense_im2col.sv.
#ifndef SF_DENSE_IM2COL_HPP
#define SF_DENSE_IM2COL_HPP

#include "sf_line_buffer.hpp"

namespace sf {
namespace detail {

// Merges the kernel rows into one beat, in the order (group, kernel row, channel).
template <typename ShapeType>
void merge_rows(Frame const frame, RowStreams<ShapeType>& window_columns,
                hls::stream<ColumnFlags>& column_flags, hls::stream<typename ShapeType::Beat>& out) {
  constexpr int kSetChannels = ShapeType::kSetChannels;
  typename ShapeType::Index beat_index = 0;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
    typename ShapeType::Stream::Lane lanes[ShapeType::kSets * ShapeType::kLanes];
    typename ShapeType::Stream::Lane values[ShapeType::kChannels];
#pragma HLS array_partition variable=lanes type=complete
#pragma HLS array_partition variable=values type=complete
    for (int row = 0; row < ShapeType::HeightAxis::kTaps; ++row) {
#pragma HLS unroll
      split<ShapeType::kBits, false>(window_columns[row].read(), values);
      for (int channel = 0; channel < ShapeType::kChannels; ++channel) {
#pragma HLS unroll
        int const set = channel / kSetChannels;
        lanes[set * ShapeType::kLanes + row * kSetChannels + channel % kSetChannels] = values[channel];
      }
    }
    ColumnFlags const flags = column_flags.read();
    bool const last = advance_index<ShapeType::kIndexCount>(beat_index);
    out.write(ShapeType::Stream::pack_beat(lanes, flags.window_last, flags.stride_start, frame.bank, last));
    done = flags.frame_last;
  }
}

}  // namespace detail

// Outputs every element of each window column. An output beat has one input beat from each kernel
// row. Call it from a DATAFLOW region: its two loops, both at II=1, are inlined there.
//
// @tparam ShapeType  DenseShape of the convolution.
// @param frame       Frame header of the input.
// @param in          kBeats beats per pixel.
// @param out         Beats for mac_array. DenseShape defines the format.
template <typename ShapeType>
void dense_im2col(Frame const frame, hls::stream<typename ShapeType::Pixel>& in,
                  hls::stream<typename ShapeType::Beat>& out) {
#pragma HLS inline
  RowStreams<ShapeType> window_columns;
  hls::stream<ColumnFlags> column_flags("column_flags");
  line_buffer<ShapeType>(frame, in, window_columns, column_flags);
  detail::merge_rows<ShapeType>(frame, window_columns, column_flags, out);
}

}  // namespace sf

#endif

// Max pooling, or the window sums of average pooling, as in rtl/sf_pool.sv.
#ifndef SF_POOL_HPP
#define SF_POOL_HPP

#include "sf_counters.hpp"

namespace sf {

namespace detail {

// The partial results of the windows in progress along one axis, as in rtl/sf_pool_axis.sv.
//
// @tparam AxisType  Axis of the window.
// @tparam IsMax     Compute the maximum if true, the sum if false.
// @tparam Value     Type of a value or a result.
// @tparam Channels  Channels per beat.
// @tparam Depth     Number of independent sequences of values.
// @tparam Style     RamStyle of the partial results.
template <typename AxisType, bool IsMax, typename Value, int Channels, int Depth, RamStyle Style>
struct PoolAxis {
  static constexpr int kWindows = AxisType::kOpenWindows;
  // The oldest window needs no storage if it ends at the first position of a stride.
  static constexpr int kStored = kWindows - ((AxisType::kExtent - 1) % AxisType::kStride == 0);

  // No reset is needed: a window's first value replaces the old contents before any output.
  Ram<ap_uint<Channels * Value::width>, Depth, Style> partials[kStored > 0 ? kStored : 1];

  // Merges `values` into each window of the sequence `address`, and replaces them with the results of
  // the oldest window.
  void merge(int const address, bool const is_stride_start, Value (&values)[Channels]) {
#pragma HLS inline
    Value windows[kWindows][Channels] = {};
#pragma HLS array_partition variable=windows type=complete dim=0
    for (int age = 0; age < kStored; ++age) {
#pragma HLS unroll
      split<Value::width, false>(partials[age].words[address], windows[age]);
    }
    for (int channel = 0; channel < Channels; ++channel) {
#pragma HLS unroll
      Value const value = values[channel];
      for (int age = kWindows - 1; age >= 0; --age) {
#pragma HLS unroll
        Value const partial =
            is_stride_start ? windows[age > 0 ? age - 1 : 0][channel] : windows[age][channel];
        Value const merged = !IsMax ? Value(partial + value) : partial > value ? partial : value;
        windows[age][channel] = age == 0 && is_stride_start ? value : merged;
      }
      values[channel] = windows[kWindows - 1][channel];
    }
    for (int age = 0; age < kStored; ++age) {
#pragma HLS unroll
      partials[age].words[address] = join<Value::width>(windows[age]);
    }
  }
};

}  // namespace detail

// Outputs the maximum or the sum of each window, per channel. It stores partial results, not pixels.
// One flat loop at II=1, one beat of a padded position per cycle.
//
// @tparam WindowType  Window, with dilation 1 on both axes.
// @tparam IsMax       Output the maximum if true, the sum if false.
// @tparam OutBits     Bit width of a result, which is signed if the input is.
// @param frame        Frame header of the input.
// @param in           WindowType::kBeats beats per pixel.
// @param out          WindowType::kBeats beats per window.
template <typename WindowType, bool IsMax, int OutBits>
void pool(Frame const frame, hls::stream<typename WindowType::Pixel>& in,
          hls::stream<ap_uint<WindowType::kChannels * OutBits>>& out) {
  using HeightAxis = typename WindowType::HeightAxis;
  using WidthAxis = typename WindowType::WidthAxis;
  using Value = Integer<OutBits, WindowType::kSigned>;
  constexpr int kChannels = WindowType::kChannels, kBeats = WindowType::kBeats;
  constexpr int kMaxColumns = WidthAxis::kPadBegin + WindowType::kMaxWidth + WidthAxis::kPadEnd;
  constexpr int kRowBeats = ((kMaxColumns - WidthAxis::kExtent) / WidthAxis::kStride + 1) * kBeats;
  // Minimum positions per row, so that the write of a partial result completes before its next read.
  constexpr int kMinColumns = HeightAxis::kExtent > 1 ? ceil_div(4, kBeats) : 1;

  detail::PoolAxis<WidthAxis, IsMax, Value, kChannels, kBeats, RamStyle::kDefault> horizontal;
  detail::PoolAxis<HeightAxis, IsMax, Value, kChannels, kRowBeats, WindowType::kRamStyle> vertical;
#pragma HLS array_partition variable=horizontal.partials type=complete dim=1
#pragma HLS array_partition variable=vertical.partials type=complete dim=1
  AxisCounter<HeightAxis> row(frame.height);
  AxisCounter<WidthAxis, 0, kMinColumns> column(frame.width);
  Counter<kBeats> beat;
  ap_uint<get_index_bits(kRowBeats)> address = 0;

  for (bool done = false; !done; done = beat.advance() && column.advance() && row.advance()) {
#pragma HLS pipeline II=1 style=flp
#pragma HLS dependence variable=horizontal.partials type=inter direction=RAW distance=kBeats true
#pragma HLS dependence variable=vertical.partials type=inter direction=RAW distance=4 true
    bool const is_in_frame = row.is_in_frame() && column.is_in_frame();
    typename WindowType::Element inputs[kChannels];
    Value values[kChannels];
#pragma HLS array_partition variable=inputs type=complete
#pragma HLS array_partition variable=values type=complete
    if (is_in_frame) split<WindowType::kBits, WindowType::kSigned>(in.read(), inputs);
    for (int channel = 0; channel < kChannels; ++channel) {
#pragma HLS unroll
      values[channel] = is_in_frame ? Value(inputs[channel]) : Value(+WindowType::kPadValue);
    }

    horizontal.merge(beat.index(), column.is_stride_start(), values);
    if (column.is_first() && beat.index() == 0) address = 0;
    if (column.is_window_last()) {
      vertical.merge(address.to_int(), row.is_stride_start(), values);
      if (row.is_window_last()) out.write(join<OutBits>(values));
      ++address;
    }
  }
}

}  // namespace sf

#endif

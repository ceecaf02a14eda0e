// Types shared by the HLS kernels. The kernels are C++14 and need only ap_int.h and hls_stream.h.
//
// As in finn-hlslib, a stream carries ap_uint words with element 0 in the lowest bits, and a kernel
// is a function for a DATAFLOW region. One call processes one frame. Pixels are in row-major order.
// A beat is one word of a stream.
#ifndef SF_TYPES_HPP
#define SF_TYPES_HPP

#include <ap_int.h>
#include <hls_stream.h>

#include <cstdint>
#include <utility>

#include "sf_ram.hpp"
#include "sf_words.hpp"

namespace sf {

// Zero-skipping mode, as skip_e in rtl/sf_pkg.sv.
//   kOff     Output every element.
//   kColumn  Skip a window column if all its elements equal the skip value. The last column of a
//            window is skipped only if the columns before it in that window are skipped too.
//   kValue   Skip each element that equals the skip value.
enum class Skip { kOff, kColumn, kValue };

// Frame header: the frame's size in pixels, and the index of the weight bank that it uses.
struct Frame {
  unsigned short height;
  unsigned short width;
  unsigned short bank;
};

// Decodes a beat of the frame header stream: {bank, height, width}, as frame_t in rtl/sf_pkg.sv.
inline Frame unpack_frame(ap_uint<48> const beat) {
#pragma HLS inline
  return Frame{static_cast<unsigned short>(beat(31, 16).to_int()),
               static_cast<unsigned short>(beat(15, 0).to_int()),
               static_cast<unsigned short>(beat(47, 32).to_int())};
}

// Maps a layer's input height or width to its output height or width:
// (dimension + InputOffset) / Divisor * Multiplier + OutputOffset.
//
// @tparam InputOffset   Added first. For a window: total padding minus the window's extent.
// @tparam Divisor       Divisor of the integer division. For a window: the stride.
// @tparam Multiplier    Upsampling factor.
// @tparam OutputOffset  Added last.
template <int InputOffset, int Divisor, int Multiplier, int OutputOffset>
struct DimensionMap {
  static constexpr unsigned short apply(int const dimension) {
    return (dimension + InputOffset) / Divisor * Multiplier + OutputOffset;
  }
};

// Returns the frame header of a layer's output. The bank is unchanged.
//
// @tparam HeightMap  DimensionMap of the height.
// @tparam WidthMap   DimensionMap of the width.
// @param frame       Frame header of the layer's input.
template <typename HeightMap, typename WidthMap>
constexpr Frame transform_shape(Frame const frame) {
  return Frame{HeightMap::apply(frame.height), WidthMap::apply(frame.width), frame.bank};
}

// Returns dividend / divisor, rounded up.
constexpr int ceil_div(int const dividend, int const divisor) { return (dividend + divisor - 1) / divisor; }

// Returns the bit width of an index from 0 to count - 1. The minimum is 1.
constexpr int get_index_bits(int const count) {
  return count > 2 ? 1 + get_index_bits(ceil_div(count, 2)) : 1;
}

// Increments an index, which wraps from Count - 1 to 0. Returns whether it wrapped.
//
// @tparam Count  Number of index values.
// @param index   The index.
template <int Count>
bool advance_index(ap_uint<get_index_bits(Count)>& index) {
#pragma HLS inline
  bool const is_last = Count == 1 || index == Count - 1;
  index = is_last ? 0 : index.to_int() + 1;
  return is_last;
}

// Geometry of a sliding window along the height axis or the width axis.
//
// @tparam Taps      Kernel size.
// @tparam Stride    Pixels between consecutive windows.
// @tparam Dilation  Pixels between consecutive taps.
// @tparam PadBegin  Padding above or left of the frame, in pixels.
// @tparam PadEnd    Padding below or right of the frame, in pixels.
template <int Taps, int Stride, int Dilation, int PadBegin, int PadEnd>
struct Axis {
  static constexpr int kTaps = Taps, kStride = Stride, kDilation = Dilation;
  static constexpr int kPadBegin = PadBegin, kPadEnd = PadEnd;
  static constexpr int kExtent = (Taps - 1) * Dilation + 1;       // pixels from the first tap to the last
  static constexpr int kOpenWindows = ceil_div(kExtent, Stride);  // windows in progress at one time
  static constexpr int kPhases = Stride < kExtent ? Stride : kExtent;  // positions per stride in a window

  // Returns whether the window that started `age` strides ago has a tap in the current stride.
  static constexpr bool has_tap(int const age) {
    return ceil_div(age * Stride, Dilation) * Dilation < (age + 1) * Stride;
  }
  static constexpr int kActiveWindows = Dilation < Stride ? kOpenWindows : Taps;  // those with has_tap()
};

// Input format and window geometry of a convolution or a pooling layer.
//
// @tparam Channels        Channels per input beat.
// @tparam Bits            Bit width of an element.
// @tparam Signed          Whether elements are signed.
// @tparam HeightAxisType  Axis along the height.
// @tparam WidthAxisType   Axis along the width.
// @tparam PadValue        Value of every element of the padding.
// @tparam MaxWidth        Maximum frame width without padding: the pixels in a line of the line buffer.
// @tparam Beats           Input beats per pixel.
// @tparam Style           RamStyle of the line buffer.
template <int Channels, int Bits, bool Signed, typename HeightAxisType, typename WidthAxisType,
          std::int64_t PadValue, int MaxWidth, int Beats = 1, RamStyle Style = RamStyle::kDefault>
struct Window {
  static constexpr RamStyle kRamStyle = Style;
  static constexpr int kChannels = Channels, kBits = Bits, kMaxWidth = MaxWidth, kBeats = Beats;
  static constexpr std::int64_t kPadValue = PadValue;
  static constexpr bool kSigned = Signed;

  using HeightAxis = HeightAxisType;
  using WidthAxis = WidthAxisType;
  using BeatIndex = ap_uint<get_index_bits(Beats)>;
  using Element = Integer<Bits, Signed>;
  using Pixel = ap_uint<Channels * Bits>;  // one input beat
};

namespace detail {

// The stream from an Im2Col to mac_array. A beat is {tlast, tuser, tdata} of the RTL. From the
// highest bit: {last, bank, stride_start, window_last, lanes}. `last` ends a group column.
template <int LaneCount, int LaneBits, int Banks>
struct LaneStream {
  static constexpr int kLaneBits = LaneBits, kBanks = Banks;
  static constexpr int kWindowLastBit = LaneCount * LaneBits, kStrideStartBit = kWindowLastBit + 1;
  static constexpr int kLastBit = kStrideStartBit + 1 + get_index_bits(Banks);
  using Lane = ap_uint<LaneBits>;
  using Bank = ap_uint<get_index_bits(Banks)>;
  using Beat = ap_uint<kLastBit + 1>;

  static Beat pack_beat(Lane const (&lanes)[LaneCount], bool const window_last, bool const stride_start,
                        Bank const bank, bool const last) {
#pragma HLS inline
    using Control = ap_uint<Bank::width + 3>;
    Beat beat = join<LaneBits>(lanes);
    beat(kLastBit, kWindowLastBit) = Control(last) << (Bank::width + 2) | Control(bank) << 2 |
                                     Control(stride_start) << 1 | Control(window_last);
    return beat;
  }
};

}  // namespace detail

// Configuration shared by im2col and mac_array, for a convolution with zero skipping.
//
// A window column is one pixel from each kernel row. A group column is the part of a window column
// that belongs to one convolution group. Its elements are in the order (beat, kernel row, channel).
// A lane is {index, delta}: an element's position in that order, and its value minus its skip value.
//
// @tparam WindowType      Window of the convolution.
// @tparam Groups          Convolution groups. Must divide the window's Beats.
// @tparam Lanes           Elements per beat.
// @tparam Banks           Weight banks. The frame header selects one.
// @tparam CompactorLanes  Elements selected per cycle. Must divide Lanes, and not exceed kBeatElements.
template <typename WindowType, int Groups, int Lanes, int Banks, int CompactorLanes = Lanes>
struct Shape : WindowType {
  static constexpr bool kIsIndexed = true;
  static constexpr int kGroups = Groups, kSets = 1, kLanes = Lanes, kCompactorLanes = CompactorLanes;
  static constexpr int kGroupBeats = WindowType::kBeats / Groups;
  static constexpr int kBeatElements = WindowType::HeightAxis::kTaps * WindowType::kChannels;
  static constexpr int kIndexCount = kGroupBeats * kBeatElements;  // elements per group column
  static_assert(WindowType::kBeats % Groups == 0, "Groups must divide Beats: a beat holds at most one group");
  static_assert(1 <= CompactorLanes && CompactorLanes <= kBeatElements && Lanes % CompactorLanes == 0,
                "CompactorLanes must divide Lanes, and must not exceed kernel height * Channels");

  using Index = ap_uint<get_index_bits(kIndexCount)>;
  using Operand = ap_int<WindowType::kBits + 1>;
  using Stream = detail::LaneStream<Lanes, Index::width + Operand::width, Banks>;
  using Beat = typename Stream::Beat;
};

// Configuration shared by dense_im2col and mac_array, for a convolution without zero skipping.
//
// An input beat holds a part of one convolution group, or kSets whole groups, which are computed at
// once. A lane is an element. The lanes are in the order (group, kernel row, channel).
//
// @tparam WindowType  Window of the convolution.
// @tparam Groups      Convolution groups. Must be a divisor or a multiple of the window's Beats.
// @tparam Banks       Weight banks. The frame header selects one.
template <typename WindowType, int Groups, int Banks>
struct DenseShape : WindowType {
  static constexpr bool kIsIndexed = false;
  static constexpr int kSets = ceil_div(Groups, WindowType::kBeats), kGroups = Groups / kSets;
  static constexpr int kIndexCount = WindowType::kBeats / kGroups;  // beats per group column
  static constexpr int kSetChannels = WindowType::kChannels / kSets;
  static constexpr int kLanes = WindowType::HeightAxis::kTaps * kSetChannels;  // per set
  static_assert(Groups * kIndexCount == WindowType::kBeats * kSets && WindowType::kChannels % kSets == 0,
                "Channels must be a divisor or a multiple of the channels in a group");

  using Index = ap_uint<get_index_bits(kIndexCount)>;
  using Operand = typename WindowType::Element;
  using Stream = detail::LaneStream<kSets * kLanes, Operand::width, Banks>;
  using Beat = typename Stream::Beat;
};

// Counts positions in row-major order, without a multiplier for height * width.
class RasterCounter {
 public:
  RasterCounter(int const height, int const width) : last_y_(height - 1), last_x_(width - 1) {}

  // Advances to the next position. Returns true if the position before the call was the last.
  bool advance() {
#pragma HLS inline
    bool const end_of_row = x_ == last_x_, end_of_frame = end_of_row && y_ == last_y_;
    x_ = end_of_row ? ap_uint<16>(0) : ap_uint<16>(x_ + 1);
    if (end_of_row) ++y_;
    return end_of_frame;
  }

 private:
  ap_uint<16> last_y_, last_x_, y_ = 0, x_ = 0;
};

}  // namespace sf

#endif

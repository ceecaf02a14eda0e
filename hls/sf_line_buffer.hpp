// Line buffer: converts pixels to window columns, as rtl/sf_line_buffer.sv does.
#ifndef SF_LINE_BUFFER_HPP
#define SF_LINE_BUFFER_HPP

#include "sf_counters.hpp"

namespace sf {

// Position of a window column in its frame.
struct ColumnFlags {
  bool stride_start;  // its position in the padded row is a multiple of the stride
  bool window_last;   // it is the last column of a window
  bool frame_last;    // it is the last beat of the last column of the frame
};

// One stream per kernel row, because a full window column can exceed Vitis' maximum stream width.
//
// @tparam WindowType  Window or Shape.
// @tparam Word        Data type of each stream.
template <typename WindowType, typename Word = typename WindowType::Pixel>
using RowStreams = hls::stream<Word>[WindowType::HeightAxis::kTaps];

// Pads a frame and outputs, for each row of windows, every column that lies in a window. A column
// that overlapping windows share is output once. One flat loop at II=1, one beat of a padded
// position per cycle.
//
// @tparam WindowType     Window or Shape.
// @param frame           Frame header of the input. Its width must not exceed kMaxWidth.
// @param in              kBeats beats per pixel.
// @param window_columns  Output: kBeats beats per kernel row for each window column.
// @param column_flags    Output: one entry for each beat of a window column.
template <typename WindowType>
void line_buffer(Frame const frame, hls::stream<typename WindowType::Pixel>& in,
                 RowStreams<WindowType>& window_columns, hls::stream<ColumnFlags>& column_flags) {
  using Pixel = typename WindowType::Pixel;
  using HeightAxis = typename WindowType::HeightAxis;
  constexpr int kLines = HeightAxis::kExtent - 1;
  // The first iterated row reads padding instead of the buffer, so these padding rows are skipped.
  constexpr int kSkippedRows = HeightAxis::kPadBegin < kLines ? HeightAxis::kPadBegin : kLines;
  // A row takes at least 4 cycles, so that the write of a buffer word completes before its next read.
  constexpr int kBeats = WindowType::kBeats, kMinRowPositions = kLines > 0 ? ceil_div(4, kBeats) : 1;

  Ram<Pixel, WindowType::kMaxWidth * kBeats, WindowType::kRamStyle> lines[kLines > 0 ? kLines : 1];
#pragma HLS array_partition variable=lines type=complete dim=1

  typename WindowType::Element pad_values[WindowType::kChannels];
#pragma HLS array_partition variable=pad_values type=complete
  for (int channel = 0; channel < WindowType::kChannels; ++channel) {
#pragma HLS unroll
    pad_values[channel] = +WindowType::kPadValue;  // the + avoids an ODR-use
  }
  Pixel const padding = join<WindowType::kBits>(pad_values);

  AxisCounter<HeightAxis, kSkippedRows> row(frame.height);
  AxisCounter<typename WindowType::WidthAxis, 0, kMinRowPositions> column(frame.width);
  Counter<kBeats> beat;
  ap_uint<get_index_bits(WindowType::kMaxWidth * kBeats)> address = 0;

  for (bool done = false; !done; done = beat.advance() && column.advance() && row.advance()) {
#pragma HLS pipeline II=1 style=flp
#pragma HLS dependence variable=lines type=inter direction=RAW distance=4 true
    bool const x_in_frame = column.is_in_frame();
    if (column.is_first() && beat.index() == 0) address = 0;

    Pixel pixels[kLines + 1];
#pragma HLS array_partition variable=pixels type=complete
    pixels[kLines] = x_in_frame && row.is_in_frame() ? in.read() : padding;
    for (int line = 0; line < kLines; ++line) {
#pragma HLS unroll
      pixels[line] = x_in_frame && !row.is_first() ? lines[line].words[address.to_int()] : padding;
    }
    for (int line = 0; line < kLines; ++line) {
#pragma HLS unroll
      if (x_in_frame) lines[line].words[address.to_int()] = pixels[line + 1];
    }
    if (x_in_frame) ++address;

    if (row.is_window_last() && column.is_in_window()) {
      for (int tap = 0; tap < HeightAxis::kTaps; ++tap) {
#pragma HLS unroll
        window_columns[tap].write(pixels[tap * HeightAxis::kDilation]);
      }
      bool const frame_last = beat.is_last() && row.ends_last_window() && column.ends_last_window();
      column_flags.write(ColumnFlags{column.is_stride_start(), column.is_window_last(), frame_last});
    }
  }
}

}  // namespace sf

#endif

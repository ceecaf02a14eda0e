// The counters of the kernels' flat loops.
#ifndef SF_COUNTERS_HPP
#define SF_COUNTERS_HPP

#include "sf_types.hpp"

namespace sf {

// Counts from 0 to Count - 1, then wraps, as rtl/sf_counter.sv does.
//
// @tparam Count  Number of states.
template <int Count>
class Counter {
 public:
  int index() const { return index_.to_int(); }
  bool is_last() const { return index() == Count - 1; }

  // Selects the next index, or 0 if `restart` is true. Returns true if the new index is 0.
  bool advance(bool const restart = false) {
#pragma HLS inline
    bool const wraps = advance_index<Count>(index_);
    if (restart) index_ = 0;
    return wraps || restart;
  }

 private:
  ap_uint<get_index_bits(Count)> index_ = 0;
};

// Counts the beats of one frame.
//
// @tparam Beats  Beats per pixel.
template <int Beats>
class BeatCounter {
 public:
  explicit BeatCounter(Frame const frame) : pixels_(frame.height, frame.width) {}

  int beat() const { return beats_.index(); }  // within the pixel
  bool is_last_beat() const { return beats_.is_last(); }

  // Advances to the next beat. Returns true if the beat before the call was the frame's last.
  bool advance() {
#pragma HLS inline
    return beats_.advance() && pixels_.advance();
  }

 private:
  Counter<Beats> beats_;
  RasterCounter pixels_;
};

// Counts the positions along one axis of a padded frame, then wraps, as rtl/sf_axis_counter.sv does.
// Position 0 is the start of the padding. It counts the phase too, so a stride needs no divider.
//
// @tparam AxisType      Axis of the window.
// @tparam First         First position. At most the end of the first window.
// @tparam MinPositions  A shorter axis is extended to this size, with positions that are in no window.
template <typename AxisType, int First = 0, int MinPositions = 1>
class AxisCounter {
 public:
  // `size` is the height or width of the frame, without padding.
  explicit AxisCounter(unsigned short const size)
      : frame_end_(AxisType::kPadBegin + size),
        padded_size_(AxisType::kPadBegin + size + AxisType::kPadEnd) {}

  bool is_first() const { return position_ == First; }
  bool is_in_frame() const { return position_ >= AxisType::kPadBegin && position_ < frame_end_; }
  bool is_stride_start() const { return kStride == 1 || phase_ == 0; }
  bool is_in_window() const { return !is_after_last_window_ && phase_ < kExtent; }
  bool is_window_last() const {
    return !is_after_last_window_ && position_ >= kExtent - 1 && phase_ == (kExtent - 1) % kStride;
  }
  bool ends_last_window() const { return is_window_last() && position_ + kStride >= padded_size_; }

  // Advances to the next position. Returns true if the position before the call was the last.
  bool advance() {
#pragma HLS inline
    is_after_last_window_ |= ends_last_window();
    advance_index<kStride>(phase_);
    bool const wraps = ++position_ >= padded_size_ && position_ >= MinPositions;
    if (wraps) {
      position_ = First;
      phase_ = First % kStride;
      is_after_last_window_ = false;
    }
    return wraps;
  }

 private:
  static constexpr int kStride = AxisType::kStride, kExtent = AxisType::kExtent;
  ap_uint<17> frame_end_, padded_size_, position_ = First;
  ap_uint<get_index_bits(kStride)> phase_ = First % kStride;
  bool is_after_last_window_ = false;
};

}  // namespace sf

#endif

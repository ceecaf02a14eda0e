// Zero-skipping Im2Col. Its output beats equal those of rtl/sf_im2col.sv.
//
// It is four flat loops at II=1, connected by streams. In a single loop, the decision to read the
// next window column would depend on a population count of line buffer data, which takes more than
// one cycle.
#ifndef SF_IM2COL_HPP
#define SF_IM2COL_HPP

#include "sf_line_buffer.hpp"

namespace sf {
namespace detail {

constexpr int kBlockSize = 8;  // mask bits per block of the two-level population count

// The mask of one beat of a window column. Its elements are in separate streams, one per kernel row.
template <typename ShapeType>
struct BeatMask {
  static constexpr int kBlocks = ceil_div(ShapeType::kBeatElements, kBlockSize);
  using Count = ap_uint<get_index_bits(ShapeType::kBeatElements + ShapeType::kCompactorLanes + 1)>;

  ap_uint<kBlockSize> mask[kBlocks];  // a set bit selects an element for output
  Count prefix_counts[kBlocks];       // entry i counts the set mask bits in blocks 0 to i
  ColumnFlags flags;
};

// The lanes that the compactor selects in one cycle.
template <typename ShapeType>
struct Part {
  typename ShapeType::Stream::Lane lanes[ShapeType::kCompactorLanes];
  ColumnFlags flags;  // frame_last is set only in the last part of the frame
  bool is_empty;
  bool last;  // the last part of a group column
};

// Reads the skip values of the channels in beat `beat` of a pixel.
template <typename ShapeType, typename SkipValueTable>
void read_skip_values(SkipValueTable const& table, Frame const frame,
                      typename ShapeType::BeatIndex const beat,
                      typename ShapeType::Element (&skip_values)[ShapeType::kChannels]) {
#pragma HLS inline
  typename ShapeType::Stream::Bank const bank = ShapeType::Stream::kBanks > 1 ? frame.bank : 0;
  for (int channel = 0; channel < ShapeType::kChannels; ++channel) {
#pragma HLS unroll
    skip_values[channel] = table[bank.to_int()][beat.to_int() * ShapeType::kChannels + channel];
  }
}

// Computes the mask of each beat, as rtl/sf_skip_mask.sv does, and its prefix counts. "Nonzero" means
// different from the skip value.
template <typename ShapeType, Skip Mode, typename SkipValueTable>
void compute_skip_masks(Frame const frame, RowStreams<ShapeType>& window_columns,
                        hls::stream<ColumnFlags>& column_flags, RowStreams<ShapeType>& rows,
                        hls::stream<BeatMask<ShapeType>>& masks, SkipValueTable const& skip_value_table) {
  constexpr int kChannels = ShapeType::kChannels, kElements = ShapeType::kBeatElements;
  constexpr int kHistory = ShapeType::WidthAxis::kStride > 1 ? 1 : ShapeType::WidthAxis::kExtent;
  // For Skip::kColumn: whether each recent beat has a nonzero, in one shift register per window column.
  ap_uint<ShapeType::kBeats> history[kHistory];
#pragma HLS array_partition variable=history type=complete
  for (int age = 0; age < kHistory; ++age) {
#pragma HLS unroll
    history[age] = 0;
  }
  typename ShapeType::BeatIndex beat = 0;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
    typename ShapeType::Element values[kChannels], skip_values[kChannels];
    bool is_nonzero[kElements], any_nonzero = false;
#pragma HLS array_partition variable=values type=complete
#pragma HLS array_partition variable=skip_values type=complete
#pragma HLS array_partition variable=is_nonzero type=complete
    read_skip_values<ShapeType>(skip_value_table, frame, beat, skip_values);
    for (int row = 0; row < ShapeType::HeightAxis::kTaps; ++row) {
#pragma HLS unroll
      typename ShapeType::Pixel const word = window_columns[row].read();
      rows[row].write(word);
      split<ShapeType::kBits, ShapeType::kSigned>(word, values);
      for (int channel = 0; channel < kChannels; ++channel) {
#pragma HLS unroll
        any_nonzero |= is_nonzero[row * kChannels + channel] = values[channel] != skip_values[channel];
      }
    }

    BeatMask<ShapeType> result;
    result.flags = column_flags.read();
    bool shifted_bit = any_nonzero, window_nonzero = false;
    for (int age = 0; age < kHistory && Mode == Skip::kColumn; ++age) {
#pragma HLS unroll
      bool const older_bit = history[age][ShapeType::kBeats - 1];
      history[age] <<= 1;
      history[age][0] = shifted_bit;
      window_nonzero |= shifted_bit;
      shifted_bit = older_bit;
    }
    bool const keep_beat = Mode == Skip::kOff || (result.flags.window_last ? window_nonzero : any_nonzero);

    typename BeatMask<ShapeType>::Count count = 0;
    for (int block = 0; block < BeatMask<ShapeType>::kBlocks; ++block) {
#pragma HLS unroll
      ap_uint<kBlockSize> mask = 0;
      ap_uint<get_index_bits(kBlockSize + 1)> block_count = 0;
      for (int offset = 0; offset < kBlockSize; ++offset) {
#pragma HLS unroll
        int const i = block * kBlockSize + offset;
        ap_uint<1> const mask_bit = i < kElements && (Mode == Skip::kValue ? is_nonzero[i] : keep_beat);
        mask |= ap_uint<kBlockSize>(mask_bit) << offset;
        block_count += mask_bit;
      }
      result.mask[block] = mask;
      result.prefix_counts[block] = count += block_count;
    }
    masks.write(result);
    advance_index<ShapeType::kBeats>(beat);
    done = result.flags.frame_last;
  }
}

// Returns the index of the set mask bit with the given rank (0 is the lowest set bit). It finds the
// block first, then the offset in that block.
template <typename ShapeType>
ap_uint<get_index_bits(ShapeType::kBeatElements)> find_mask_bit(
    BeatMask<ShapeType> const& beat, typename BeatMask<ShapeType>::Count const rank) {
#pragma HLS inline
  using Offset = ap_uint<get_index_bits(kBlockSize)>;
  ap_uint<get_index_bits(BeatMask<ShapeType>::kBlocks)> block = 0;
  Offset preceding_count = 0, offset = 0;
  for (int i = 1; i < BeatMask<ShapeType>::kBlocks; ++i) {
#pragma HLS unroll
    if (rank >= beat.prefix_counts[i - 1]) {
      block = i;
      preceding_count = beat.prefix_counts[i - 1];
    }
  }
  ap_uint<kBlockSize> const mask = beat.mask[block.to_int()];
  Offset const block_rank = Offset(rank) - preceding_count;
  Offset count = 0;
  for (int i = 0; i < kBlockSize; ++i) {
#pragma HLS unroll
    ap_uint<1> const mask_bit = mask >> i;
    if (mask_bit && count == block_rank) offset = i;
    count += mask_bit;
  }
  return block * kBlockSize + offset;
}

// Stream compaction: a beat with n set mask bits produces max(1, ceil(n / kCompactorLanes)) parts.
template <typename ShapeType, typename SkipValueTable>
void compact_beats(Frame const frame, RowStreams<ShapeType>& rows, hls::stream<BeatMask<ShapeType>>& masks,
                   hls::stream<Part<ShapeType>>& parts, SkipValueTable const& skip_value_table) {
  using Count = typename BeatMask<ShapeType>::Count;
  using Lane = typename ShapeType::Stream::Lane;
  using Operand = typename ShapeType::Operand;
  constexpr int kChannels = ShapeType::kChannels, kElements = ShapeType::kBeatElements;
  BeatMask<ShapeType> mask{};
  Operand deltas[kElements];
#pragma HLS array_partition variable=deltas type=complete
#pragma HLS array_partition variable=mask.mask type=complete
#pragma HLS array_partition variable=mask.prefix_counts type=complete
  typename ShapeType::BeatIndex beat = 0;
  typename ShapeType::Index first_index = 0;  // of the beat, in its group column
  Count output_count = 0;
  bool needs_beat = true;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
    if (needs_beat) {
      typename ShapeType::Element values[kChannels], skip_values[kChannels];
#pragma HLS array_partition variable=values type=complete
#pragma HLS array_partition variable=skip_values type=complete
      read_skip_values<ShapeType>(skip_value_table, frame, beat, skip_values);
      advance_index<ShapeType::kBeats>(beat);
      mask = masks.read();
      output_count = 0;
      for (int row = 0; row < ShapeType::HeightAxis::kTaps; ++row) {
#pragma HLS unroll
        split<ShapeType::kBits, ShapeType::kSigned>(rows[row].read(), values);
        for (int channel = 0; channel < kChannels; ++channel) {
#pragma HLS unroll
          deltas[row * kChannels + channel] = values[channel] - skip_values[channel];
        }
      }
    }

    Count const count = mask.prefix_counts[BeatMask<ShapeType>::kBlocks - 1];
    Part<ShapeType> part;
    for (int lane = 0; lane < ShapeType::kCompactorLanes; ++lane) {
#pragma HLS unroll
      Count const rank = output_count + lane;
      part.lanes[lane] = 0;
      if (rank < count) {
        auto const index = find_mask_bit<ShapeType>(mask, rank);
        part.lanes[lane] =
            Lane(first_index + index) << +Operand::width | ap_uint<Operand::width>(deltas[index.to_int()]);
      }
    }
    output_count += ShapeType::kCompactorLanes;
    needs_beat = output_count >= count;
    done = needs_beat && mask.flags.frame_last;
    part.flags = ColumnFlags{mask.flags.stride_start, mask.flags.window_last, done};
    part.is_empty = count == 0;
    part.last = needs_beat && first_index == ShapeType::kIndexCount - kElements;
    parts.write(part);
    if (needs_beat) first_index = part.last ? 0 : first_index.to_int() + kElements;
  }
}

// Collects the non-empty parts of each group column into beats, as rtl/sf_lane_collector.sv does. A
// beat is output one iteration after its last part, when it is known whether it ends the column.
template <typename ShapeType>
void collect_parts(Frame const frame, hls::stream<Part<ShapeType>>& parts,
                   hls::stream<typename ShapeType::Beat>& out) {
  constexpr int kPartLanes = ShapeType::kCompactorLanes, kParts = ShapeType::kLanes / kPartLanes;
  typename ShapeType::Stream::Lane lanes[ShapeType::kLanes];
#pragma HLS array_partition variable=lanes type=complete
  ap_uint<get_index_bits(kParts + 1)> part_count = 0;
  ColumnFlags flags{};
  bool last = false;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
    done = flags.frame_last;
    Part<ShapeType> part{};
    if (!done) part = parts.read();
    if (last || (part_count == kParts && !part.is_empty)) {
      out.write(ShapeType::Stream::pack_beat(lanes, flags.window_last, flags.stride_start, frame.bank, last));
      part_count = 0;
    }
    for (int lane = 0; lane < ShapeType::kLanes; ++lane) {
#pragma HLS unroll
      if (part_count == lane / kPartLanes) {
        lanes[lane] = part.lanes[lane % kPartLanes];
      } else if (part_count == 0) {
        lanes[lane] = 0;
      }
    }
    if (!part.is_empty) ++part_count;
    flags = part.flags;
    last = part.last;
  }
}

}  // namespace detail

// Outputs the elements of each group column that are not skipped, as {index, delta} pairs in index
// order. A beat of a window column with n such elements has ceil(n / kCompactorLanes) parts. An
// output beat has kLanes / kCompactorLanes parts of one group column, and a group column has at least
// one output beat. Unused lanes are zero. Call it from a DATAFLOW region: its loops are inlined there.
//
// @tparam ShapeType       Shape of the convolution.
// @tparam Mode            Zero-skipping mode.
// @tparam SkipValueTable  Type of `skip_values` (deduced).
// @param frame            Frame header of the input.
// @param in               kBeats beats per pixel.
// @param out              Beats for mac_array. Shape defines the format.
// @param skip_values      The value to skip in each channel, indexed [bank][channel].
template <typename ShapeType, Skip Mode, typename SkipValueTable>
void im2col(Frame const frame, hls::stream<typename ShapeType::Pixel>& in,
            hls::stream<typename ShapeType::Beat>& out, SkipValueTable const& skip_values) {
#pragma HLS inline
  RowStreams<ShapeType> window_columns, rows;
  hls::stream<ColumnFlags> column_flags("column_flags");
  hls::stream<detail::BeatMask<ShapeType>> masks("masks");
  hls::stream<detail::Part<ShapeType>> parts("parts");
  line_buffer<ShapeType>(frame, in, window_columns, column_flags);
  detail::compute_skip_masks<ShapeType, Mode>(frame, window_columns, column_flags, rows, masks, skip_values);
  detail::compact_beats<ShapeType>(frame, rows, masks, parts, skip_values);
  detail::collect_parts<ShapeType>(frame, parts, out);
}

}  // namespace sf

#endif

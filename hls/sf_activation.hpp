// Activations with finn-hlslib's interface, and a kernel that applies one to a stream of sums.
//
// Each activation has two methods, where `nf` is the fold index and `pe` the channel within the fold:
//   init(nf, pe)           Returns the accumulator initial value. Its type is the accumulator's type.
//   activate(nf, pe, sum)  Returns the output value for the accumulated `sum`.
#ifndef SF_ACTIVATION_HPP
#define SF_ACTIVATION_HPP

#include "sf_counters.hpp"

namespace sf {

// Identity activation: outputs the sum.
//
// @tparam SumBits  Bit width of the signed sum.
template <int SumBits>
struct PassThrough {
  ap_int<SumBits> init(unsigned, unsigned) const { return 0; }
  ap_int<SumBits> activate(unsigned, unsigned, ap_int<SumBits> const sum) const { return sum; }
};

// Requantization constants of one channel, as in rtl/sf_requant_unit.sv.
//   offset    Added to the sum, in fixed point.
//   step      Size of one output LSB, in fixed point.
//   tie_bias  Added to the threshold of each odd count, to round ties to even.
//   invert    Complement the sum first, for a negative scale.
//
// @tparam OffsetBits  Bit width of the signed `offset`.
// @tparam StepBits    Bit width of `step` and `tie_bias`.
template <int OffsetBits, int StepBits>
struct RequantParams {
  Constant<OffsetBits, true> offset;
  Constant<StepBits, false> step, tie_bias;
  bool invert;
};

// Requantization with uniform thresholds, by division or by a shift. It uses no DSP.
// The output is the lowest Bits-bit value + ((sum << FractionBits) + offset) / step, clamped to
// [Min, Max]. m_ramps[pe][nf] holds each channel's constants.
//
// @tparam Nf            Number of `nf` values, over all banks.
// @tparam Pe            Channels processed in parallel.
// @tparam SumBits       Bit width of the signed sum.
// @tparam FractionBits  Fraction bits of `offset`, `step` and `tie_bias`.
// @tparam OffsetBits    Bit width of the signed value (sum << FractionBits) + offset.
// @tparam StepBits      Bit width of `step` and `tie_bias`.
// @tparam Bits          Bit width of the output, which is signed if Min < 0.
// @tparam Min           Minimum output value.
// @tparam Max           Maximum output value.
// @tparam UseShift      Shift instead of dividing. Every `step` must then be a power of two.
template <int Nf, int Pe, int SumBits, int FractionBits, int OffsetBits, int StepBits, int Bits, int Min,
          int Max, bool UseShift = false>
struct RampActivation {
  using Dividend = ap_uint<StepBits + Bits>;
  using Count = ap_uint<Bits>;
  RequantParams<OffsetBits, StepBits> m_ramps[Pe][Nf];

  ap_int<SumBits> init(unsigned, unsigned) const { return 0; }

  ap_int<Bits + 1> activate(unsigned const nf, unsigned const pe, ap_int<SumBits> const sum) const {
#pragma HLS inline
    constexpr int kTypeMin = Min < 0 ? -(1 << (Bits - 1)) : 0;
    auto const& params = m_ramps[pe][nf];
    Dividend const step = ap_uint<StepBits>(params.step), tie_bias = ap_uint<StepBits>(params.tie_bias);
    ap_int<OffsetBits> const distance =
        (ap_int<OffsetBits>(params.invert ? ap_int<SumBits>(~sum) : sum) << FractionBits) +
        ap_int<OffsetBits>(params.offset);
    if (distance < 0) return Min;
    if (distance >= Dividend(step << Bits)) return Max;
    ap_int<Bits + 1> const value = kTypeMin + (UseShift ? count_by_shift(distance, step, tie_bias)
                                                        : count_by_division(distance, step, tie_bias));
    if (value < Min) return Min;
    if (value > Max) return Max;
    return value;
  }

  // Returns remainder / step by restoring division. The last quotient bit needs step + tie_bias.
  static Count count_by_division(Dividend remainder, Dividend const step, Dividend const tie_bias) {
#pragma HLS inline
    Count count = 0;
    for (int bit = Bits - 1; bit >= 0; --bit) {
#pragma HLS unroll
      Dividend const subtrahend = bit > 0 ? Dividend(step << bit) : Dividend(step + tie_bias);
      bool const is_reached = remainder >= subtrahend;
      count = Count(count << 1) | Count(is_reached);
      if (is_reached) remainder -= subtrahend;
    }
    return count;
  }

  // Returns the same quotient as count_by_division, for a `step` that is a power of two.
  static Count count_by_shift(Dividend const distance, Dividend const step, Dividend const tie_bias) {
#pragma HLS inline
    Count count = 0;
    for (int bit = 0; bit < StepBits; ++bit) {
#pragma HLS unroll
      if (step[bit]) count |= Count(distance >> bit);
    }
    return (distance & Dividend(step - 1)) < tie_bias ? Count(count >> 1 << 1) : count;
  }
};

// Any activation, as a binary search of a threshold table. m_thresholds is in ascending order. The
// output is m_outputs[table][row][n], where n is the number of thresholds that are <= the sum.
//
// @tparam Rows         Rows per table. The row index is nf / FoldsPerRow.
// @tparam Tables       1 if all parallel channels share a table, else one table per `pe`.
// @tparam FoldsPerRow  Consecutive `nf` values that share a row.
// @tparam SearchDepth  Comparisons per search. A row has 2**SearchDepth - 1 thresholds.
// @tparam SumBits      Bit width of the signed sum.
// @tparam OutBits      Bit width of the output as a signed value.
template <int Rows, int Tables, int FoldsPerRow, int SearchDepth, int SumBits, int OutBits = 17>
struct ThresholdTableActivation {
  Constant<SumBits, true> m_thresholds[Tables][Rows][(1 << SearchDepth) - 1];
  Constant<OutBits, true> m_outputs[Tables][Rows][1 << SearchDepth];

  ap_int<SumBits> init(unsigned, unsigned) const { return 0; }

  ap_int<OutBits> activate(unsigned const nf, unsigned const pe, ap_int<SumBits> const sum) const {
#pragma HLS inline
    unsigned const table = Tables > 1 ? pe : 0, row = nf / FoldsPerRow;
    ap_uint<SearchDepth> position = 0;
    for (int level = SearchDepth - 1; level >= 0; --level) {
#pragma HLS unroll
      ap_int<SumBits> const threshold = m_thresholds[table][row][position.to_int() | ((1 << level) - 1)];
      if (sum >= threshold) position |= ap_uint<SearchDepth>(1 << level);
    }
    return m_outputs[table][row][position.to_int()];
  }
};

// Applies an activation to a stream of sums, OutChannels per cycle. One flat loop at II=1.
// The activation's `nf` is bank * (output beats per pixel) + the output beat's index in the pixel.
//
// @tparam Pe              Sums per input beat.
// @tparam Folds           Input beats per pixel.
// @tparam OutChannels     Results per output beat. Must divide Pe.
// @tparam SumBits         Bit width of a signed sum.
// @tparam OutBits         Bit width of a result.
// @tparam ActivationType  Type of `activation` (deduced).
// @param frame            Frame header of the input.
// @param in               Sums, Folds beats per pixel.
// @param out              Results, Folds * Pe / OutChannels beats per pixel.
// @param activation       Activation with finn-hlslib's interface.
template <int Pe, int Folds, int OutChannels, int SumBits, int OutBits, typename ActivationType>
void activate(Frame const frame, hls::stream<ap_uint<Pe * SumBits>>& in,
              hls::stream<ap_uint<OutChannels * OutBits>>& out, ActivationType const& activation) {
  static_assert(Pe % OutChannels == 0, "OutChannels must divide Pe");
  constexpr int kSubBeats = Pe / OutChannels, kBeats = Folds * kSubBeats;
  BeatCounter<kBeats> counter(frame);
  Counter<kSubBeats> sub_beat;
  ap_uint<Pe * SumBits> word = 0;

  for (bool done = false; !done; done = counter.advance()) {
#pragma HLS pipeline II=1 style=flp
    if (sub_beat.index() == 0) word = in.read();
    ap_int<SumBits> sums[OutChannels];
    ap_uint<OutBits> results[OutChannels];
#pragma HLS array_partition variable=sums type=complete
#pragma HLS array_partition variable=results type=complete
    split<SumBits, true>(word, sums);
    for (int channel = 0; channel < OutChannels; ++channel) {
#pragma HLS unroll
      results[channel] = activation.activate(frame.bank * kBeats + counter.beat(), channel, sums[channel]);
    }
    out.write(join<OutBits>(results));
    if (kSubBeats > 1) word >>= OutChannels * SumBits;
    sub_beat.advance();
  }
}

}  // namespace sf

#endif

// MAC array for both Im2Cols. Its results equal those of rtl/sf_mac_array.sv.
#ifndef SF_MAC_ARRAY_HPP
#define SF_MAC_ARRAY_HPP

#include "sf_multipliers.hpp"

namespace sf {

// Weights that are not yet packed, with the interface of finn-hlslib's FixedPointWeights:
// weights(tile)[pe][simd]. They are only for a Shape and a Packing, and are encoded in logic.
//
// @tparam Simd    Weights per output channel in a tile: kActiveWindows of the width axis.
// @tparam Weight  Data type of a weight.
// @tparam Pe      Output channels computed in parallel.
// @tparam Tiles   Number of tiles. The tile index is the row-major index of
//                 (bank, phase, group, fold, element index).
template <int Simd, typename Weight, int Pe, int Tiles>
struct Weights {
  Weight m_weights[Tiles][Pe][Simd];

  auto const& weights(unsigned const tile) const {
#pragma HLS inline
    return m_weights[tile];
  }
};

namespace detail {

// Returns the word of multiplier `multiplier` of a lane, from an array of stored words.
template <typename ShapeType, int Pe, typename MultiplierType, typename Stored, int Tiles, int Lanes,
          int Count>
typename MultiplierType::Word read_word(Stored const (&words)[Tiles][Lanes][Count], int const tile,
                                        int const lane, int const multiplier) {
#pragma HLS inline
  return words[tile][ShapeType::kIsIndexed ? 0 : lane][multiplier];
}

// Returns the same from weights with finn-hlslib's interface.
template <typename ShapeType, int Pe, typename MultiplierType, typename WeightTable,
          typename = decltype(std::declval<WeightTable const&>().weights(0))>
typename MultiplierType::Word read_word(WeightTable const& table, int const tile, int, int const multiplier) {
#pragma HLS inline
  static_assert(ShapeType::kIsIndexed, "a DenseShape needs an array of stored words");
  constexpr int kPack = MultiplierType::kPack, kSimd = ShapeType::WidthAxis::kActiveWindows;
  ap_int<MultiplierType::Word::width / kPack> weights[kPack];
#pragma HLS array_partition variable=weights type=complete
  for (int i = 0; i < kPack; ++i) {
#pragma HLS unroll
    int const product = multiplier * kPack + i;
    weights[i] = 0;
    if (product < Pe * kSimd) weights[i] = table.weights(tile)[product / kSimd][product % kSimd];
  }
  return MultiplierType::encode(weights);
}

// Computes the dot products of one beat, in the order (set, pe, active window). `tile` addresses
// the weights. With zero skipping, each lane adds its index to it.
template <typename ShapeType, int Pe, typename MultiplierType, typename Address, typename WeightTable,
          typename DotProduct, int Count>
void multiply_beat(typename ShapeType::Beat const& beat, Address const tile, WeightTable const& weights,
                   DotProduct (&dot_products)[Count]) {
#pragma HLS inline
  using Operand = typename ShapeType::Operand;
  constexpr int kLanes = ShapeType::kLanes, kProducts = Count / ShapeType::kSets;
  constexpr int kPack = MultiplierType::kPack, kMultipliers = ceil_div(kProducts, kPack);  // per lane
  typename ShapeType::Stream::Lane lanes[ShapeType::kSets * kLanes];
#pragma HLS array_partition variable=lanes type=complete
  split<ShapeType::Stream::kLaneBits, false>(beat, lanes);

  for (int set = 0; set < ShapeType::kSets; ++set) {
#pragma HLS unroll
    Operand operands[kLanes];
    Address tiles[kLanes];
#pragma HLS array_partition variable=operands type=complete
#pragma HLS array_partition variable=tiles type=complete
    for (int lane = 0; lane < kLanes; ++lane) {
#pragma HLS unroll
      operands[lane] = lanes[set * kLanes + lane];
      tiles[lane] = tile;
      if (ShapeType::kIsIndexed) tiles[lane] += typename ShapeType::Index(lanes[lane] >> +Operand::width);
    }
    for (int multiplier = 0; multiplier < kMultipliers; ++multiplier) {
#pragma HLS unroll
      typename MultiplierType::Word words[kLanes];
      DotProduct sums[kPack];
#pragma HLS array_partition variable=words type=complete
#pragma HLS array_partition variable=sums type=complete
      for (int lane = 0; lane < kLanes; ++lane) {
#pragma HLS unroll
        words[lane] = read_word<ShapeType, Pe, MultiplierType>(weights, tiles[lane].to_int(),
                                                               set * kLanes + lane, multiplier);
      }
      MultiplierType::compute_dot_products(words, operands, sums);
      for (int i = 0; i < kPack; ++i) {
#pragma HLS unroll
        int const product = multiplier * kPack + i;
        if (product < kProducts) dot_products[set * kProducts + product] = sums[i];
      }
    }
  }
}

}  // namespace detail

// Multiplies an Im2Col's elements by their weights and accumulates them in every open window.
// One flat loop at II=1. Each input beat takes Folds cycles.
//
// @tparam ShapeType          Shape or DenseShape of the convolution, the same as for its Im2Col.
// @tparam Pe                 Output channels of one group that are computed in parallel.
// @tparam Folds              Folds per group: ceil(output channels per group / Pe). 1 if kSets exceeds 1.
// @tparam MultiplierType     Packing or LutMultiplier, or LutCoding for a DenseShape.
// @tparam OutBits            Bit width of a result.
// @tparam WeightTable        Type of `weights` (deduced).
// @tparam InitialValueTable  Type of `initial_values` (deduced).
// @tparam ActivationType     Type of `activation` (deduced).
// @param output_frame        Frame header of the output, not of the input.
// @param in                  Output of im2col or dense_im2col.
// @param out                 kSets * Pe results per beat, kGroups * Folds beats per output pixel.
// @param weights             MultiplierType's words, indexed [tile][lane][multiplier], where tile is
//                            (bank, phase, group, fold, index). All lanes of a Shape read lane 0. Or
//                            sf::Weights, or finn-hlslib's FixedPointWeights.
// @param initial_values      Accumulator initial values: what the products omit from a result. Indexed
//                            [row][result in the beat], where row = (bank * kGroups + group) * Folds + fold.
// @param activation          Activation with finn-hlslib's interface. Its `nf` is that row.
template <typename ShapeType, int Pe, int Folds, typename MultiplierType, int OutBits, typename WeightTable,
          typename InitialValueTable, typename ActivationType>
void mac_array(Frame const output_frame, hls::stream<typename ShapeType::Beat>& in,
               hls::stream<ap_uint<ShapeType::kSets * Pe * OutBits>>& out, WeightTable const& weights,
               InitialValueTable const& initial_values, ActivationType const& activation) {
  using WidthAxis = typename ShapeType::WidthAxis;
  using Stream = typename ShapeType::Stream;
  using Sum = decltype(activation.init(0, 0));
  constexpr int kWindows = WidthAxis::kOpenWindows, kOutputs = ShapeType::kSets * Pe;
  constexpr int kProducts = kOutputs * WidthAxis::kActiveWindows, kSlots = ShapeType::kGroups * Folds;
  constexpr int kIndexCount = ShapeType::kIndexCount, kBankTiles = WidthAxis::kPhases * kSlots * kIndexCount;
  using Address = ap_uint<get_index_bits(Stream::kBanks * kBankTiles)>;
  using Row = ap_uint<get_index_bits(Stream::kBanks * kSlots)>;
  static_assert(ShapeType::kSets == 1 || Folds == 1, "Folds must be 1 if a beat has several groups");

  // A slot is one fold of one group. A RAM is too slow for a slot that is used again within two
  // cycles. So with few folds, the current group's sums rotate through registers, and the RAM is
  // accessed only at the ends of a group column. Neither needs a reset: the first columns of a row
  // shift the old contents out before any output.
  constexpr bool kHasRing = Folds <= 2 && (kSlots == Folds || ShapeType::kIsIndexed || kIndexCount > 1);
  constexpr bool kHasRam = !kHasRing || kSlots > Folds;
  constexpr int kRingSize = kHasRing ? Folds : 1, kRamDistance = Folds > 2 ? Folds : kSlots;
  static_cast<void>(kRamDistance);  // only a pragma reads it
  Sum ram[kOutputs * kWindows][kSlots], ring[kOutputs * kWindows][kRingSize];
#pragma HLS array_partition variable=ram type=complete dim=1
#pragma HLS bind_storage variable=ram type=ram_s2p impl=lutram latency=1
#pragma HLS array_partition variable=ring type=complete dim=0

  typename Stream::Bank const bank = Stream::kBanks > 1 ? output_frame.bank : 0;
  Address const bank_tile = bank * kBankTiles;
  Row const bank_row = bank * kSlots;
  RasterCounter window_counter(output_frame.height, output_frame.width);
  typename ShapeType::Beat beat = 0;
  ap_uint<get_index_bits(Folds)> fold = 0;
  ap_uint<get_index_bits(kSlots)> slot = 0;
  Address tile = 0;  // the weights are stored in the order of use, so it is a counter
  bool first_beat = true;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
#pragma HLS dependence variable=ram type=inter direction=RAW distance=kRamDistance true
    if (fold == 0) beat = in.read();
    bool const last = beat[Stream::kLastBit], has_result = last && beat[Stream::kWindowLastBit];
    bool const starts_window = first_beat && beat[Stream::kStrideStartBit];
    if (starts_window && slot == 0) tile = bank_tile;
    Row const row = bank_row + slot;

    typename MultiplierType::template Sum<ShapeType::kLanes> dot_products[kProducts];
#pragma HLS array_partition variable=dot_products type=complete
    detail::multiply_beat<ShapeType, Pe, MultiplierType>(beat, tile, weights, dot_products);

    // On the first beat of a stride, each sum shifts to the next age and a new window starts at age 0.
    bool const reads_ram = kHasRam && (!kHasRing || first_beat), writes_ram = kHasRam && (!kHasRing || last);
    ap_uint<OutBits> results[kOutputs];
#pragma HLS array_partition variable=results type=complete
    for (int pe = 0, product = 0; pe < kOutputs; ++pe) {
#pragma HLS unroll
      Sum newer_sum = activation.init(row.to_int(), pe) + Sum(initial_values[row.to_int()][pe]), sum;
      for (int age = 0; age < kWindows; ++age) {
#pragma HLS unroll
        int const column = pe * kWindows + age;
        Sum const stored_sum = reads_ram ? ram[column][slot.to_int()] : ring[column][0];
        sum = starts_window ? newer_sum : stored_sum;
        if (WidthAxis::has_tap(age)) sum += dot_products[product++];
        newer_sum = stored_sum;
        if (writes_ram) ram[column][slot.to_int()] = sum;
        if (kRingSize > 1) ring[column][0] = ring[column][kRingSize - 1];
        if (kHasRing) ring[column][kRingSize - 1] = sum;
      }
      results[pe] = activation.activate(row.to_int(), pe, sum);
    }
    if (has_result) out.write(join<OutBits>(results));

    // The next beat of the same group column uses the same slots again.
    bool const last_fold = advance_index<Folds>(fold);
    if (last_fold && !last) {
      tile += (1 - Folds) * kIndexCount + !ShapeType::kIsIndexed;
      slot -= Folds - 1;
    } else {
      tile += last_fold && !ShapeType::kIsIndexed ? 1 : +kIndexCount;
      if (advance_index<kSlots>(slot) && has_result) done = window_counter.advance();
    }
    if (last_fold) first_beat = last;
  }
}

}  // namespace sf

#endif

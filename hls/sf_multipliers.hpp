// The multipliers of mac_array: packed DSPs, multipliers built from LUTs, and table lookups.
//
// Each computes kPack dot products from one stored word per lane, with the same interface:
//   Word                     The stored weights of one lane.
//   Sum<Lanes>               A dot product.
//   compute_dot_products()   Sets sums[i] to the dot product of the operands with weight i of each word.
#ifndef SF_MULTIPLIERS_HPP
#define SF_MULTIPLIERS_HPP

#include "sf_types.hpp"

namespace sf {

// Multiplies several weights by one operand in each DSP, as rtl/sf_dsp_cascade.sv does.
//
// A word has Pack fields. Field i is weight i, minus 1 if field i - 1 is negative. So the
// sign-extended fields are the sum of weight[i] << (i * Spacing), and need no pre-adder. The products
// of Cascade lanes are summed while they are packed, in the DSPs' post-adders.
//
// @tparam Pack       Weights per DSP.
// @tparam Spacing    Bit offset between weights.
// @tparam FieldBits  Signed bit width that holds any weight, and any weight minus 1. At most Spacing.
// @tparam Cascade    Lanes that are summed before their products are unpacked.
// @tparam Overlap    A sum's sign bit is the next sum's LSB. The magnitude of a sum of Cascade products
//                    must be below 2**Spacing if true, and below half of that if false.
template <int Pack, int Spacing, int FieldBits, int Cascade = 1, bool Overlap = true>
struct Packing {
  static_assert(FieldBits <= Spacing, "Spacing must be at least FieldBits");
  static constexpr int kPack = Pack;
  using Word = ap_uint<Pack * FieldBits>;
  template <int Lanes>
  using Sum = ap_int<Spacing + 1 + get_index_bits(ceil_div(Lanes, Cascade))>;

  // Returns the word that stores `weights`.
  static Word encode(ap_int<FieldBits> const (&weights)[Pack]) {
#pragma HLS inline
    ap_int<FieldBits> fields[Pack];
#pragma HLS array_partition variable=fields type=complete
    bool borrow = false;
    for (int i = 0; i < Pack; ++i) {
#pragma HLS unroll
      fields[i] = weights[i] - borrow;
      borrow = fields[i] < 0;
    }
    return join<FieldBits>(fields);
  }

  template <int Lanes, typename Operand>
  static void compute_dot_products(Word const (&words)[Lanes], Operand const (&operands)[Lanes],
                                   Sum<Lanes> (&sums)[Pack]) {
#pragma HLS inline
    for (int i = 0; i < Pack; ++i) {
#pragma HLS unroll
      sums[i] = 0;
    }
    for (int first = 0; first < Lanes; first += Cascade) {
#pragma HLS unroll
      PackedSums packed_sums = 0;
      Word lsbs = 0;  // bit i * FieldBits is the LSB of sum i
      for (int stage = 0; stage < Cascade; ++stage) {
#pragma HLS unroll
        if (first + stage >= Lanes) continue;
        Word const word = words[first + stage];
        Operand const operand = operands[first + stage];
        // No BIND_OP: it would prevent Vitis from mapping the sum to the DSP's post-adder.
        PackedSums product = extend_fields(word);
        product *= operand;
        packed_sums += product;
        // A weight's LSB is the XOR of its field's LSB and the previous field's sign.
        if (Overlap && Pack > 1) lsbs ^= (word ^ word << 1) & Word(ap_int<1>(operand));
      }
      add_unpacked_sums(packed_sums, lsbs, sums);
    }
  }

 private:
  using PackedWeights = ap_int<(Pack - 1) * Spacing + FieldBits>;
  using PackedSums = ap_int<Pack * Spacing + 1>;

  static PackedWeights extend_fields(Word const word) {
#pragma HLS inline
    PackedWeights weights = 0;
    for (int i = 0; i < Pack; ++i) {
#pragma HLS unroll
      weights |= PackedWeights(ap_uint<Spacing>(ap_int<FieldBits>(word >> i * FieldBits))) << i * Spacing;
    }
    return weights;
  }

  // A negative sum has borrowed 1 from the next one.
  template <typename SumType>
  static void add_unpacked_sums(PackedSums const packed_sums, Word const lsbs, SumType (&sums)[Pack]) {
#pragma HLS inline
    using Term = ap_int<Spacing + Overlap>;
    ap_uint<1> borrow = 0;
    for (int i = 0; i < Pack; ++i) {
#pragma HLS unroll
      Term term = packed_sums >> i * Spacing;
      if (Overlap && i + 1 < Pack) term ^= Term(lsbs >> (i + 1) * FieldBits) << Spacing;
      sums[i] += term + borrow;
      borrow = term < 0;
    }
  }
};

// Multiplies in LUTs, at any width, as rtl/sf_lut_cascade.sv does. A word is one signed weight.
//
// @tparam WeightBits   Bit width of a weight.
// @tparam ProductBits  Signed bit width that holds any product.
template <int WeightBits, int ProductBits>
struct LutMultiplier {
  static constexpr int kPack = 1;
  using Word = ap_uint<WeightBits>;
  template <int Lanes>
  using Sum = ap_int<ProductBits + get_index_bits(Lanes)>;

  template <int Lanes, typename Operand>
  static void compute_dot_products(Word const (&words)[Lanes], Operand const (&operands)[Lanes],
                                   Sum<Lanes> (&sums)[1]) {
#pragma HLS inline
    sums[0] = 0;
    for (int lane = 0; lane < Lanes; ++lane) {
#pragma HLS unroll
      ap_int<ProductBits> const product = ap_int<WeightBits>(words[lane]) * operands[lane];
#pragma HLS bind_op variable=product op=mul impl=fabric
      sums[0] += product;
    }
  }
};

// Multiplies weights and operands of 1 or 2 bits by table lookup, as rtl/sf_lut_array.sv does.
//
// A word is the code of one weight. A term is its product with an operand, minus that weight's lowest
// product. The accumulators' initial values must add the lowest products back.
//
// @tparam CodeBits   Bit width of a code. With that of an operand, at most 4.
// @tparam TermBits   Bit width of a term, at most 4.
// @tparam TermTable  16 terms of 4 bits, indexed by {code, operand}.
template <int CodeBits, int TermBits, std::uint64_t TermTable>
struct LutCoding {
  static constexpr int kPack = 1;
  using Word = ap_uint<CodeBits>;
  template <int Lanes>
  using Sum = ap_uint<TermBits + get_index_bits(Lanes)>;

  template <int Lanes, typename Operand>
  static void compute_dot_products(Word const (&words)[Lanes], Operand const (&operands)[Lanes],
                                   Sum<Lanes> (&sums)[1]) {
#pragma HLS inline
    using Entry = ap_uint<CodeBits + Operand::width>;
    static_assert(Entry::width <= 4, "CodeBits plus the bits of an operand must not exceed 4");
    sums[0] = 0;
    for (int lane = 0; lane < Lanes; ++lane) {
#pragma HLS unroll
      Entry const entry = Entry(words[lane]) << +Operand::width | ap_uint<Operand::width>(operands[lane]);
      sums[0] += ap_uint<TermBits>(TermTable >> 4 * entry.to_int());
    }
  }
};

}  // namespace sf

#endif

// Conversion between a stream word and an array of elements. It synthesizes to wiring only.
//
// In C simulation, each range of a wide ap_uint costs as much as the full word. So words are
// converted in chunks of up to 64 bits.
#ifndef SF_WORDS_HPP
#define SF_WORDS_HPP

#include <ap_int.h>

#include <cstdint>
#include <type_traits>

namespace sf {

// ap_int<Bits> or ap_uint<Bits>.
//
// @tparam Bits    Bit width.
// @tparam Signed  Whether the integer is signed.
template <int Bits, bool Signed>
using Integer = std::conditional_t<Signed, ap_int<Bits>, ap_uint<Bits>>;

// Element type of a constant table: Integer<Bits, Signed>. Convert an element to that before use.
//
// g++ compiles a constructor call for each ap_int of an initializer, which takes minutes for a
// network's weights. So a C simulation may define SF_NATIVE_CONSTANTS, to store built-in integers.
//
// @tparam Bits    Bit width. Above 63, it is always an ap_int or an ap_uint.
// @tparam Signed  Whether the integer is signed.
template <int Bits, bool Signed>
#ifdef SF_NATIVE_CONSTANTS
using Constant = std::conditional_t<(Bits < 32), std::int32_t,
                                    std::conditional_t<(Bits < 64), std::int64_t, Integer<Bits, Signed>>>;
#else
using Constant = Integer<Bits, Signed>;
#endif

// Unpacks the lowest Count elements of a word.
//
// @tparam Bits     Bit width of an element, from 1 to 63.
// @tparam Signed   Whether elements are signed.
// @tparam Width    Bit width of the word, at least Count * Bits (deduced).
// @tparam Element  Integer<Bits, Signed>, or a wider integer type (deduced).
// @tparam Count    Number of elements (deduced).
// @param word      Input word, with element 0 in the lowest bits.
// @param values    Output elements.
template <int Bits, bool Signed, int Width, typename Element, int Count>
void split(ap_uint<Width> const& word, Element (&values)[Count]) {
#pragma HLS inline
  constexpr int kChunkElements = 64 / Bits < Count ? 64 / Bits : Count;
  for (int first = 0; first < Count; first += kChunkElements) {
#pragma HLS unroll
    int const end = first + kChunkElements < Count ? first + kChunkElements : Count;
    ap_uint<kChunkElements * Bits> const chunk = word(end * Bits - 1, first * Bits).to_uint64();
    for (int offset = 0; offset < kChunkElements; ++offset) {
#pragma HLS unroll
      if (first + offset < Count) values[first + offset] = Integer<Bits, Signed>(chunk >> offset * Bits);
    }
  }
}

// Returns a word of packed elements, with element 0 in the lowest bits.
//
// @tparam Bits     Bit width of an element, from 1 to 63. Higher bits are discarded.
// @tparam Element  An integer type (deduced).
// @tparam Count    Number of elements (deduced).
// @param values    Input elements.
template <int Bits, typename Element, int Count>
ap_uint<Count * Bits> join(Element const (&values)[Count]) {
#pragma HLS inline
  constexpr int kChunkElements = 64 / Bits < Count ? 64 / Bits : Count;
  using Chunk = ap_uint<kChunkElements * Bits>;
  ap_uint<Count * Bits> word = 0;
  for (int first = 0; first < Count; first += kChunkElements) {
#pragma HLS unroll
    int const end = first + kChunkElements < Count ? first + kChunkElements : Count;
    Chunk chunk = 0;
    for (int offset = 0; offset < kChunkElements; ++offset) {
#pragma HLS unroll
      if (first + offset < Count) chunk |= Chunk(ap_uint<Bits>(values[first + offset])) << offset * Bits;
    }
    word(end * Bits - 1, first * Bits) = chunk.to_uint64();
  }
  return word;
}

}  // namespace sf

#endif

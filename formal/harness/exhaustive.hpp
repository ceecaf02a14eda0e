// Exhaustive test of exhaustive.sv, compiled to C++ by Yosys: every operand for every row of weights.
#include <cstdint>

// Returns the number of cycles with an incorrect dot product. The weights and the first operand change
// in every cycle. `weights` is [row][source][Pack], and `fields` has each row's encoded word. Each
// source's operand takes every value from Low to High.
template <class Cascade, int Sources, int Length, int Pack, int Spacing, int OperandBits, int Low, int High>
__attribute__((flatten)) std::int64_t count_mismatches(
    const std::int64_t* weights, const std::int64_t* fields, std::int64_t row_count) {
  constexpr int kLatency = 2 + Length, kValueCount = High - Low + 1;
  std::int64_t in_flight[kLatency][Pack] = {}, cycle = 0, mismatch_count = 0, combination_count = 1;
  Cascade cascade;

  const auto run_cycle = [&](std::int64_t row, std::int64_t combination) {
    std::int64_t operands[Sources];
    std::uint64_t operand_word = 0;
    for (int source = 0; source < Sources; ++source, combination /= kValueCount) {
      operands[source] = Low + combination % kValueCount;
      operand_word |= (operands[source] & ((1 << OperandBits) - 1)) << source * OperandBits;
    }
    cascade.p_fields__i.template set<std::uint64_t>(fields[row]);
    cascade.p_operands__i.template set<std::uint64_t>(operand_word);
    cascade.p_clk__i.set(false);
    cascade.commit();
    cascade.p_clk__i.set(true);
    cascade.eval();  // the outputs still have their values from before the clock edge
    const auto terms = cascade.p_term__o.template get<std::uint64_t>();
    const auto carries = cascade.p_carry__o.template get<std::uint64_t>();
    cascade.commit();
    bool mismatch = false;
    for (int i = 0; i < Pack; ++i) {
      const int slot = Pack - 1 - i;  // element 0 of an unpacked array is in the highest bits
      const std::int64_t msb_aligned = terms << (64 - (slot + 1) * (Spacing + 1));
      std::int64_t& expected = in_flight[cycle % kLatency][i];
      mismatch |= (msb_aligned >> (63 - Spacing)) + std::int64_t(carries >> slot & 1) != expected;
      expected = 0;
      for (int n = 0; n < Length; ++n) {
        expected += weights[(row * Sources + n % Sources) * Pack + i] * operands[n % Sources];
      }
    }
    mismatch_count += mismatch && cycle >= kLatency;
    ++cycle;
  };

  for (int source = 0; source < Sources; ++source) combination_count *= kValueCount;
  for (std::int64_t first = 0; first < combination_count; ++first) {
    for (std::int64_t row = 0, combination = first; row < row_count; ++row) {
      run_cycle(row, combination);
      combination = combination == combination_count - 1 ? 0 : combination + 1;
    }
  }
  for (int i = 0; i < kLatency; ++i) run_cycle(0, 0);
  return mismatch_count;
}

#pragma once

#include "kernels/residue/bits.hpp"

// The two passes over an operand that fix its scales and feed the guard. Both are in integers, so their
// results do not depend on the order in which elements are taken.

namespace gridgemm::detail::kernels {

inline constexpr int holds_nan = 1;
inline constexpr int holds_infinity = 2;

/// The exponents in a row. They are kept with a bias, and two of them negated, so that all start at 0 and
/// merge by taking the larger.
struct RowRange {
  struct Input {};
  static constexpr bool input_by_row = true;
  static constexpr int bias = 2000;

  int biased_top = 0;
  int negated_bottom = 0;
  int negated_last_bit = 0;
  int irregular = 0;  ///< holds_nan | holds_infinity

  [[nodiscard]] bool all_zero() const { return biased_top == 0; }
  [[nodiscard]] int top() const { return biased_top - bias; }         ///< Parts::top of the largest part
  [[nodiscard]] int bottom() const { return bias - negated_bottom; }  ///< and of the smallest that is not 0
  [[nodiscard]] int last_bit() const { return bias - negated_last_bit; }  ///< all are multiples of 2 to this

  template <class E>
  GRIDGEMM_SHARED void add(const E& element, Input /*none*/) {
    for (const auto part : element.parts) {
      const Parts x(part);
      irregular |= (x.nan ? holds_nan : 0) | (x.infinite ? holds_infinity : 0);
      if (x.mantissa != 0)
        merge({bias + x.top, bias - x.top, bias - (x.top - 53 + trailing_zeros(x.mantissa))});
    }
  }

  GRIDGEMM_SHARED void merge(const RowRange& other) {
    biased_top = std::max(biased_top, other.biased_top);
    negated_bottom = std::max(negated_bottom, other.negated_bottom);
    negated_last_bit = std::max(negated_last_bit, other.negated_last_bit);
    irregular |= other.irregular;
  }
};

/// How large a row's elements are, relative to 2^top. It holds for rows of fewer than 2^32 elements.
struct RowSizes {
  using Input = int;  ///< the row's top
  static constexpr bool input_by_row = true;
  static constexpr int bits = 15;
  static constexpr int levels = 8;

  u64 squares = 0;  ///< the sum of squares, in units of 4^(top - bits), rounded up
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): also used on the device
  u32 at_least[levels] = {};  ///< how many elements reach 2^(top - drop(level))

  static constexpr int drop(int level) {
    return level < 5 ? level + 2 : level == 5 ? 8 : level == 6 ? 11 : 16;
  }

  template <class E>
  GRIDGEMM_SHARED void add(const E& element, Input top) {
    int below = 31;
    for (const auto part : element.parts) {
      const Parts x(part);
      if (x.mantissa == 0) continue;
      const int distance = std::min(top - x.top, 31);
      const u32 size = (u32(x.mantissa >> (53 - bits)) >> distance) + 1;
      squares += u64{size} * size;
      below = std::min(below, distance);
    }
    for (int level = 0; level < levels; ++level) at_least[level] += below < drop(level) ? 1 : 0;
  }

  GRIDGEMM_SHARED void merge(const RowSizes& other) {
    squares += other.squares;
    for (int level = 0; level < levels; ++level) at_least[level] += other.at_least[level];
  }
};

}  // namespace gridgemm::detail::kernels

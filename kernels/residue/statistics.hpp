#pragma once

#include "kernels/residue/bits.hpp"

namespace gridgemm::detail::kernels {

inline constexpr int holds_nan = 1;
inline constexpr int holds_infinity = 2;

/// What a scan finds out about a row, whose elements it first multiplies by 2 to their columns' inputs. All
/// of it is in integers, so it does not depend on the order in which the elements are taken. It holds for
/// rows of fewer than 2^32 elements. A part is a real element, or either half of a complex one.
struct RowStatistics {
  using Input = std::int16_t;
  static constexpr bool has_row_input = true;
  static constexpr int bias = 4000;
  static constexpr int bits = 31;

  /// The sums are in fixed point, below a power of two that the scan is given.
  struct Reference {
    std::int16_t top;   ///< the sums mean nothing unless all parts are below 2 to this
    std::int16_t drop;  ///< bits that a part loses before it is squared, so that the sum fits
  };

  // Exponents are kept with a bias, and some of them negated, so that all start at 0 and merge by taking the
  // larger.
  int biased_top = 0;
  int negated_bottom = 0;
  int negated_last_bit = 0;
  int negated_stored_last_bit = 0;
  int nonfinite = 0;  ///< holds_nan | holds_infinity
  u32 largest = 0;    ///< part, in units of 2^(top - bits), rounded down
  u32 nonzeros = 0;   ///< elements
  Reference reference{};
  u64 sum = 0;      ///< of the parts' magnitudes, each in those units and rounded down
  u64 squares = 0;  ///< in units of 4^(top - bits + drop), of parts that are rounded up

  [[nodiscard]] int top() const { return biased_top - bias; }         ///< Parts::top of the largest part
  [[nodiscard]] int bottom() const { return bias - negated_bottom; }  ///< and of the smallest that is not 0
  [[nodiscard]] int last_bit() const { return bias - negated_last_bit; }  ///< all are multiples of 2 to this
  [[nodiscard]] int stored_last_bit() const {
    return bias - negated_stored_last_bit;
  }  ///< and before scaling

  GRIDGEMM_SHARED void start(int row_input) { reference = same_bits<Reference>(row_input); }

  template <class E>
  GRIDGEMM_SHARED void add(const E& element, Input shift) {
    nonzeros += element.re() != 0 || element.im() != 0 ? 1 : 0;
    for (const auto part : element.parts) {
      if (part == 0) continue;
      const Parts x(part);
      if (x.mantissa == 0) {
        nonfinite |= x.nan ? holds_nan : holds_infinity;
        continue;
      }
      const int scaled_top = x.top + shift;
      const int last_bit = x.top - 53 + trailing_zeros(x.mantissa);
      biased_top = std::max(biased_top, bias + scaled_top);
      negated_bottom = std::max(negated_bottom, bias - scaled_top);
      negated_last_bit = std::max(negated_last_bit, bias - last_bit - shift);
      negated_stored_last_bit = std::max(negated_stored_last_bit, bias - last_bit);
      const u32 size = u32(x.mantissa >> (53 - bits)) >> std::min(u32(reference.top - scaled_top), 31U);
      const u32 coarse = (size >> reference.drop) + 1;
      largest = std::max(largest, size);
      sum += size;
      squares += u64{coarse} * coarse;
    }
  }

  GRIDGEMM_SHARED void merge(const RowStatistics& other) {
    biased_top = std::max(biased_top, other.biased_top);
    negated_bottom = std::max(negated_bottom, other.negated_bottom);
    negated_last_bit = std::max(negated_last_bit, other.negated_last_bit);
    negated_stored_last_bit = std::max(negated_stored_last_bit, other.negated_stored_last_bit);
    nonfinite |= other.nonfinite;
    largest = std::max(largest, other.largest);
    nonzeros += other.nonzeros;
    sum += other.sum;
    squares += other.squares;
  }
};

}  // namespace gridgemm::detail::kernels

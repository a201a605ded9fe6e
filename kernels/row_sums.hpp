#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/residue/bits.hpp"

// The one pass over a matrix that the residual check is built from. It shares no arithmetic with the product.

namespace gridgemm::detail::kernels {

/// What a column's elements are multiplied by.
struct Weight {
  Wide value;
  double size = 0;  ///< multiplies their magnitudes
};

/// Sums over a row's finite elements. An element's magnitude is |re| + |im|.
struct RowSum {
  using Input = Weight;
  static constexpr bool has_row_input = false;
  Wide value;            ///< of element * weight.value
  double size = 0;       ///< of magnitude * weight.size
  double largest = 0;    ///< the largest term of that
  double irregular = 0;  ///< how many elements are NaN or infinite

  template <class E>
  GRIDGEMM_SHARED void add(const E& element, const Weight& weight) {
    const double re = element.re();
    const double im = element.im();
    if (!(fabs(re) <= DBL_MAX && fabs(im) <= DBL_MAX)) {
      irregular += 1;
      return;
    }
    double term = fabs(re) * weight.size;
    value.re += re * weight.value.re;
    if constexpr (E::is_complex) {
      term += fabs(im) * weight.size;
      value.re -= im * weight.value.im;
      value.im += re * weight.value.im + im * weight.value.re;
    }
    size += term;
    largest = term > largest ? term : largest;
  }

  GRIDGEMM_SHARED void merge(const RowSum& other) {
    value.re += other.value.re;
    value.im += other.value.im;
    size += other.size;
    largest = other.largest > largest ? other.largest : largest;
    irregular += other.irregular;
  }

  /// At least the 2-norm of the row's terms, and unlike a sum of squares it cannot overflow.
  [[nodiscard]] GRIDGEMM_SHARED double norm_bound() const { return sqrt(size) * sqrt(largest); }
};

/// An entry of the check's random vector: a sign and a size, scaled so that a small column of C weighs as
/// much as a large one. `largest` is the largest magnitude in that column of B, or 0 for no scaling.
GRIDGEMM_SHARED Weight probe_weight(Index column, double largest) {
  const u64 bits = scrambled(column + 1);
  double size = 0.5 + double(bits >> 34) * 0x1p-31;
  if (largest > 0) size /= fmin(fmax(largest, 0x1p-1000), 0x1p1000);
  return {{(bits >> 33 & 1) == 0 ? size : -size, 0}, size};
}

}  // namespace gridgemm::detail::kernels

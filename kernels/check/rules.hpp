#pragma once

#include "kernels/check/sums.hpp"

// How the check judges one entry of alpha * A * B + beta * C.

namespace gridgemm::detail::kernels {

struct Assessment {
  Wide is;
  Wide expected;
  double allowed = 0;
  double share = 0;  ///< of what is allowed, that the entry errs by; above 1 it is wrong
  bool is_finite = true;
  bool expected_finite = true;
  bool judged = true;  ///< otherwise an intermediate overflowed, in the product or in the check
  Index row = 0;       ///< set by ScaledEntries
  Index column = 0;
};

/// An entry may err by the sum of these factors times what they name.
struct Rules {
  Wide alpha{1, 0};
  Wide beta;
  double of_size = 0;   ///< |alpha||A||B| + |beta||C|
  double of_value = 0;  ///< the right value
  double of_terms = 0;  ///< |alpha| times the 2-norm of its terms
  double of_norms = 0;  ///< |alpha| times the 2-norms of its row of A and its column of B
  double underflow = 0;
  double overflow = DBL_MAX;   ///< the type's largest number
  bool skips_tainted = false;  ///< otherwise an entry must be NaN or infinite if one of its terms is

  [[nodiscard]] GRIDGEMM_SHARED Wide combined(const Sum& ab, const Sum& old) const {
    const Wide product = alpha.times(ab.value);
    const Wide added = beta.times(old.value);
    return {product.re + added.re, product.im + added.im};
  }

  [[nodiscard]] GRIDGEMM_SHARED Assessment assess(const Sum& c, const Sum& ab, const Sum& old,
                                                  double norms = 0) const {
    const double size = alpha.magnitude() * ab.size + beta.magnitude() * old.size;
    const double more = (of_terms > 0 ? of_terms * ab.norm_bound() : 0) + of_norms * norms;
    return assess(c, combined(ab, old), ab.tainted() || old.tainted(), fmax(size, ab.size),
                  of_size * size + alpha.magnitude() * more);
  }

  /// Of a sum of squares of such entries. The sizes of `ab` and `old` bound the 2-norms of their sizes.
  [[nodiscard]] GRIDGEMM_SHARED Assessment assess_squares(const Sum& c, const Sum& squares, const Sum& ab,
                                                          const Sum& old) const {
    const double error = of_size * (alpha.magnitude() * ab.size + beta.magnitude() * old.norm_bound());
    return assess(c, {squares.value.re, 0}, squares.tainted(), squares.value.re,
                  error * (2 * sqrt(squares.value.re) + error));
  }

 private:
  /// No intermediate of the product is much above `largest`.
  [[nodiscard]] GRIDGEMM_SHARED Assessment assess(const Sum& c, const Wide& expected, bool tainted,
                                                  double largest, double allowed) const {
    Assessment found{c.value, expected,         allowed + of_value * expected.magnitude() + underflow,
                     0,       c.nonfinite == 0, !tainted};
    if (tainted) {
      found.share = found.is_finite && !skips_tainted ? HUGE_VAL : 0;
    } else if (!found.is_finite) {
      found.share = 2 * largest <= overflow ? HUGE_VAL : 0;
      found.judged =
          found.share > 0 || (is_finite(expected) && fmax(fabs(expected.re), fabs(expected.im)) > overflow);
    } else {
      const double error = Wide{c.value.re - expected.re, c.value.im - expected.im}.magnitude();
      found.judged = is_finite(expected) && found.allowed <= DBL_MAX;
      found.share = !found.judged || error == 0 ? 0 : error / found.allowed;
    }
    return found;
  }
};

}  // namespace gridgemm::detail::kernels

#pragma once

#include <cfloat>

#include "kernels/residue/bits.hpp"

namespace gridgemm::detail::kernels {

/// The sum of a row in fixed point, below a power of two that the scan is given. Each term is cut off by
/// itself and the rest is in integers, so the sum does not depend on the order in which they are taken.
struct RowSum {
  using Input = char;  ///< unused
  static constexpr bool has_row_input = true;
  static constexpr int limbs = 3;
  static constexpr int limb_bits = 40;
  static constexpr Index longest_row = Index{1} << 22;  ///< limbs keep their carries, and could overflow

  /// What is added up. The first two have a sum for the real parts and one for the imaginary parts.
  enum class Term : std::int16_t { value, square, modulus };

  struct Reference {
    std::int16_t top;  ///< all finite parts are below 2 to this, and are divided by that first
    Term term;
  };

  /// The infinities that a sum has met. NaN counts as both.
  static constexpr u32 plus_infinity = 1;
  static constexpr u32 minus_infinity = 2;

  /// In two's complement, the most significant first; and then the same for the imaginary parts.
  u64 digits[2 * limbs] = {};  // NOLINT(modernize-avoid-c-arrays): also used on the device
  u32 nonfinite = 0;           ///< two bits for each sum
  Reference reference{};

  GRIDGEMM_SHARED void start(int row_input) { reference = same_bits<Reference>(row_input); }

  template <class E>
  GRIDGEMM_SHARED void add(const E& element, Input /*unused*/) {
    const double re = normalised(element.re());
    const double im = E::is_complex ? normalised(element.im()) : 0;
    if (reference.term == Term::modulus)
      return add_term<0>(E::is_complex ? sqrt(re * re + im * im) : fabs(re));
    add_term<0>(reference.term == Term::square ? re * re : re);
    if (E::is_complex) add_term<1>(reference.term == Term::square ? im * im : im);
  }

  GRIDGEMM_SHARED void merge(const RowSum& other) {
    for (int i = 0; i < 2 * limbs; ++i) digits[i] += other.digits[i];
    nonfinite |= other.nonfinite;
  }

 private:
  /// In two steps, since 2^-top need not be a double.
  [[nodiscard]] GRIDGEMM_SHARED double normalised(double part) const {
    const int half = reference.top / 2;
    return part * power_of_two(-half) * power_of_two(half - reference.top);
  }

  template <int which>
  GRIDGEMM_SHARED void add_term(double term) {
    if (!(fabs(term) <= DBL_MAX)) {
      nonfinite |= ((term < 0 ? 0 : plus_infinity) | (term > 0 ? 0 : minus_infinity)) << 2 * which;
      return;
    }
    for (int i = 0; i < limbs; ++i) {
      term *= double(u64{1} << limb_bits);
      const auto whole = std::int64_t(term);
      digits[which * limbs + i] += u64(whole);
      term -= double(whole);
    }
  }
};

}  // namespace gridgemm::detail::kernels

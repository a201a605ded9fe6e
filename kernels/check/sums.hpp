#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/batch/pages.hpp"
#include "kernels/residue/bits.hpp"

// The numbers of the check. They are in double precision, and share no arithmetic with the product.

namespace gridgemm::detail::kernels {

GRIDGEMM_SHARED bool is_finite(const Wide& z) { return fabs(z.re) <= DBL_MAX && fabs(z.im) <= DBL_MAX; }

/// An entry of a vector that a matrix is multiplied by.
struct Weight {
  Wide value;
  double size = 0;  ///< multiplies the elements' magnitudes; NaN if an input made the entry NaN or infinite

  /// Its elements are left out, even if they are NaN.
  static GRIDGEMM_SHARED Weight dropped() { return {{}, -0.0}; }
  static GRIDGEMM_SHARED Weight one() { return {{1, 0}, 1}; }
  [[nodiscard]] GRIDGEMM_SHARED bool drops() const { return same_bits<u64>(size) == u64{1} << 63; }
};

/// An entry of such a product, over the finite elements. An element's magnitude is |re| + |im|.
struct Sum {
  static constexpr u32 kept_nonfinite = 1;
  static constexpr u32 dropped_finite = 2;

  Wide value;          ///< of element * weight.value
  double size = 0;     ///< of magnitude * weight.size
  double largest = 0;  ///< the largest term of that
  u32 nonfinite = 0;   ///< how many elements are NaN or infinite, kept or not
  u32 met = 0;         ///< the kinds of elements above

  /// `floor` is added to the magnitude.
  template <class E>
  GRIDGEMM_SHARED void add(const E& element, const Weight& weight, double floor = 0) {
    const double re = element.re();
    const double im = element.im();
    if (!is_finite({re, im})) {
      ++nonfinite;
      met |= weight.drops() ? 0 : kept_nonfinite;
      return;
    }
    met |= weight.drops() ? dropped_finite : 0;
    double term = (fabs(re) + floor) * weight.size;
    value.re += re * weight.value.re;
    if constexpr (E::is_complex) {
      term += fabs(im) * weight.size;
      value.re -= im * weight.value.im;
      value.im += re * weight.value.im + im * weight.value.re;
    }
    size += term;
    largest = term > largest ? term : largest;
  }

  /// Adds the square of the element's modulus.
  template <class E>
  GRIDGEMM_SHARED void add_square(const E& element) {
    const Wide conjugate{element.re(), -element.im()};
    add(element, {conjugate, conjugate.magnitude()});
  }

  GRIDGEMM_SHARED void merge(const Sum& other) {
    value.re += other.value.re;
    value.im += other.value.im;
    size += other.size;
    largest = other.largest > largest ? other.largest : largest;
    nonfinite += other.nonfinite;
    met |= other.met;
  }

  /// Whether NaN or infinity in an input reaches the whole sum.
  [[nodiscard]] GRIDGEMM_SHARED bool tainted() const { return (met & kept_nonfinite) != 0 || !(size >= 0); }

  /// Whether one term is nearly all of the size.
  [[nodiscard]] GRIDGEMM_SHARED bool dominated() const { return largest > 0.99 * size; }

  /// At least the 2-norm of the terms, and unlike a sum of squares it cannot overflow.
  [[nodiscard]] GRIDGEMM_SHARED double norm_bound() const {
    return largest > 0x1p-500 && size < 0x1p500 ? sqrt(size * largest) : sqrt(size) * sqrt(largest);
  }
};

/// A vector for each page, in a device's memory. It owns nothing.
template <class T>
struct Vector {
  T* data = nullptr;
  Index step = 0;  ///< from page to page; 0 if one serves all

  GRIDGEMM_SHARED T& operator()(Index page, Index i) const { return data[page * step + i]; }
  [[nodiscard]] GRIDGEMM_SHARED bool exists() const { return data != nullptr; }
  [[nodiscard]] GRIDGEMM_SHARED T or_zero(Index page, Index i) const {
    return exists() ? (*this)(page, i) : T{};
  }
  [[nodiscard]] Vector from(Index i) const { return {exists() ? data + i : data, step}; }
};

GRIDGEMM_SHARED Wide widened(const Pages& pages, Index page, Index i, Index j) {
  const std::byte* at = pages.data + pages.offset(page, i, j) * size_of(pages.type);
  const auto part = [&](int which) {
    return is_double(pages.type) ? reinterpret_cast<const double*>(at)[which]
                                 : double(reinterpret_cast<const float*>(at)[which]);
  };
  const double im = is_complex(pages.type) ? part(1) : 0;
  return {part(0), pages.conjugate ? -im : im};
}

/// The sum that has one entry as its only term; or none, for pages without data.
GRIDGEMM_SHARED Sum single_term(const Pages& pages, Index page, Index i, Index j,
                                const Weight& weight = Weight::one()) {
  Sum sum;
  if (pages.data == nullptr) return sum;
  const Wide entry = widened(pages, page, i, j);
  sum.add(Element<double, true>{{entry.re, entry.im}}, weight);
  return sum;
}

/// An entry of the check's random vector, before it is scaled: of either sign, and from 1/2 to 1 in size.
GRIDGEMM_SHARED double probe_entry(Index column) {
  const u64 bits = scrambled(column + 1);
  const double size = 0.5 + double(bits >> 34) * 0x1p-31;
  return (bits >> 33 & 1) == 0 ? size : -size;
}

}  // namespace gridgemm::detail::kernels

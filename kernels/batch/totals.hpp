#pragma once

#include "kernels/batch/work.hpp"
#include "kernels/check/sums.hpp"

// Sums over rows, in double-double arithmetic, so that cancellation between them loses nothing.

namespace gridgemm::detail::kernels {

/// The unevaluated sum of two doubles. If `high` is not finite, `low` means nothing.
struct DoubleDouble {
  double high = 0;
  double low = 0;

  /// Knuth's two-sum.
  GRIDGEMM_SHARED void add(double x) {
    const double sum = high + x;
    const double from_x = sum - high;
    low += (high - (sum - from_x)) + (x - from_x);
    high = sum;
  }

  GRIDGEMM_SHARED void add(const DoubleDouble& x) {
    add(x.high);
    low += x.low;
  }

  [[nodiscard]] GRIDGEMM_SHARED DoubleDouble times(double x) const {
    const double product = high * x;
    return {product, fma(low, x, fma(high, x, -product))};
  }

  /// With the nearest double as `high`.
  [[nodiscard]] GRIDGEMM_SHARED DoubleDouble normalised() const {
    DoubleDouble result{high};
    if (fabs(high) <= DBL_MAX && fabs(low) <= DBL_MAX) result.add(low);
    return {result.high, fabs(result.low) <= DBL_MAX ? result.low : 0};
  }
};

/// to(page, 0, j) + to(page, 1, j) = the sum over i of from(page, i, j), or of its squared moduli. If `to`
/// has one row, it gets the nearest double.
struct Totalling {
  Pages to;  ///< of total_type()
  Pages from;
  bool squares = false;
  bool adds = false;  ///< to what `to` holds

  /// If `scale` is set, it multiplies each term; and so do these two, if they have data. A weight of 0 drops
  /// its term.
  std::optional<Wide> scale;
  Pages factors;  ///< totals, with a column for each i
  Pages weights;  ///< one row, likewise

  Index* out_of_range = nullptr;  ///< pinned; set to 1 if a term is so large or small that digits may be lost
  std::byte* workspace = nullptr;  ///< the more of it, up to 2 MiB, the better a GPU is filled
  Index workspace_bytes = 0;
};

constexpr Type total_type(Type type, bool squares) { return make_type(is_complex(type) && !squares, true); }

/// A column's running total.
struct Total {
  static constexpr double most = 0x1p960;
  static constexpr double least = 0x1p-900;
  DoubleDouble re;
  DoubleDouble im;

  /// `entry` is work.from(page, i, j).
  template <class E>
  GRIDGEMM_SHARED void add(const E& entry, const Totalling& work, Index page, Index i) {
    const Wide z{entry.re(), entry.im()};
    if (work.scale) return add_product<E::is_complex>(z, work, page, i);
    if (work.squares) return re.add(E::is_complex ? z.re * z.re + z.im * z.im : z.re * z.re);
    re.add(z.re);
    if (E::is_complex) im.add(z.im);
    if (work.out_of_range != nullptr && z.magnitude() > most) *work.out_of_range = 1;
  }

  GRIDGEMM_SHARED void merge(const Total& other) {
    re.add(other.re);
    im.add(other.im);
  }

  /// Of the rows from `row` on.
  static GRIDGEMM_SHARED Total read(const Pages& totals, Index page, Index row, Index j) {
    const Wide high = widened(totals, page, row, j);
    const Wide low = widened(totals, page, row + 1, j);
    return {{high.re, low.re}, {high.im, low.im}};
  }

  GRIDGEMM_SHARED void write(const Pages& to, bool adds, Index page, Index row, Index j) {
    if (adds) merge(read(to, page, row, j));
    const auto put = [&](Index i, double real, double imaginary) {
      auto* parts = reinterpret_cast<double*>(to.data + to.offset(page, i, j) * size_of(to.type));
      parts[0] = real;
      if (is_complex(to.type)) parts[1] = imaginary;
    };
    re = re.normalised();
    im = im.normalised();
    put(row, re.high, im.high);
    if (to.rows > 1) put(row + 1, re.low, im.low);
  }

 private:
  template <bool complex>
  GRIDGEMM_SHARED void add_product(const Wide& z, const Totalling& work, Index page, Index i) {
    const Wide weight = work.weights.data == nullptr ? Wide{1, 0} : widened(work.weights, page, 0, i);
    if (weight.magnitude() == 0) return;
    Total term = work.factors.data == nullptr ? Total{{1}} : read(work.factors, page, 0, i);
    for (const Wide& factor : {z, weight, *work.scale}) {
      const bool has_digits = term.magnitude() > 0 && factor.magnitude() > 0;  // NaN has none
      Total product{term.re.times(factor.re)};
      if (complex) {
        product.im = term.im.times(factor.re);
        product.merge({term.im.times(-factor.im), term.re.times(factor.im)});
      }
      term = product;
      if (has_digits && !(term.magnitude() >= least && term.magnitude() <= most)) *work.out_of_range = 1;
    }
    merge(term);
  }

  [[nodiscard]] GRIDGEMM_SHARED double magnitude() const { return fabs(re.high) + fabs(im.high); }
};

}  // namespace gridgemm::detail::kernels

#pragma once

#include <cmath>

#include "benchmarks/timing.hpp"
#include "core/level3.hpp"
#include "gridgemm/gridgemm.hpp"

// One call of a level 3 routine on square matrices, as each benchmark makes it: from the left, on the lower
// triangle, with no transpose, an alpha of 1 and a beta of 0.

namespace gridgemm::benchmarks {

using detail::Level3;

struct Level3Work {
  Level3 routine;
  Matrix a;
  Matrix b;
  Matrix c;  ///< the result, which TRMM and TRSM also read

  /// With a diagonal that keeps a triangle well conditioned.
  void fill() const {
    const Context context = a.context();
    const double diagonal = detail::is_triangular(routine) ? 2 * std::sqrt(double(a.rows())) : 0;
    add(1, Matrix::random(context, a.rows(), a.cols(), a.type(), 1, a.layout()), diagonal,
        Matrix::eye(context, a.rows(), a.type(), a.layout()), a);
    b.assign(Matrix::random(context, b.rows(), b.cols(), b.type(), 2, b.layout()));
    reset();
  }

  void reset() const { c.assign(b); }

  /// With default settings.
  void run_ours() const {
    constexpr Triangle lower = Triangle::lower;
    if (routine == Level3::syrk) syrk(lower, 1, a, 0, c);
    if (routine == Level3::syr2k) syr2k(lower, 1, a, b, 0, c);
    if (routine == Level3::symm) symm(Side::left, lower, 1, a, b, 0, c);
    if (routine == Level3::trmm) trmm(Side::left, lower, Diagonal::non_unit, 1, a, c);
    if (routine == Level3::trsm) trsm(Side::left, lower, Diagonal::non_unit, 1, a, c);
  }

  /// Whether the baseline's result is ours, which has passed its check.
  [[nodiscard]] bool agrees_with(const std::function<void()>& baseline) const {
    reset();
    baseline();
    const Matrix theirs = c.copy();
    reset();
    run_ours();
    return (theirs - c).norm() <= 1e-12 * c.norm();
  }
};

}  // namespace gridgemm::benchmarks

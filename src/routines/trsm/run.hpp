#pragma once

#include "kernels/triangle/substitution.hpp"
#include "routines/trsm/schedule.hpp"
#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// The square, as the routine reads it.
inline Matrix triangle_of(const Matrix& square, const kernels::Triangular& what) {
  return square.masked(what.triangle, what.diagonal == Diagonal::unit ? OnDiagonal::one : OnDiagonal::stored);
}

/// Runs the plan with native math. X is in memory, and each worker has whole columns of it. The team has
/// staging and the plan's scratch. Returns the most bytes that one of this rank's workers receives.
/// Collective.
Index run_triangular(Team& team, const TriangularPlan& plan, const kernels::Triangular& what, const Matrix& t,
                     const Matrix& x);

}  // namespace gridgemm::detail

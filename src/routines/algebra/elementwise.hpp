#pragma once

#include <span>

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

// Work on each element of a matrix on the devices, in one pass. No element leaves its worker, and `to` is not
// a conjugated view.

namespace gridgemm::detail {

struct ScaledMatrix {
  Scalar factor;
  Matrix matrix;
};

/// to = the sum of one or two terms, in the type of `to`. They are on the devices and placed as `to` is, and
/// have either its very elements or none of them.
void combine_shares(Team& team, std::span<const ScaledMatrix> terms, const Matrix& to);

/// These need staging.
void fill(Team& team, const Matrix& to, Scalar value);
void fill_diagonal(Team& team, const Matrix& to, Scalar value);

}  // namespace gridgemm::detail

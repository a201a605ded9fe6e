#pragma once

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

// Sums and norms that do not depend on the order of their terms. One scan finds the largest exponent, and a
// second adds up in fixed point below it; see kernels::RowSum. So nothing overflows or underflows on the way.
// A matrix may be in any memory, and all ranks get the result. They are collective, and need staging.

namespace gridgemm::detail {

Scalar sum_of(Team& team, const Matrix& matrix);
std::vector<Scalar> row_sums_of(Team& team, const Matrix& matrix);
double frobenius_norm(Team& team, const Matrix& matrix);
double infinity_norm(Team& team, const Matrix& matrix);

/// The same sum, of values on the host. Not collective.
Scalar sum_of(std::span<const Scalar> values);

}  // namespace gridgemm::detail

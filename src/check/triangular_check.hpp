#pragma once

#include "check/product_check.hpp"

// Checks of TRMM and TRSM, with a masked T. They are collective, and need staging.
//
// To Freivalds' test T has zeros, and zero times NaN is NaN. So where the operands account for a NaN or an
// infinity in B or X, the columns that hold one are left out, and all rows count as unchecked.

namespace gridgemm::detail {

/// Whether it holds neither NaN nor infinity.
bool is_finite(Team& team, const Matrix& matrix);

/// That X is alpha T B.
Verdict check_trmm(Team& team, Scalar alpha, const Matrix& t, const Matrix& b, const Matrix& x, Slack slack);

/// That T X is alpha B, within the backward error of substitution.
Verdict check_trsm(Team& team, Scalar alpha, const Matrix& t, const Matrix& b, const Matrix& x, Slack slack);

}  // namespace gridgemm::detail

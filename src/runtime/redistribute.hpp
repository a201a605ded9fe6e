#pragma once

#include "runtime/matrix.hpp"
#include "runtime/team.hpp"

namespace gridgemm::detail {

/// to = from + beta * to, for matrices of one shape and type in memory, in any two layouts. Either may be a
/// transposed or an offset view; they must not overlap. It needs staging and no other memory. Collective.
void redistribute(Team& team, const Matrix& from, const Matrix& to, Scalar beta = 0);

}  // namespace gridgemm::detail

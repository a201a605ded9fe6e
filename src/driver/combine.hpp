#pragma once

#include "driver/context.hpp"
#include "routines/algebra/elementwise.hpp"

// Work on each element of matrices in any layouts and memories. These are collective, and change nothing if
// they run out of memory.

namespace gridgemm::detail {

/// to = the sum of one or two terms of its shape, which may overlap it. They are converted to its type first.
void combine(Context& context, std::vector<ScaledMatrix> terms, const Matrix& to);

void fill_matrix(Context& context, const Matrix& to, Scalar value);

}  // namespace gridgemm::detail

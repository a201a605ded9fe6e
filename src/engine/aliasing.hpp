#pragma once

#include "engine/matrix.hpp"

namespace gridgemm::detail {

/// Whether two plain views share memory. Parts of one array that only interleave do not. Views with different
/// leading dimensions count as sharing when their ranges of addresses meet.
bool overlap(const View& x, const View& y);

/// The same for this rank's shares of two matrices.
bool overlap(const Matrix& x, const Matrix& y);

}  // namespace gridgemm::detail

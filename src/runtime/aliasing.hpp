#pragma once

#include "runtime/matrix.hpp"

namespace gridgemm::detail {

/// Whether two plain views share memory. Parts of one array that only interleave do not. Views with different
/// leading dimensions count as sharing when their ranges of addresses meet.
bool overlap(const View& x, const View& y);

/// Whether two plain views of one shape have each element at the same address.
bool same_elements(const View& x, const View& y);

/// Whether any of this rank's shares of two matrices overlap.
bool overlap(const Matrix& x, const Matrix& y);

}  // namespace gridgemm::detail

#pragma once

#include "kernels/row_sums.hpp"

namespace gridgemm::detail::loops {

/// A piece of a real matrix that real_sums() takes at once has no longer sides.
inline constexpr Index real_sums_side = 1024;

/// Merges the RowSum of each row of a plain, real piece into `sums`, with vector instructions. Those cannot
/// pass over NaN and infinity, so if it meets one it changes nothing and returns false.
bool real_sums(const View& piece, const kernels::Weight* weights, kernels::RowSum* sums);

}  // namespace gridgemm::detail::loops

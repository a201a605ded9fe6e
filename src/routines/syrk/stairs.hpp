#pragma once

#include <vector>

#include "layout/distribution.hpp"

namespace gridgemm::detail {

inline bool starts_with(const Runs& all, const Runs& some) {
  return all.slice(0, some.count) == some.slice(0, some.count);
}

/// The positions of rectangles that cover what these rows and columns of C have on or above its diagonal.
/// Those that cross it have sides of `stair` at most. With `squares`, one whose rows and columns are the same
/// lines of C may be of any size.
std::vector<Share> stairs_over(const Share& of_c, Index stair, bool squares = false);

}  // namespace gridgemm::detail

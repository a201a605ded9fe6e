#pragma once

#include <string>

#include "core/index.hpp"
#include "core/names.hpp"

namespace gridgemm::detail {

/// "PxQ", or "PxQxL" with several layers, as --grid takes it.
std::string to_string(const GridShape& grid);

constexpr bool fits(Algorithm algorithm, const GridShape& grid) {
  if (algorithm == Algorithm::stationary_c) return grid.layers == 1;
  if (algorithm == Algorithm::stationary_a) return grid.cols == 1;
  if (algorithm == Algorithm::stationary_b) return grid.rows == 1;
  return grid.layers > 1 || grid.size() == 1;
}

}  // namespace gridgemm::detail

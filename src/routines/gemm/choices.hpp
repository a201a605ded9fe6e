#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/index.hpp"

namespace gridgemm::detail {

/// "PxQ", or "PxQxL" with several layers, as --grid takes it.
std::string to_string(const GridShape& grid);

constexpr bool fits(Algorithm algorithm, const GridShape& grid) {
  if (algorithm == Algorithm::stationary_c) return grid.layers == 1;
  if (algorithm == Algorithm::stationary_a) return grid.cols == 1;
  if (algorithm == Algorithm::stationary_b) return grid.rows == 1;
  return grid.layers > 1 || grid.size() == 1;
}

/// Such as "stationary-c".
std::string_view name(Algorithm algorithm);

std::string_view name(Math math);

}  // namespace gridgemm::detail

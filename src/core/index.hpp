#pragma once

#include "gridgemm/types.hpp"

namespace gridgemm::detail {

inline constexpr Index KiB = 1024;
inline constexpr Index MiB = 1024 * KiB;
inline constexpr Index GiB = 1024 * MiB;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace gridgemm::detail

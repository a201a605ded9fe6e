#pragma once

#include <array>
#include <string_view>

#include "gridgemm/types.hpp"

// What users call the values of each option, in the enumeration's order. Every front reads and writes these.

namespace gridgemm::detail {

constexpr auto names(Type /*any*/) { return std::array{"f32", "f64", "c64", "c128"}; }
constexpr auto names(Op /*any*/) { return std::array{"n", "t", "c"}; }
constexpr auto names(Order /*any*/) { return std::array{"column-major", "row-major"}; }
constexpr auto names(Triangle /*any*/) { return std::array{"upper", "lower"}; }
constexpr auto names(Side /*any*/) { return std::array{"left", "right"}; }
constexpr auto names(Diagonal /*any*/) { return std::array{"non-unit", "unit"}; }
constexpr auto names(Reduction /*any*/) { return std::array{"none", "sum", "sumsq"}; }
constexpr auto names(Math /*any*/) { return std::array{"native", "fast", "reproducible", "tf32", "bf16"}; }
constexpr auto names(BackendKind /*any*/) { return std::array{"auto", "cuda", "cpu"}; }
constexpr auto names(TransportKind /*any*/) { return std::array{"auto", "nccl", "mpi"}; }
constexpr auto names(Algorithm /*any*/) {
  return std::array{"stationary-c", "stationary-a", "stationary-b", "split-k"};
}

template <class Enum>
requires requires(Enum value) { names(value); }
constexpr std::string_view name(Enum value) { return names(value).at(std::size_t(value)); }

}  // namespace gridgemm::detail

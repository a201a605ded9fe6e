#include "routines/gemm/choices.hpp"

#include <fmt/core.h>

namespace gridgemm::detail {

std::string to_string(const GridShape& grid) {
  if (grid.layers == 1) return fmt::format("{}x{}", grid.rows, grid.cols);
  return fmt::format("{}x{}x{}", grid.rows, grid.cols, grid.layers);
}

}  // namespace gridgemm::detail

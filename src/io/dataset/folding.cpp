#include "io/dataset/folding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <numeric>

namespace gridgemm::detail {

std::string format_extents(const Extents& extents) {
  if (extents.empty()) return "a scalar";
  return fmt::format("{}{}", extents.size() == 1 ? "a vector of " : "", fmt::join(extents, "x"));
}

Folding Folding::of(const Extents& extents) {
  if (extents.empty()) return {extents, 1, 1};
  return {extents, std::accumulate(extents.begin(), extents.end() - 1, Index{1}, std::multiplies()),
          extents.back()};
}

}  // namespace gridgemm::detail

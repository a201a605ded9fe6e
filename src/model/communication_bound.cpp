#include "model/communication_bound.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace gridgemm::detail {

// A worker touches the least when its part of the product is as close to a cube as the extents allow.
double least_words(const Shape& shape, int workers) {
  std::array extents{double(shape.m), double(shape.n), double(shape.k)};
  std::ranges::sort(extents);
  const auto [small, middle, large] = extents;
  const double p = workers;
  if (small == 0) return 0;
  if (p * middle <= large) return small * middle * (1 - 1 / p);
  const double touched = p * small * small <= large * middle
                             ? 2 * small * std::sqrt(large * middle / p) + large * middle / p
                             : 3 * std::pow(large * middle * small / p, 2.0 / 3);
  return workers == 1 ? 0 : touched - (large * middle + large * small + middle * small) / p;
}

}  // namespace gridgemm::detail

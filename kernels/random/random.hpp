#pragma once

#include <cmath>

#include "kernels/element.hpp"
#include "kernels/random/draw.hpp"
#include "kernels/random/philox.hpp"

namespace gridgemm::detail::kernels {

/// Uniform in [-1, 1), from as many of the leading bits as the type holds exactly.
template <class Real>
GRIDGEMM_SHARED Real uniform(std::uint32_t high, std::uint32_t low) {
  if constexpr (sizeof(Real) == 4) {
    return Real(std::int32_t(high) >> 7) * 0x1p-24F;
  } else {
    return Real(std::int64_t(std::uint64_t(high) << 32 | low) >> 10) * 0x1p-53;
  }
}

/// Element (row, col) of the random matrix that a seed names. Users keep such matrices: never change this.
template <class E>
GRIDGEMM_SHARED E random_element(const Draw& draw, Index row, Index col) {
  const PhiloxWords bits =
      philox({std::uint32_t(row), std::uint32_t(row >> 32), std::uint32_t(col), std::uint32_t(col >> 32)},
             draw.seed);
  if (draw.normal) {  // Box and Muller's transform
    const double radius = sqrt(-2 * log(0.5 - uniform<double>(bits[0], bits[1]) / 2));
    const double angle = 3.141592653589793 * uniform<double>(bits[2], bits[3]);
    return E::of(typename E::Real(radius * cos(angle)), typename E::Real(radius * sin(angle)));
  }
  return E::of(uniform<typename E::Real>(bits[0], bits[1]), uniform<typename E::Real>(bits[2], bits[3]));
}

}  // namespace gridgemm::detail::kernels

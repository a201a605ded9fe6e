#pragma once

#include <Random123/philox.h>

#include <cmath>

#include "kernels/element.hpp"
#include "kernels/random/draw.hpp"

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
  const philox4x32_ctr_t counter{
      {std::uint32_t(row), std::uint32_t(row >> 32), std::uint32_t(col), std::uint32_t(col >> 32)}};
  const philox4x32_key_t key{{std::uint32_t(draw.seed), std::uint32_t(draw.seed >> 32)}};
  const philox4x32_ctr_t bits = philox4x32(counter, key);
  if (draw.normal) {  // Box and Muller's transform
    const double radius = sqrt(-2 * log(0.5 - uniform<double>(bits.v[0], bits.v[1]) / 2));
    const double angle = 3.141592653589793 * uniform<double>(bits.v[2], bits.v[3]);
    return E::of(typename E::Real(radius * cos(angle)), typename E::Real(radius * sin(angle)));
  }
  return E::of(uniform<typename E::Real>(bits.v[0], bits.v[1]),
               uniform<typename E::Real>(bits.v[2], bits.v[3]));
}

}  // namespace gridgemm::detail::kernels

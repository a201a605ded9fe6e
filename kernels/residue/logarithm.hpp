#pragma once

#include "kernels/residue/bits.hpp"

// The moduli selector compares sizes by their logarithms to base 2, which are integers and cannot overflow.

namespace gridgemm::detail::kernels {

/// A logarithm has this many steps per bit.
inline constexpr int log_shift = 8;
inline constexpr int log_steps = 1 << log_shift;

/// Beyond the logarithm of any size.
inline constexpr int unbounded = 1 << 24;

/// Of a positive normal number, and less than two steps too small. All processors round it alike.
GRIDGEMM_SHARED int log_below(double x) {
  const auto high = u32(same_bits<u64>(x) >> 32);
  const float fraction = same_bits<float>((high & 0xFFFFF) << 3 | 0x3F800000) - 1;
  const float nearly = fraction + fraction * (1 - fraction) * (0.4228F - 0.1563F * fraction);
  return (int(high >> 20) - 1023) * log_steps + int(std::max(nearly - 0.00125F, 0.0F) * log_steps);
}

/// The same for a number that was rounded to a float: more quickly, and up to 0.09 bits too small.
GRIDGEMM_SHARED int rough_log_below(float x) {
  // The exponent and the fraction of a float make a chord under the logarithm. One step covers its rounding.
  return int(same_bits<u32>(x) >> (23 - log_shift)) - 127 * log_steps - 1;
}

GRIDGEMM_SHARED int rough_log_above(float x) { return rough_log_below(x) + 25; }

GRIDGEMM_SHARED int log_above(double x) { return log_below(x) + 2; }

/// The number of that logarithm, to within a thousandth.
GRIDGEMM_SHARED double power_of(int logarithm) {
  const double fraction = double(logarithm & (log_steps - 1)) / log_steps;
  const double nearly = 1 + fraction - fraction * (1 - fraction) * (0.3046 + 0.0783 * fraction);
  return nearly * power_of_two(std::min(std::max(logarithm >> log_shift, -1000), 1000));
}

/// sign * x * 2^exponent, for any exponent. It is exact unless the result overflows or is subnormal.
GRIDGEMM_SHARED double times_power_of_two(double x, int exponent, int sign = 1) {
  exponent = std::min(std::max(exponent, -2044), 2044);
  return x * (sign * power_of_two(exponent >> 1)) * power_of_two(exponent - (exponent >> 1));
}

}  // namespace gridgemm::detail::kernels

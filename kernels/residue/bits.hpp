#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/element.hpp"

// Exact operations on bits, which a GPU has instructions for.

namespace gridgemm::detail::kernels {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

/// Spreads each bit over all the others, and loses none. Stored fingerprints depend on it.
GRIDGEMM_SHARED u64 scrambled(u64 bits) {
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15;
  return bits;
}

/// These take a value that is not zero.
GRIDGEMM_SHARED int leading_zeros(u64 value) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(value));
#else
  return __builtin_clzll(value);
#endif
}

GRIDGEMM_SHARED int leading_zeros(u32 value) {
#ifdef __CUDA_ARCH__
  return __clz(int(value));
#else
  return __builtin_clz(value);
#endif
}

GRIDGEMM_SHARED int trailing_zeros(u64 value) {
#ifdef __CUDA_ARCH__
  return u32(value) != 0 ? __clz(int(__brev(u32(value)))) : 32 + __clz(int(__brev(u32(value >> 32))));
#else
  return __builtin_ctzll(value);
#endif
}

GRIDGEMM_SHARED u32 high_product(u32 a, u32 b) {
#ifdef __CUDA_ARCH__
  return __umulhi(a, b);
#else
  return u32(u64{a} * b >> 32);
#endif
}

/// `sum` plus the dot product of two words' bytes.
GRIDGEMM_SHARED u32 dot_bytes(u32 a, u32 b, u32 sum) {
#ifdef __CUDA_ARCH__
  return __dp4a(a, b, sum);
#else
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
  return sum;
#endif
}

/// `sum` plus the dot product of a word's halves with byte `which` of `low` and of `high`.
GRIDGEMM_SHARED u32 dot_halves(u32 halves, u32 low, u32 high, int which, u32 sum) {
#ifdef __CUDA_ARCH__
  const u32 bytes = __byte_perm(low, high, which < 2 ? 0x5140 : 0x7362);
  return which % 2 == 0 ? __dp2a_lo(halves, bytes, sum) : __dp2a_hi(halves, bytes, sum);
#else
  return sum + (halves & 65535) * (low >> 8 * which & 255) + (halves >> 16) * (high >> 8 * which & 255);
#endif
}

/// For exponents of normal doubles.
GRIDGEMM_SHARED double power_of_two(int exponent) { return same_bits<double>(u64(exponent + 1023) << 52); }

/// A number as mantissa * 2^(top - 53), so that 2^(top - 1) <= |number| < 2^top. The mantissa is 0 for zero,
/// NaN and infinity.
struct Parts {
  u64 mantissa = 0;
  int top = 0;
  bool nan = false;
  bool infinite = false;

  GRIDGEMM_SHARED explicit Parts(double number) {
    const auto bits = same_bits<u64>(number);
    const auto biased = int(bits >> 52 & 2047);
    const u64 fraction = bits & ((u64{1} << 52) - 1);
    mantissa = fraction | u64{1} << 52;
    top = biased - 1022;
    if (unsigned(biased - 1) < 2046) return;

    nan = biased != 0 && fraction != 0;
    infinite = biased != 0 && fraction == 0;
    mantissa = 0;
    if (biased != 0 || fraction == 0) return;
    const int shift = leading_zeros(fraction) - 11;
    mantissa = fraction << shift;
    top = -1021 - shift;
  }
};

}  // namespace gridgemm::detail::kernels

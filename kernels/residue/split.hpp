#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/residue/operands.hpp"

// From floating point to residues.

namespace gridgemm::detail::kernels {

/// A sum of elements, each scaled and rounded to integers of that many words.
template <class E, int Words>
struct Integers {
  using Unsigned = std::conditional_t<Words == 3, __uint128_t, std::conditional_t<Words == 2, u64, u32>>;
  static constexpr int count = E::is_complex ? 2 : 1;
  std::array<Unsigned, count> parts{};  ///< in two's complement

  /// Adds the element times sign * 2^scale, rounded to even.
  GRIDGEMM_SHARED void add(const E& element, int sign, int scale, const Lines& lines) {
    for (int part = 0; part < count; ++part) {
      double x = times_power_of_two(element.parts[part], scale, sign);
      x = fabs(x) >= power_of_two(lines.lowest) && fabs(x) < power_of_two(lines.highest) ? x : 0;
      if constexpr (Words == 3) {
        const double high = rint(x * 0x1p-32);
        parts[part] += (Unsigned(llrint(high)) << 32) + Unsigned(llrint(x - high * 0x1p32));
      } else if constexpr (Words == 2) {
        parts[part] += Unsigned(llrint(x));
      } else {
        parts[part] += Unsigned(same_bits<u64>(x + 0x1.8p52));  // whose low bits are the integer's
      }
    }
  }

  /// Its low byte is the residue, as a signed byte.
  [[nodiscard]] GRIDGEMM_SHARED u32 residue(const SplitTable::Plane& plane) const {
    u32 sum = plane.start;
    for (int part = 0; part < count; ++part) {
      for (int word = 0; word < Words; ++word) {
        const u32 half_range = word + 1 == Words ? 1U << 31 : 0;  // makes the bytes unsigned
        sum = dot_bytes(u32(parts[part] >> 32 * word) ^ half_range, plane.places[part][word], sum);
      }
    }
    // Floats divide at twice the rate of integers, and every step is exact but the quotient's rounding. That
    // can be one too high next to a half, which for these moduli still leaves a residue of -128 or more.
    const auto whole = same_bits<float>(sum);
    const float quotient = fmaf(whole, plane.inverse, SplitTable::magic) - plane.rounder;
    return same_bits<u32>(fmaf(quotient, -plane.modulus, whole));
  }
};

/// Calls work(E, words) with constants for a call's type and a table's words.
template <class Work>
void with_integers(Type type, int words, Work&& work) {
  with_element(type, [&](auto element) {
    if (words == 1) return work(element, Constant<1>{});
    if (words == 2) return work(element, Constant<2>{});
    work(element, Constant<3>{});
  });
}

/// A real element's Kind: 0 for zero and NaN, 1 if it is finite, 2 if it is infinite, times its sign.
GRIDGEMM_SHARED int kind_of(double element) {
  const Parts x(element);
  return (x.infinite ? 2 : x.mantissa != 0 ? 1 : 0) * (element < 0 ? -1 : 1);
}

/// Does what PlaneProduct::infinities says, for one entry. Infinity times zero counts as both signs.
GRIDGEMM_SHARED void mark_infinities(const PlaneProduct& call, int planes, Index i, Index j) {
  const Target& target = call.targets[0];
  std::byte& plus = target.sums.line(planes, i)[j];
  std::byte& minus = target.sums.line(planes + 1, i)[j];
  if (target.first) plus = minus = std::byte{0};
  if ((call.x_lines[i].nonfinite | call.y_lines[j].nonfinite) != holds_infinity) return;
  const auto* x = reinterpret_cast<const std::int8_t*>(call.x.line(planes, i));
  const auto* y = reinterpret_cast<const std::int8_t*>(call.y.line(planes, j));
  for (Index l = 0; l < call.x.length; ++l) {
    if (x[l] * x[l] != 4 && y[l] * y[l] != 4) continue;
    if (x[l] * y[l] >= 0) plus = std::byte{1};
    if (x[l] * y[l] <= 0) minus = std::byte{1};
  }
}

}  // namespace gridgemm::detail::kernels

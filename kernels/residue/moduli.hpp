#pragma once

#include <array>

#include "kernels/residue/bits.hpp"

namespace gridgemm::detail::kernels {

/// Real data has a plane of residues for each modulus. Complex data uses moduli in which -1 has a square root
/// s, and has two planes for each, re + s im and re - s im. Those multiply independently, so a complex
/// product takes two integer GEMMs per modulus.
inline constexpr int most_planes = 42;
constexpr int most_moduli(bool complex) { return complex ? 21 : 20; }

/// Sums of this many products of residues stay within 2^30.
inline constexpr Index deepest_product = 65536;

struct Modulus {
  u32 value = 0;    ///< 0 for none: the plane holds magnitudes
  u32 inverse = 0;  ///< 2^32 / value, rounded down
  u32 bias = 0;     ///< a multiple of it above 2^30

  /// In [0, value), for |sum| <= 2^30 + 255.
  [[nodiscard]] GRIDGEMM_SHARED u32 reduce(std::int32_t sum) const {
    const u32 positive = u32(sum) + bias;
    const u32 nearly = positive - high_product(positive, inverse) * value;
    return std::min(nearly, nearly - value);
  }
};

struct ModulusTable {
  int planes = 0;
  std::array<Modulus, most_planes> of;
};

/// Turns an integer of up to three words, plus half its range, into residues.
struct SplitTable {
  static constexpr float magic =
      0x1.8p23F;  ///< floats near this are whole numbers, with their low bits in place
  struct Plane {
    std::array<std::array<u32, 3>, 2> places;  ///< for re and im: each byte's place value, as a residue
    u32 start;  ///< the bits of the float 2^23, plus what cancels that and the half range
    float modulus;
    float inverse;  ///< 1 / modulus, rounded up
    float rounder;  ///< `magic`, plus a multiple of 256 that is about magic / modulus
  };
  int planes = 0;
  int words = 0;
  std::array<Plane, most_planes> of;
};

/// The Chinese remainder theorem, in limbs of 32 bits. Planes are taken in pairs, whose residues make one
/// digit.
struct RebuildTable {
  using Limbs = std::array<u32, 5>;
  static constexpr int fraction_bits = 16;
  struct Pair {
    std::array<u32, 2> factors;  ///< for re and im: 16 bits for each of the two residues
    Limbs weight;                ///< of the digit: the product of all other moduli
    u32 inverse;                 ///< weight / product, in units of 2^(shift - 32 - fraction_bits)
    int shift;
  };
  int planes = 0;
  int limbs = 0;
  Limbs product;
  std::array<Pair, most_planes / 2> of;
};

/// Everything about the first few moduli.
struct Moduli {
  ModulusTable moduli;
  SplitTable split;
  RebuildTable rebuild;
  double largest_norm = 0;  ///< integer rows and columns within this have products that can be rebuilt
};

/// `count` is from 1 to most_moduli(complex).
const Moduli& first_moduli(bool complex, int count);

}  // namespace gridgemm::detail::kernels

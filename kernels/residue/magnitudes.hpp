#pragma once

#include "kernels/residue/operands.hpp"

// The moduli selector's test of one entry of C. It rests on a lower bound on the entry's size in |A||B|,
// which an 8-bit GEMM of the operands' magnitudes gives.

namespace gridgemm::detail::kernels {

inline constexpr int largest_magnitude = 127;

/// For a line that is below 2^top, and whose parts but the largest add up to `rest`. Magnitudes saturate at
/// about 64 times the mean of its nonzero elements. The largest is left out of that mean, since a dominant
/// diagonal would decide it alone.
inline int magnitude_scale(int top, float rest, float nonzeros) {
  if (nonzeros < 2 || rest <= 0) return 7 - top;
  return 7 -
         std::min(top,
                  ((rough_log_below(rest) - rough_log_below(nonzeros - 1) + log_steps / 2) >> log_shift) + 6);
}

/// An element's magnitude times 2^scale, rounded down. It saturates, so that a line's few huge elements need
/// not make all the others zero.
template <class E>
GRIDGEMM_SHARED u32 magnitude_of(const E& element, int scale) {
  const double re = fabs(double(element.re()));
  const double im = fabs(double(element.im()));
  const double scaled = times_power_of_two(E::is_complex && im > re ? im : re, scale);
  return u32(scaled < largest_magnitude ? scaled : largest_magnitude);
}

/// The element's byte in a plane of magnitudes: the first has those, and the second a 1 where it is not zero.
template <class E>
GRIDGEMM_SHARED u32 magnitude_byte(const E& element, int scale, int plane) {
  return plane == 0 ? magnitude_of(element, scale) : element.re() != 0 || element.im() != 0 ? 1 : 0;
}

/// A count of nonzero terms that the product of two lines has at least.
GRIDGEMM_SHARED u32 fewest_terms(const Line& a, const Line& b, u32 k) {
  return a.nonzeros - std::min(a.nonzeros, k - b.nonzeros);
}

/// The least Lines::limit at which the entry of these lines is exact or keeps the classical bound. `terms` is
/// at most its number of nonzero terms, and `size` at most the logarithm of its size over the lines' norms.
///
/// At a limit R, a line's step is at most 2 / R of its norm. So rounding a costs the entry at most 1 / R of
/// a's norm times the sum of those elements of b that a meets. Each line may take half of the bound, less the
/// one rounding of the result.
GRIDGEMM_SHARED int limit_needed(const Line& a, const Line& b, const EntryRules& rules, u32 terms, int size) {
  const int exact = std::max(a.exact, b.exact);
  if (terms < 2) return exact;
  const int roundings = rough_log_below(float(std::min(terms, rules.depth) - 1));
  const int most_terms = rough_log_above(float(std::min(a.nonzeros, b.nonzeros)));
  // Sums of integers, or of other multiples of one unit, that stay this small are exact in floating point.
  if (size <= rules.precision + a.last_bit + b.last_bit + most_terms / 2) return exact;

  // The margin covers the product of two rounding errors, given the second limit, and the result's own error.
  constexpr int margin = log_steps / 8;
  const int allowed = std::min(roundings - rules.precision, -7 * log_steps) + size - log_steps - margin -
                      (rules.complex ? log_steps / 2 : 0);
  const auto for_rounding = [&](const Line& rounded, const Line& other) {
    const int met = std::min<int>(other.sum, most_terms + other.largest);
    return std::min<int>(rounded.exact, std::max(met - allowed, most_terms + 6 * log_steps));
  };
  return std::max(for_rounding(a, b), for_rounding(b, a));
}

/// What the entries of one block of C need. It starts as zero bytes, and is in integers, so that it does not
/// depend on the order of the entries.
struct BlockNeeds {
  static constexpr int fraction_bits = 4;
  static constexpr int large_from = 28;  ///< bits
  static constexpr int largest_spread = 2 * large_from * log_steps;

  /// An entry's spread is the square of its lines' norms over its size. These are sums of it, over the
  /// entries that may be inexact: in units of 2^-fraction_bits, and for large ones in units 2^large_from
  /// times those.
  u64 small_spreads = 0;
  u64 large_spreads = 0;
  int limit = 0;  ///< the largest that an entry needs

  [[nodiscard]] double spreads() const {
    return (double(small_spreads) + double(large_spreads) * (1 << large_from)) / (1 << fraction_bits);
  }

  /// `magnitudes` is the entry of the magnitudes' product. `terms` is the exact count of its nonzero terms,
  /// or negative if they were not counted.
  GRIDGEMM_SHARED void add(const Line& a, const Line& b, const EntryRules& rules, u32 magnitudes, int terms) {
    const bool finite = (a.nonfinite | b.nonfinite) == 0;
    if (rules.ceiling != unbounded && (!finite || a.size + b.size > rules.ceiling)) limit = unbounded;
    if (!finite || terms == 0 || a.nonzeros == 0 || b.nonzeros == 0) return;

    const int size =
        magnitudes == 0
            ? -unbounded
            : log_below(magnitudes) - (a.magnitude_scale + b.magnitude_scale) * log_steps - a.size - b.size;
    const int spread = std::max(-2 * size, 0);
    const int exact = std::max(a.exact, b.exact);
    const int needed =
        spread >= largest_spread
            ? exact
            : limit_needed(a, b, rules, terms > 0 ? u32(terms) : fewest_terms(a, b, rules.k), size);
    limit = std::max(limit, needed);
    if (needed == exact) return;
    const bool large = spread >= large_from * log_steps;
    const u64 power = u64(log_steps + spread % log_steps)
                          << (spread / log_steps - (large ? large_from : 0)) >>
                      (log_shift - fraction_bits);
    small_spreads += large ? 0 : power;
    large_spreads += large ? power : 0;
  }

  GRIDGEMM_SHARED void merge(const BlockNeeds& other) {
    small_spreads += other.small_spreads;
    large_spreads += other.large_spreads;
    limit = std::max(limit, other.limit);
  }
};

/// Adds some entries of the magnitudes' product, which are plain, to the needs of their blocks.
struct AssessCall {
  Residues from;
  int planes = 1;
  Lines rows;
  Lines cols;
  EntryRules rules;
  BlockMap<BlockNeeds> blocks;

  /// What BlockNeeds::add takes, of the entry at that address.
  [[nodiscard]] GRIDGEMM_SHARED u32 magnitudes(const std::byte* entry) const {
    return load_word(entry, from.word);
  }
  [[nodiscard]] GRIDGEMM_SHARED int terms(const std::byte* entry) const {
    return planes == 2 ? int(load_word(entry + from.plane, from.word)) : -1;
  }
};

}  // namespace gridgemm::detail::kernels

#pragma once

#include <optional>

#include "routines/ozaki/sample.hpp"

namespace gridgemm::detail {

/// What summing a sample's entries shows. Sizes are in |A||B|, and a spread is the square of an entry's norms
/// over its size.
struct NativeError {
  /// The mean square of an entry's error over its size that residues may add, and still err at most twice as
  /// much as the native product does.
  double allowed = 0;
  double spread = 0;  ///< the mean; 0 if no sampled entry has a term

  /// How many times the product of magnitudes overstates a typical spread. The second is for the product over
  /// the first quarter of k, if that has a fair part of every entry's size.
  double looseness = 1;
  std::optional<double> looseness_of_quarter;

  double coherence_of_a = 1;  ///< see coherence.hpp
  double coherence_of_b = 1;
};

/// Whether the native product may add its partial sums with next to no error: few, or in a wider precision.
constexpr bool adds_partial_sums_exactly(Type type, Index k) { return !is_double(type) && k > 2048; }

/// Follows the running sums of a native product whose partial sums each take `partial_sum` of k.
/// `shifts` are from Sample::by_word. All processors give the same result.
NativeError native_error(const Sample& sample, const std::vector<std::int16_t>& shifts, Index partial_sum);

}  // namespace gridgemm::detail

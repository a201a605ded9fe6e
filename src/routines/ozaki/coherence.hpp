#pragma once

#include "routines/ozaki/sample.hpp"

namespace gridgemm::detail {

/// For each word of a sample, its values in one operand's lines. Each line's largest is between 1 and 2.
using ScaledWords = std::span<const Sample::PerLine<float>>;

/// Equal elements of a line are rounded alike, so their errors add up in full where the other operand has a
/// mean: standardised counts times positive weights, for instance. This is how many times the mean square
/// error from rounding `rounded` exceeds that of independent errors, and it is at least 1. `sampled` is the
/// share of k that the words cover. All processors give the same result.
double coherence(ScaledWords rounded, ScaledWords other, Type type, double sampled);

}  // namespace gridgemm::detail

#include "routines/ozaki/coherence.hpp"

#include <bit>
#include <cstring>
#include <memory>

#include "core/vectorised.hpp"

namespace gridgemm::detail {
namespace {

using Floats = float __attribute__((vector_size(Sample::lines * sizeof(float))));

/// What the elements of one line meet in each of the other operand's lines.
struct Met {
  Sample::PerLine<float> squares;  ///< the sum of squares
  Sample::PerLine<float> grouped;  ///< the same, after adding up those that meet equal elements
};

constexpr int bucket_bits = 9;

/// A word's group of equal elements, as a bucket and a sign. The sign is 0 for a zero, which is not rounded.
struct Groups {
  Sample::PerLine<std::uint32_t> bucket;
  Sample::PerLine<float> sign;
};

GRIDGEMM_VECTORISED void find_groups(ScaledWords rounded, std::size_t parts, float tiny,
                                     Groups* __restrict groups) {
  for (std::size_t at = 0; at < rounded.size(); ++at) {
#pragma GCC unroll 1  // so that it is vectorised
    for (int i = 0; i < Sample::lines; ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(rounded[at][i]);
      // Elements that may be rounded to zero all err in one direction, so there the exponent makes a group.
      const std::uint32_t value = bits & (std::abs(rounded[at][i]) < tiny ? 0x7F800000 : 0x7FFFFFFF);
      std::uint32_t hash = value + std::uint32_t(at & (parts - 1));
      hash = (hash ^ hash >> 15) * 0x9E3779B1;
      hash = (hash ^ hash >> 15) * 0x9E3779B1;
      groups[at].bucket[i] = hash << 1 >> (32 - bucket_bits);
      groups[at].sign[i] = std::bit_cast<float>(value == 0 ? 0 : ((hash ^ bits) & 1U << 31) | 0x3F800000);
    }
  }
}

// It is a count sketch: groups that share a bucket have random signs, so on average they add up as squares.
GRIDGEMM_VECTORISED Met sketch(const Groups* groups, int line, ScaledWords other, std::size_t partner) {
  std::array<Sample::PerLine<float>, 1 << bucket_bits> buckets{};
  Floats squares{};
  for (std::size_t at = 0; at < other.size(); ++at) {
    auto* const bucket = &buckets[groups[at].bucket[line]];
    Floats y;
    Floats sum;
    std::memcpy(&y, &other[at ^ partner], sizeof y);
    std::memcpy(&sum, bucket, sizeof sum);
    y *= groups[at].sign[line];
    sum += y;
    squares += y * y;
    std::memcpy(bucket, &sum, sizeof sum);
  }
  Met met{};
  std::memcpy(&met.squares, &squares, sizeof squares);
  for (const auto& bucket : buckets) {
    for (int j = 0; j < Sample::lines; ++j) met.grouped[j] += bucket[j] * bucket[j];
  }
  return met;
}

}  // namespace

double coherence(ScaledWords rounded, ScaledWords other, Type type, double sampled) {
  constexpr double noise = 0.2;  // of the sketch, relative to the sum of squares
  // One group errs once, by up to half a step, whose square is this many times the mean.
  constexpr double unlucky = 3;
  const std::size_t parts = is_complex(type) ? 2 : 1;
  const auto groups = std::make_unique_for_overwrite<Groups[]>(rounded.size());  // NOLINT(*-avoid-c-arrays)
  find_groups(rounded, parts, std::ldexp(1.0F, 4 - precision(type)), groups.get());
  Sample::PerLine<float> norms{};
  for (const auto& y : other) {
    for (int j = 0; j < Sample::lines; ++j) norms[j] += y[j] * y[j];
  }

  // These are sums over the entries, and over both parts of complex ones.
  double independent = 0;
  double grouped = 0;
  double entries = 0;
  for (std::size_t partner = 0; partner < parts; ++partner) {
    for (int i = 0; i < Sample::lines; ++i) {
      const Met met = sketch(groups.get(), i, other, partner);
      for (int j = 0; j < Sample::lines; ++j) {
        if (met.squares[j] == 0) continue;
        independent += met.squares[j] / norms[j];
        grouped += met.grouped[j] / norms[j];
        ++entries;
      }
    }
  }
  // Pairs of equal elements grow with the square of k.
  const double pairs = std::max(grouped - (1 + noise) * independent, 0.0) / sampled;
  return std::max((independent + unlucky * pairs) / std::max(entries, 1.0), 1.0);
}

}  // namespace gridgemm::detail

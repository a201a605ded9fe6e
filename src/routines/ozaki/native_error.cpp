#include "routines/ozaki/native_error.hpp"

#include <bit>
#include <cstring>
#include <future>

#include "core/vectorised.hpp"
#include "kernels/residue/magnitudes.hpp"
#include "routines/ozaki/coherence.hpp"

namespace gridgemm::detail {
namespace {

using Values = Sample::PerLine<float>;
using Entries = Sample::PerEntry<float>;

/// The root mean square of a rounding error over its result, in units of u, when mantissas are spread evenly
/// on a logarithmic scale.
constexpr double typical_rounding = 0.425;

/// The square of the ratio to native's error that we allow: 4, less a margin for the sample's noise.
constexpr double allowed_ratio = 3.7;

/// Smaller parts count as zero, and smaller errors as this. Their products are then never subnormal and slow.
constexpr int least_exponent = -60;
constexpr float least = 0x1p-60F;

/// Writes a line, balanced, and scaled so that its largest part is between 1 and 2. False if it is not
/// finite.
GRIDGEMM_VECTORISED bool scale_line(std::span<const Sample::Word> words, const std::int16_t* shifts,
                                    int direction, int line, Values* __restrict values) {
  const auto exponent = [&](std::size_t at) {
    const int balanced = int(words[at] >> 20 & 2047) + direction * shifts[at];
    return words[at] << 1 == 0 ? -kernels::unbounded : balanced;
  };
  int top = -kernels::unbounded / 2;
  Sample::Word largest = 0;
  for (std::size_t at = 0; at < words.size(); ++at) {
    top = std::max(top, exponent(at));
    largest = std::max(largest, words[at] << 1);
  }
  for (std::size_t at = 0; at < words.size(); ++at) {
    const int scaled = exponent(at) - top;
    const Sample::Word bits =
        (words[at] & 1U << 31) | Sample::Word(scaled + 127) << 23 | (words[at] & 0xFFFFF) << 3;
    values[at][line] = std::bit_cast<float>(scaled < least_exponent ? 0 : bits);
  }
  return largest >> 21 != 2047;
}

/// One operand's sampled lines.
struct Scaled {
  std::vector<Values> words;
  Sample::PerLine<bool> finite{};
  Values squares{};
  Values to_magnitude{};

  Scaled(const Sample::Side& side, const std::vector<std::int16_t>& shifts, int direction, Index parts)
      : words(shifts.size()) {
    for (int i = 0; i < Sample::lines; ++i)
      finite[i] = scale_line(side[i], shifts.data(), direction, i, words.data());
    // With B's imaginary parts negated, the products of the words add up to the real parts of C.
    for (std::size_t at = 1; parts == 2 && direction < 0 && at < words.size(); at += 2) {
      for (float& part : words[at]) part = -part;
    }
    Values sums{};
    Values of_squares{};
    Values largest{};
    Values nonzeros{};
    for (const Values& x : words) {
#pragma GCC unroll 1  // so that it is vectorised
      for (int i = 0; i < Sample::lines; ++i) {
        sums[i] += std::abs(x[i]);
        of_squares[i] += x[i] * x[i];
        largest[i] = std::max(largest[i], std::abs(x[i]));
        nonzeros[i] += float(x[i] != 0);
      }
    }
    squares = of_squares;
    for (int i = 0; i < Sample::lines; ++i)
      to_magnitude[i] =
          std::ldexp(1.0F, kernels::magnitude_scale(1, sums[i] - largest[i], nonzeros[i] / float(parts)));
  }
};

struct SampleSums {
  Entries partial{};  ///< of this partial sum
  Entries total{};    ///< of the partial sums before
  Entries inner{};    ///< the squared errors within partial sums, in units of one typical rounding of 1
  Entries outer{};    ///< and of adding the partial sums
  Entries size{};
  Entries magnitudes{};
};

/// Adds the terms of some words to the real parts of one row's entries. A term that is too small to change a
/// sum is its error.
GRIDGEMM_VECTORISED void add_terms(const Scaled& a, int row, const Scaled& b, const Runs& words, Index parts,
                                   float per_rounding, SampleSums& sums) {
  using LineSums = float __attribute__((vector_size(sizeof(Values))));
  using Ints = int __attribute__((vector_size(sizeof(Values))));
  const std::array results{&sums.partial[row], &sums.inner[row], &sums.size[row], &sums.magnitudes[row]};
  LineSums partial;
  LineSums inner;
  LineSums size;
  LineSums magnitudes;
  LineSums to_magnitude;
  const std::array running{&partial, &inner, &size, &magnitudes};
  for (std::size_t i = 0; i < running.size(); ++i) std::memcpy(running[i], results[i], sizeof(Values));
  std::memcpy(&to_magnitude, &b.to_magnitude, sizeof(Values));
  constexpr float saturation = kernels::largest_magnitude;

  for (Index first = words.start; first < words.start + words.count; first += parts) {
    float largest_x = 0;
    LineSums largest_y{};
    for (Index at = first; at < first + parts; ++at) {
      const float x = a.words[at][row];
      LineSums y;
      std::memcpy(&y, &b.words[at], sizeof y);
      partial += x * y;
      y = y > -y ? y : -y;
      const LineSums term = std::abs(x) * y;
      LineSums error = partial > -partial ? partial : -partial;
      error = error < term * per_rounding ? error : term * per_rounding;
      error = error > least ? error : least;
      inner += error * error;
      size += term;
      largest_x = std::max(largest_x, std::abs(x));
      largest_y = y > largest_y ? y : largest_y;
    }
    largest_y *= to_magnitude;
    const Ints of_b = __builtin_convertvector(largest_y < saturation ? largest_y : saturation, Ints);
    magnitudes +=
        __builtin_convertvector(of_b * int(std::min(largest_x * a.to_magnitude[row], saturation)), LineSums);
  }
  for (std::size_t i = 0; i < running.size(); ++i) std::memcpy(results[i], running[i], sizeof(Values));
}

void end_partial_sum(SampleSums& sums, float per_rounding) {
  for (int i = 0; i < Sample::lines; ++i) {
    for (int j = 0; j < Sample::lines; ++j) {
      const float smaller = std::min(std::abs(sums.total[i][j]), std::abs(sums.partial[i][j]));
      sums.total[i][j] += std::exchange(sums.partial[i][j], 0);
      const float error = std::min(std::abs(sums.total[i][j]), smaller * per_rounding);
      sums.outer[i][j] += error * error;
    }
  }
}

struct Entry {
  int row;
  int col;
  double value;
};

/// The mean without the row and the column of the largest sums, as one odd line must not speak for an eighth
/// of C.
double trimmed_mean(std::vector<Entry> entries) {
  for (const auto line : {&Entry::row, &Entry::col}) {
    Sample::PerLine<double> sums{};
    for (const Entry& entry : entries) sums.at(entry.*line) += entry.value;
    const auto oddest = std::ranges::max_element(sums) - sums.begin();
    if (std::ranges::count(sums, 0.0) < Sample::lines - 1)
      std::erase_if(entries, [&](const Entry& entry) { return entry.*line == oddest; });
  }
  double sum = 0;
  for (const Entry& entry : entries) sum += entry.value;
  return sum / double(entries.size());
}

}  // namespace

NativeError native_error(const Sample& sample, const std::vector<std::int16_t>& shifts, Index partial_sum) {
  const double rounding = typical_rounding * unit_roundoff(sample.type());
  const Index parts = sample.parts();
  const auto per_rounding = float(1 / rounding);
  const Scaled a(sample.a(), shifts, 1, parts);
  const Scaled b(sample.b(), shifts, -1, parts);
  const auto k = double(std::max<Index>(sample.k(), 1));
  const double sampled = double(sample.length()) / double(parts) / k;
  auto coherences = std::async(std::launch::async, [&] {
    return std::pair(coherence(a.words, b.words, sample.type(), sampled),
                     coherence(b.words, a.words, sample.type(), sampled));
  });
  SampleSums sums;
  SampleSums first_quarter;
  for (Index from = 0, to = 0; from < sample.length(); from = to) {
    const Index partial_sum_end = std::min(round_up(from + 1, partial_sum * parts), sample.length());
    to = from < sample.first_quarter() ? std::min(partial_sum_end, sample.first_quarter()) : partial_sum_end;
    for (int row = 0; row < Sample::lines; ++row)
      add_terms(a, row, b, Runs::range(from, to - from), parts, per_rounding, sums);
    if (to == sample.first_quarter()) first_quarter = sums;
    if (to == partial_sum_end) end_partial_sum(sums, per_rounding);
  }

  // With more of k there are more partial sums, whose errors add up at random, while sizes add up in full.
  const bool exactly = adds_partial_sums_exactly(sample.type(), sample.k());
  std::vector<Entry> allowed;
  double spreads = 0;
  bool quarter_is_fair = true;
  for (int i = 0; i < Sample::lines; ++i) {
    for (int j = 0; j < Sample::lines; ++j) {
      const double size = sums.size[i][j];
      if (size < 0x1p-40 || !a.finite[i] || !b.finite[j]) continue;
      // Residues are rounded once at the end, as the last partial sum is.
      const double last = sums.total[i][j] * sums.total[i][j];
      const double native = sums.inner[i][j] * sampled + (exactly ? last * sampled : sums.outer[i][j]);
      const double left = std::max(allowed_ratio * native - last, native);
      allowed.push_back({i, j, left * rounding * rounding / (size * size)});
      spreads += a.squares[i] * b.squares[j] / (size * size);
      quarter_is_fair = quarter_is_fair && 8 * first_quarter.size[i][j] >= size;
    }
  }
  if (allowed.empty()) {
    // In whatever order, the partial sums of terms of random signs come to about this.
    const double depth = std::min(double(partial_sum) / k + (exactly ? 0 : 1 / double(partial_sum)), 1.0);
    return {.allowed = (allowed_ratio - 1) * depth * rounding * rounding / 2};
  }

  // Other entries' bounds may be tight where the sample's are not, so only so much is put down to looseness.
  const auto looseness = [&](const Entries& magnitudes, double most) {
    std::vector<double> ratios;
    for (const auto& [i, j, value] : allowed) {
      const double bound = double(magnitudes[i][j]) / a.to_magnitude[i] / b.to_magnitude[j];
      ratios.push_back(bound * most > sums.size[i][j] ? sums.size[i][j] / bound : most);
    }
    std::ranges::sort(ratios);
    const double median = ratios[(ratios.size() - 1) / 2];
    return median * median;
  };
  const auto [of_a, of_b] = coherences.get();
  return {trimmed_mean(allowed),
          spreads / double(allowed.size()),
          looseness(sums.magnitudes, 4),
          quarter_is_fair ? std::optional(looseness(first_quarter.magnitudes, 16)) : std::nullopt,
          of_a,
          of_b};
}

}  // namespace gridgemm::detail

#include "engine/guard/native_error.hpp"

#include "core/vectorised.hpp"
#include "kernels/residue/magnitudes.hpp"

namespace gridgemm::detail {
namespace {

using kernels::Line;
using kernels::log_shift;
using kernels::log_steps;
using kernels::times_power_of_two;

constexpr int lines = Sample::lines;
using Values = Sample::PerLine<double>;
using Entries = Sample::PerEntry<double>;

/// The root mean square of a rounding error over its result, in units of u, when mantissas are spread evenly
/// on a logarithmic scale.
constexpr double typical_rounding = 0.425;

/// The square of the ratio to native's error that we allow: 4, less a margin for the sample's noise.
constexpr double allowed_ratio = 3.7;

/// One operand's sampled lines, scaled to norms between 1 and 2.
struct Scaled {
  const Values* parts;
  int direction;  ///< of the shifts; also the sign of the imaginary parts, whose product is subtracted
  Sample::PerLine<int> exponents{};
  Values to_magnitude{};

  Scaled(const Sample::Side& side, const Sample::PerLine<Line>& records, int shift_direction)
      : parts(side.parts.data()), direction(shift_direction) {
    for (int i = 0; i < lines; ++i) {
      exponents[i] = -(records[i].size >> log_shift);
      to_magnitude[i] = times_power_of_two(1, records[i].magnitude_scale - exponents[i]);
    }
  }
};

struct Sums {
  Entries partial{};  ///< of this sweep
  Entries total{};    ///< of the sweeps before
  Entries inner{};    ///< the squared errors within sweeps, in units of one typical rounding of 1
  Entries outer{};    ///< and of adding the sweeps
  Entries size{};
  Entries magnitudes{};
};

/// Adds one k's terms to the real parts of the entries. A term that is too small to change a sum is its
/// error.
GRIDGEMM_VECTORISED void add_terms(const std::array<Scaled, 2>& operands, Index position, int parts,
                                   int shift, double per_rounding, Sums& __restrict sums) {
  std::array<Values, 2> largest{};
  for (int part = 0; part < parts; ++part) {
    std::array<Values, 2> x;
    for (int side = 0; side < 2; ++side) {
      const Scaled& operand = operands[side];
#pragma GCC unroll 1  // so that it is vectorised
      for (int i = 0; i < lines; ++i) {
        const double value = times_power_of_two(operand.parts[position * parts + part][i],
                                                operand.exponents[i] + operand.direction * shift);
        // This also leaves out NaN, and what would make the squares subnormal and slow.
        x[side][i] = (std::abs(value) > 0x1p-200 ? value : 0) * (part == 0 ? 1 : operand.direction);
        largest[side][i] = std::max(largest[side][i], std::abs(x[side][i]));
      }
    }
    for (int i = 0; i < lines; ++i) {
#pragma GCC unroll 1
      for (int j = 0; j < lines; ++j) {
        const double term = x[0][i] * x[1][j];
        const double error = std::min(std::abs(sums.partial[i][j] += term), std::abs(term) * per_rounding);
        sums.inner[i][j] += error * error;
        sums.size[i][j] += std::abs(term);
      }
    }
  }
  for (int side = 0; side < 2; ++side) {
#pragma GCC unroll 1
    for (int i = 0; i < lines; ++i) {
      const double scaled = largest[side][i] * operands[side].to_magnitude[i];
      largest[side][i] = int(std::min<double>(scaled, kernels::largest_magnitude));
    }
  }
  for (int i = 0; i < lines; ++i) {
#pragma GCC unroll 1
    for (int j = 0; j < lines; ++j) sums.magnitudes[i][j] += largest[0][i] * largest[1][j];
  }
}

void end_sweep(Sums& sums, double per_rounding) {
  for (int i = 0; i < lines; ++i) {
    for (int j = 0; j < lines; ++j) {
      const double smaller = std::min(std::abs(sums.total[i][j]), std::abs(sums.partial[i][j]));
      sums.total[i][j] += std::exchange(sums.partial[i][j], 0);
      const double error = std::min(std::abs(sums.total[i][j]), smaller * per_rounding);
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
    Values sums{};
    for (const Entry& entry : entries) sums.at(entry.*line) += entry.value;
    const auto oddest = std::ranges::max_element(sums) - sums.begin();
    if (std::ranges::count(sums, 0.0) < lines - 1)
      std::erase_if(entries, [&](const Entry& entry) { return entry.*line == oddest; });
  }
  double sum = 0;
  for (const Entry& entry : entries) sum += entry.value;
  return sum / double(entries.size());
}

}  // namespace

NativeError native_error(const Sample& sample, Shifts shifts, const Sample::PerLine<Line>& rows,
                         const Sample::PerLine<Line>& cols, Index sweep, bool may_cut) {
  const double rounding = typical_rounding * unit_roundoff(sample.type());
  const std::array operands{Scaled(sample.a(), rows, 1), Scaled(sample.b(), cols, -1)};
  const Index k = sample.k();
  Sums sums;
  Sums first_quarter;
  Index positions = 0;
  for (const Runs& stretch : sample.stretches()) {
    for (Index l = stretch.start; l < stretch.start + stretch.count; ++l) {
      if (l == k / 4) first_quarter = sums;
      add_terms(operands, positions, is_complex(sample.type()) ? 2 : 1, shifts.empty() ? 0 : shifts[l],
                1 / rounding, sums);
      if (++positions % sweep == 0) end_sweep(sums, 1 / rounding);
    }
  }
  end_sweep(sums, 1 / rounding);

  // With more of k there are more sweeps, whose errors add up at random, while sizes add up in full.
  const double sampled = double(positions) / double(std::max<Index>(k, 1));
  std::vector<Entry> allowed;
  double spreads = 0;
  bool cut = may_cut;
  for (int i = 0; i < lines; ++i) {
    for (int j = 0; j < lines; ++j) {
      const double size = sums.size[i][j];
      if (size < 0x1p-100 || (rows[i].irregular | cols[j].irregular) != 0) continue;
      // Residues are rounded once at the end, as the last partial sum is.
      const double native = sums.inner[i][j] * sampled + sums.outer[i][j];
      const double left = std::max(allowed_ratio * native - sums.total[i][j] * sums.total[i][j], native);
      allowed.push_back({i, j, left * rounding * rounding / (size * size)});
      const int norms = (rows[i].size & (log_steps - 1)) + (cols[j].size & (log_steps - 1));
      spreads += kernels::power_of(2 * norms) * sampled * sampled / (size * size);
      cut = cut && 8 * first_quarter.size[i][j] >= size;
    }
  }
  if (allowed.empty()) {
    // In whatever order, the partial sums of terms of random signs come to about this.
    const double depth = std::min(double(sweep) / double(std::max<Index>(k, 1)) + 1 / double(sweep), 1.0);
    return {.allowed = (allowed_ratio - 1) * depth * rounding * rounding / 2, .enough_k = k};
  }

  std::vector<double> ratios;
  for (const auto& [i, j, value] : allowed) {
    const double bound = (cut ? first_quarter : sums).magnitudes[i][j] /
                         (operands[0].to_magnitude[i] * operands[1].to_magnitude[j]);
    ratios.push_back(bound > 0 ? sums.size[i][j] / bound : HUGE_VAL);
  }
  std::ranges::sort(ratios);
  // Other entries' bounds may be tight where the sample's are not, so only so much is put down to looseness.
  const double ratio = std::min(ratios[(ratios.size() - 1) / 2], cut ? 16.0 : 4.0);
  return {trimmed_mean(allowed), spreads / double(allowed.size()), cut ? k / 4 : k, ratio * ratio};
}

}  // namespace gridgemm::detail

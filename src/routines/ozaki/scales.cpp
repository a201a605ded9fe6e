#include "routines/ozaki/scales.hpp"

#include <fmt/core.h>

#include <cmath>

namespace gridgemm::detail {
namespace {

using kernels::log_steps;
using kernels::power_of;

static_assert(most_moduli(Type::f64) == kernels::most_moduli(false) &&
              most_moduli(Type::c128) == kernels::most_moduli(true));

/// The norm that a line may be scaled to. Rounding adds half a unit to each part at most, and never doubles
/// it.
double scaled_norm(Type type, Index k, int moduli) {
  const double rounded = kernels::first_moduli(is_complex(type), moduli).largest_norm;
  return std::max(rounded - std::sqrt(double(k) / 2), rounded / 2);
}

/// Scales are powers of two, so a line of this size ends this many steps below the limit.
int shortfall(int size, int limit) { return (limit - size) & (log_steps - 1); }

/// The least and the greatest of any line.
std::pair<int, int> shortfalls(const LineStatistics& statistics, int limit) {
  std::array<std::uint32_t, log_steps> present{};
  for (const LineStatistics::Band& band : statistics.bands) {
    for (int size = 0; size < log_steps; ++size) present[size] |= band.sizes[size];
  }
  std::pair range{log_steps - 1, 0};
  for (int size = 0; size < log_steps; ++size) {
    if (present[size] == 0) continue;
    range = {std::min(range.first, shortfall(size, limit)), std::max(range.second, shortfall(size, limit))};
  }
  return range;
}

}  // namespace

Scales::Scales(Team& team, const Matrix& a, const Matrix& b, const ModuliEstimate& outlook,
               std::vector<std::int16_t> shifts, Pairing pairing)
    : type_(a.type()),
      blocks_({a.rows(), b.cols(), a.cols()}),
      shifts_(std::move(shifts)),
      lopsided_(pairing == Pairing::lopsided) {
  const auto [top_a, top_b] = outlook.tops(shifts_);
  a_ = scan_lines(team, a, {shifts_, 1, blocks_.height, top_a});
  const bool same_lines =
      pairing == Pairing::gram && shifts_.empty() && a.layout().rows.procs == 1 && b.layout().cols.procs == 1;
  if (!same_lines) b_ = scan_lines(team, b.transposed(), {shifts_, -1, blocks_.width, top_b});
}

int Scales::limit(int moduli) const {
  return kernels::log_below(scaled_norm(type_, blocks_.shape.k, moduli));
}

Arithmetic Scales::arithmetic(int moduli) const {
  const bool infinities =
      !is_complex(type_) && ((a_.nonfinite | b().nonfinite) & kernels::holds_infinity) != 0;
  return {Method::residues, moduli, infinities};
}

Scaling Scales::scaling(int moduli) const {
  const int both = limit(moduli);
  // Two steps cover what rounding adds to the norms, which is far less with this many moduli.
  const bool room = lopsided_ && moduli >= usual_moduli(type_);
  const int spare = room ? std::max(shortfalls(b(), both).first - 2, 0) : 0;
  return {{&a_, {.limit = both + spare}}, {&b(), {.limit = both}}, shifts_};
}

// Rounding a line to a step d costs an entry at most d / 2 times the other line's 1-norm.
int Scales::moduli_for(double tolerance) const {
  constexpr double margin = 1.02;  // for the logarithms
  const double parts = is_complex(type_) ? std::sqrt(2.0) : 1;
  const auto over_norm = [&](const LineStatistics& statistics, int logarithm) {
    return margin * power_of(logarithm) / (1 - std::sqrt(statistics.coarseness));
  };
  for (int moduli = 1; moduli < most_moduli(type_); ++moduli) {
    const int reached = limit(moduli);
    const auto rounding = [&](const LineStatistics& statistics) {
      if (statistics.worst.exact <= reached) return 0.0;
      return parts / 2 * over_norm(statistics, shortfalls(statistics, reached).second - reached);
    };
    const double error = rounding(a_) * over_norm(b(), b().worst.sum) +
                         rounding(b()) * over_norm(a_, a_.worst.sum) +
                         rounding(a_) * rounding(b()) * double(blocks_.shape.k);
    if (error <= tolerance) return moduli;
  }
  return most_moduli(type_);
}

// Each term is in one pass, and each pass is exact until it is rounded. So an entry is rounded as often as a
// sum of its nonzero terms is, at most.
std::vector<Scaling> Scales::exponent_bands() const {
  const int whole = limit(most_moduli(type_));
  const int highest = (whole - kernels::log_above(std::sqrt(2 * double(blocks_.shape.k)))) / log_steps;
  const int width = highest - precision(type_) + 1;
  const auto sides = [&](const LineStatistics& statistics) {
    if (statistics.worst.exact <= whole) return std::vector<Scaling::Side>{{&statistics, {.limit = whole}}};
    std::vector<Scaling::Side> result;
    for (int shift = 0; shift < statistics.span; shift += width) {
      result.push_back(
          {&statistics,
           {.limit = log_steps * (highest + shift), .lowest = highest - width, .highest = highest}});
    }
    return result;
  };
  std::vector<Scaling> passes;
  for (const Scaling::Side& a : sides(a_)) {
    for (const Scaling::Side& b : sides(b())) passes.push_back({a, b, shifts_});
  }
  return passes;
}

std::string Scales::widest_line() const {
  const bool in_a = a_.span >= b().span;
  return fmt::format("the elements of {} {} of {}, counting from 0, span {} bits", in_a ? "row" : "column",
                     (in_a ? a_ : b()).widest_line, in_a ? "op(A)" : "op(B)", std::max(a_.span, b().span));
}

double mean_square_step(const LineStatistics::Band& band, int limit) {
  if (band.exact <= limit) return 0;
  double squares = 0;
  double lines = 0;
  for (int size = 0; size < log_steps; ++size) {
    if (band.sizes[size] == 0) continue;
    squares += band.sizes[size] * power_of(2 * (shortfall(size, limit) - limit));
    lines += band.sizes[size];
  }
  return squares / lines;
}

// A line reaches half of the scaled norm at least, less what logarithms lose.
double normwise_error(Type type, Index k, int moduli) {
  const double each =
      1.133 * std::sqrt(double(k) * (is_complex(type) ? 2 : 1)) / scaled_norm(type, k, moduli);
  return each * (2 + each);
}

}  // namespace gridgemm::detail

#include "engine/guard.hpp"

#include <cmath>

#include "core/error.hpp"

namespace gridgemm::detail {
namespace {

using kernels::log_steps;

static_assert(most_moduli(Type::f64) == kernels::most_moduli(false) &&
              most_moduli(Type::c128) == kernels::most_moduli(true));

/// What rounding the operands may cost, relative to |A||B|: all of the bound but the last rounding.
double budget(Type type, Index k) {
  return std::min(double(k - 1) * unit_roundoff(type), 0x1p-7) * (1 - 0x1p-6);
}

/// The norm that a line may be scaled to. Rounding adds half a unit to each part at most, and never doubles
/// it.
double scaled_norm(Type type, Index k, int moduli) {
  const double rounded = kernels::first_moduli(is_complex(type), moduli).largest_norm;
  return std::max(rounded - std::sqrt(double(k) / 2), rounded / 2);
}

/// A line's rounding error, over its own norm, when that is scaled to 1. Scales are powers of two, so a line
/// reaches half of that at least, less what logarithms lose.
double rounding(Type type, Index k) { return 1.03 * std::sqrt(double(k) * (is_complex(type) ? 2 : 1)); }

}  // namespace

Guard::Guard(Team& team, const Matrix& a, const Matrix& b)
    : type_(a.type()),
      k_(a.cols()),
      a_(survey_rows(team, a, budget(type_, k_) / 2)),
      b_(survey_rows(team, b.transposed(), budget(type_, k_) / 2)) {}

int Guard::limit(int moduli) const { return log_above(scaled_norm(type_, k_, moduli)) - 2; }

std::optional<int> Guard::moduli_needed() const {
  int needed = std::max(a_.relative, b_.relative);
  if (k_ > 1 && std::max(a_.spread, b_.spread) != Survey::unbounded) {
    // A row and a column both reach their sizes in half of k, so |A||B| is at least k / 2 times those sizes.
    const double error_over_spreads = 2 * rounding(type_, k_) / (double(k_) / 2);
    needed = std::min(needed, a_.spread + b_.spread + log_above(error_over_spreads / budget(type_, k_)));
  }
  for (int moduli = 1; moduli <= most_moduli(type_); ++moduli) {
    const int reached = limit(moduli);
    if (reached >= std::max(a_.exact, b_.exact) || (moduli >= usual_moduli(type_) && reached >= needed))
      return moduli;
  }
  return std::nullopt;
}

Arithmetic Guard::arithmetic(int moduli) const {
  const bool infinities =
      !is_complex(type_) && ((a_.irregular | b_.irregular) & kernels::holds_infinity) != 0;
  return {Method::residues, moduli, infinities};
}

Scaling Guard::scaling(int moduli) const {
  return {{&a_, {.limit = limit(moduli)}}, {&b_, {.limit = limit(moduli)}}};
}

// Each term is in one pass, and each pass is exact until it is rounded. So an entry is rounded as often as a
// sum of k terms is, at most.
std::vector<Scaling> Guard::bands() const {
  constexpr std::size_t most_passes = 256;
  const int whole = limit(most_moduli(type_));
  const int highest = (whole - log_above(std::sqrt(2 * double(k_)))) / log_steps;
  const int width = highest - (is_double(type_) ? 53 : 24) + 1;
  const auto sides = [&](const Survey& survey) {
    if (survey.exact <= whole) return std::vector<Scaling::Side>{{&survey, {.limit = whole}}};
    std::vector<Scaling::Side> result;
    for (int shift = 0; shift < survey.span; shift += width) {
      result.push_back(
          {&survey, {.limit = log_steps * (highest + shift), .lowest = highest - width, .highest = highest}});
    }
    return result;
  };
  std::vector<Scaling> passes;
  for (const Scaling::Side& a : sides(a_)) {
    for (const Scaling::Side& b : sides(b_)) passes.push_back({a, b});
  }
  if (passes.size() > most_passes) {
    throw Error(
        Status::bad_input,
        fmt::format(
            "--math reproducible would take {} passes to keep its error bound, and the limit is {}: {}. "
            "Rescale the data along k, or use --math native",
            passes.size(), most_passes, widest_line()),
        true);
  }
  return passes;
}

std::string Guard::widest_line() const {
  const bool in_a = a_.span >= b_.span;
  return fmt::format("the elements of {} {} of {}, counting from 0, span {} bits", in_a ? "row" : "column",
                     (in_a ? a_ : b_).widest_line, in_a ? "op(A)" : "op(B)", std::max(a_.span, b_.span));
}

double normwise_error(Type type, Index k, int moduli) {
  const double each = 1.1 * rounding(type, k) / scaled_norm(type, k, moduli);
  return each * (2 + each);
}

}  // namespace gridgemm::detail

#include "check/triangular_check.hpp"

#include <fmt/core.h>

#include <cfloat>
#include <cmath>

#include "runtime/diagonal.hpp"
#include "runtime/row_scan.hpp"

namespace gridgemm::detail {
namespace {

struct Range {
  int top = DBL_MIN_EXP - DBL_MANT_DIG;  ///< all finite parts are below 2 to this
  Index first_nonfinite = 0;             ///< row; the number of rows if there is none
  Index last_nonfinite = -1;

  [[nodiscard]] bool finite() const { return last_nonfinite < 0; }
};

Range range_of(Team& team, const Matrix& matrix) {
  Range range{.first_nonfinite = matrix.rows()};
  scan_in_blocks<kernels::RowStatistics>(
      team, matrix, [](Index /*row*/) { return 0; },
      [&](Index number, const kernels::RowStatistics& row) {
        range.top = std::max(range.top, row.top());
        if (row.nonfinite == 0) return;
        range.first_nonfinite = std::min(range.first_nonfinite, number);
        range.last_nonfinite = std::max(range.last_nonfinite, number);
      });
  return range;
}

Verdict check_finite_columns(Team& team, const Product& claim, Slack slack) {
  slack.skips_tainted = true;
  Verdict verdict = check_product(team, claim, slack);
  verdict.unchecked_rows = claim.c.rows();
  return verdict;
}

/// Whether substitution could have gone from those rows of X to NaN or infinity in that one.
bool may_stop_being_finite(Team& team, Scalar alpha, const Product& claim, const Runs& solved, Index row,
                           double pivot) {
  const Range t = range_of(team, claim.a.row_range(Runs::range(row, 1)));
  const Range b = range_of(team, claim.c.row_range(Runs::range(row, 1)));
  const Range x = range_of(team, claim.b.row_range(solved));
  const double sum =
      std::max(b.top + std::log2(std::abs(alpha)), t.top + x.top + std::log2(double(solved.count + 1)));
  const int margin = 4;  // for the parts of complex numbers, and the sum of the two
  const int limit = is_double(claim.a.type()) ? DBL_MAX_EXP : FLT_MAX_EXP;
  return !t.finite() || !b.finite() || !(sum + margin - std::log2(std::fmin(pivot, 1)) < limit);
}

/// A second look at a solution, with what its first check took for granted.
Verdict check_in_view_of_range(Team& team, Scalar alpha, const Product& claim, Slack slack) {
  const Mask mask = claim.a.mask().value_or(Mask{});
  const Index n = claim.a.rows();
  const std::vector<Scalar> pivots =
      mask.diagonal == OnDiagonal::one ? std::vector<Scalar>(n, 1) : diagonal_of(team, claim.a.unmasked());
  for (const Scalar pivot : pivots) {
    if (std::isfinite(std::abs(pivot)))
      slack.largest_divisor = std::max(slack.largest_divisor, std::abs(pivot));
  }
  const Range x = range_of(team, claim.b);
  if (x.finite()) {
    return is_finite(team, claim.a) ? check_product(team, claim, slack)
                                    : check_finite_columns(team, claim, slack);
  }

  // The rows that were solved before the first NaN or infinity are a system of their own, and must explain
  // it.
  const bool lower = mask.triangle == Triangle::lower;
  const Index row = lower ? x.first_nonfinite : x.last_nonfinite;
  const Runs solved = lower ? Runs::range(0, row) : Runs::range(row + 1, n - row - 1);
  Verdict verdict = check_finite_columns(
      team,
      {claim.alpha, claim.a.sub(solved, solved), claim.b.row_range(solved), 0, {}, claim.c.row_range(solved)},
      slack);
  if (!verdict.ok) {
    if (!lower) verdict.fault += fmt::format(", counting from row {},", solved.start);
    return verdict;
  }
  return may_stop_being_finite(team, alpha, claim, solved, row, std::abs(pivots[row]))
             ? check_finite_columns(team, claim, slack)
             : check_product(team, claim, slack);
}

}  // namespace

bool is_finite(Team& team, const Matrix& matrix) { return range_of(team, matrix).finite(); }

Verdict check_trmm(Team& team, Scalar alpha, const Matrix& t, const Matrix& b, const Matrix& x, Slack slack) {
  const Product claim{alpha, t, b, 0, {}, x};
  slack.more_roundings = 1;
  const Verdict verdict = check_product(team, claim, slack);
  return verdict.ok || is_finite(team, b) ? verdict : check_finite_columns(team, claim, slack);
}

Verdict check_trsm(Team& team, Scalar alpha, const Matrix& t, const Matrix& b, const Matrix& x, Slack slack) {
  const Product claim{1.0 / alpha, t, x, 0, {}, b};
  slack.more_roundings = 4;  // a complex division, and alpha's inverse
  Verdict verdict = check_product(team, claim, slack);
  if (!verdict.ok) verdict = check_in_view_of_range(team, alpha, claim, slack);
  if (!verdict.ok) verdict.fault = "B's " + verdict.fault + " to fit the solution";
  return verdict;
}

}  // namespace gridgemm::detail

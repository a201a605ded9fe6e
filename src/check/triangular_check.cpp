#include "check/triangular_check.hpp"

#include <cfloat>
#include <cmath>

#include "runtime/diagonal.hpp"
#include "runtime/row_scan.hpp"

namespace gridgemm::detail {
namespace {

struct Range {
  int top = DBL_MIN_EXP - DBL_MANT_DIG;  ///< all finite parts are below 2 to this
  bool finite = true;
};

Range range_of(Team& team, const Matrix& matrix) {
  Range range;
  scan_in_blocks<kernels::RowStatistics>(
      team, matrix, [](Index /*row*/) { return 0; },
      [&](Index /*row*/, const kernels::RowStatistics& row) {
        range = {std::max(range.top, row.top()), range.finite && row.nonfinite == 0};
      });
  return range;
}

Verdict check_finite_columns(Team& team, const Product& claim, Slack slack) {
  slack.skips_tainted = true;
  Verdict verdict = check_product(team, claim, slack);
  verdict.unchecked_rows = claim.c.rows();
  return verdict;
}

/// Whether substitution could have gone from the finite entries of X to one that is not.
bool may_overflow(const Matrix& matrix, Scalar alpha, const Range& t, const Range& b, const Range& x,
                  double least_pivot) {
  const double sum =
      std::max(b.top + std::log2(std::abs(alpha)), t.top + x.top + std::log2(double(matrix.rows())));
  const int margin = 4;  // for the parts of complex numbers, and the sum of the two
  return !(sum + margin - std::log2(least_pivot) < (is_double(matrix.type()) ? DBL_MAX_EXP : FLT_MAX_EXP));
}

/// A second look at a solution, with what its first check took for granted.
Verdict check_in_view_of_range(Team& team, Scalar alpha, const Product& claim, Slack slack) {
  double least_pivot = 1;
  if (claim.a.mask().value_or(Mask{}).diagonal != OnDiagonal::one) {
    for (const Scalar pivot : diagonal_of(team, claim.a.unmasked())) {
      least_pivot = std::fmin(least_pivot, std::abs(pivot));
      slack.largest_divisor = std::fmax(slack.largest_divisor, std::abs(pivot));
    }
  }
  const Range t = range_of(team, claim.a);
  const Range x = range_of(team, claim.b);
  const Range b = range_of(team, claim.c);
  const bool accounted_for =
      !t.finite || !b.finite || (!x.finite && may_overflow(claim.a, alpha, t, b, x, least_pivot));
  return accounted_for ? check_finite_columns(team, claim, slack) : check_product(team, claim, slack);
}

}  // namespace

Verdict check_trmm(Team& team, Scalar alpha, const Matrix& t, const Matrix& b, const Matrix& x, Slack slack) {
  const Product claim{alpha, t, b, 0, {}, x};
  slack.more_roundings = 1;
  const Verdict verdict = check_product(team, claim, slack);
  return verdict.ok || range_of(team, b).finite ? verdict : check_finite_columns(team, claim, slack);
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

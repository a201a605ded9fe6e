#pragma once

#include "core/scalar.hpp"

namespace gridgemm::detail {

namespace kernels {
struct Rules;
}

/// How a result was computed, as far as that decides its error.
struct Slack {
  int bits = 0;            ///< that its operands were shortened to, if they were
  double normwise = 0;     ///< what an entry may err by, times the norms of its row of A and its column of B
  Index depth = 0;         ///< the most roundings that a term took; 0 if another program or run computed it
  int more_roundings = 0;  ///< that an entry took besides those of its sum
  double largest_divisor = 1;  ///< of an entry of B that was a quotient, and may have underflowed
  bool skips_tainted = false;  ///< an entry is not judged if NaN or infinity reaches one of its terms
};

/// How far rounding, and the slack, can take a correct entry. docs/check.md explains each part.
class Tolerance {
 public:
  Tolerance(Type type, Index k, const Slack& slack = {});

  [[nodiscard]] const Slack& slack() const { return slack_; }

  /// The tolerance of a verdict. An entry that errs by all that it is allowed has this residual.
  [[nodiscard]] double bound() const { return of_size() + shortening() + slack_.normwise; }

  [[nodiscard]] kernels::Rules rules(Scalar alpha, Scalar beta) const;

  /// For sums over that many rows. If `exact_terms`, only the sum itself was rounded to the type.
  [[nodiscard]] kernels::Rules rules_of_sums(Scalar alpha, Scalar beta, Index rows, bool exact_terms) const;
  [[nodiscard]] kernels::Rules rules_of_squares(Scalar alpha, Scalar beta, Index rows) const;

  /// Whether a right entry can break the rules, by as much as drift_of() finds.
  [[nodiscard]] bool may_drift() const { return slack_.bits > 0 || (slack_.depth == 0 && depth_ < k_); }

  /// The worst row of a page is recomputed if its residual over that many columns is above the first. The
  /// next two are if theirs are above the second.
  [[nodiscard]] double suspicious(Index columns) const;
  [[nodiscard]] double conspicuous() const;

  /// The size in |A||B| whose rounding is allowed as much as the slack allows a product of norms of 1.
  [[nodiscard]] double norm_weight() const { return 2 * slack_.normwise / of_size(); }

  /// The size whose rounding is as much as one underflow; and that of an entry's k underflows.
  [[nodiscard]] double least_size() const;
  [[nodiscard]] double floor(Scalar alpha) const;

 private:
  [[nodiscard]] double of_size() const { return (depth_ + 4 + slack_.more_roundings) * unit_; }
  [[nodiscard]] double shortening() const;
  [[nodiscard]] double of_adding(Index rows) const;

  Type type_;
  Slack slack_;
  double k_;
  double depth_;
  double unit_;
};

}  // namespace gridgemm::detail

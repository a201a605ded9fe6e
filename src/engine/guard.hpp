#pragma once

#include <optional>
#include <string>

#include "engine/survey.hpp"

namespace gridgemm::detail {

/// How one pass turns A and B into integers.
struct Scaling {
  struct Side {
    const Survey* survey = nullptr;
    kernels::Lines window;  ///< but for `all` and `at`
  };
  Side a;
  Side b;
};

/// Finds from the data how many moduli keep every entry within the classical bound, k u |A||B|.
///
/// Rounding to integers is the only error but for one at the end. It is harmless if it changes nothing; if it
/// changes no element by more than k u / 2 of itself; or if all lines are dense, so that |A||B| is known to
/// be large. When the most moduli achieve none of these, the operands can be cut into bands of exponents that
/// are each exact.
///
/// What it decides depends on the values alone, so it is the same on any grid and back end.
class Guard {
 public:
  /// Surveys the operands. Collective; needs staging.
  Guard(Team& team, const Matrix& a, const Matrix& b);

  [[nodiscard]] bool finite() const { return (a_.irregular | b_.irregular) == 0; }

  /// The fewest that meet the bound in one pass, and no fewer than usual_moduli() unless they are exact.
  [[nodiscard]] std::optional<int> moduli_needed() const;

  [[nodiscard]] Arithmetic arithmetic(int moduli) const;

  /// One pass with that many moduli, enough or not. It refers to the guard.
  [[nodiscard]] Scaling scaling(int moduli) const;

  /// Passes with the most moduli, whose products add up to the whole. Throws bad input, on all ranks, if that
  /// would take more than 256.
  [[nodiscard]] std::vector<Scaling> bands() const;

  /// Names the line whose elements are furthest apart.
  [[nodiscard]] std::string widest_line() const;

 private:
  [[nodiscard]] int limit(int moduli) const;

  Type type_;
  Index k_;
  Survey a_;
  Survey b_;
};

/// With that many moduli an entry errs by at most this times the norms of its row of A and its column of B.
double normwise_error(Type type, Index k, int moduli);

}  // namespace gridgemm::detail

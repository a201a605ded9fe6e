#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "core/scalar.hpp"

namespace gridgemm::detail {

inline double magnitude(Scalar z) { return std::abs(z.real()) + std::abs(z.imag()); }

/// What a math that gives up accuracy on purpose may add to an entry's error.
struct Slack {
  double relative = 0;  ///< times its size in |A||B|
  double normwise = 0;  ///< times the norms of its row of A and its column of B
};

/// How far rounding, and the slack, can take a correct entry.
class Tolerance {
 public:
  Tolerance(Type type, Index k, const Slack& slack = {})
      : slack_(slack),
        k_(double(k)),
        // A complex sum has twice the terms. In double precision our own sums err as much as the product's.
        unit_(unit_roundoff(type) * (is_complex(type) ? 2 : 1) * (is_double(type) ? 2 : 1)),
        smallest_(is_double(type) ? DBL_TRUE_MIN : FLT_TRUE_MIN),
        largest_(is_double(type) ? DBL_MAX : FLT_MAX) {}

  [[nodiscard]] const Slack& slack() const { return slack_; }

  /// The tolerance of a verdict. An entry that errs by all that it is allowed has this residual.
  [[nodiscard]] double bound() const { return classical() + slack_.relative + slack_.normwise; }

  /// The classical bound, relative to an entry's size in |alpha||A||B| + |beta||C|.
  [[nodiscard]] double classical() const { return (k_ + 4) * unit_; }

  /// Above this, a row's residual is more than the usual noise. Under a normwise slack, a row's size is
  /// only good for ranking the rows, so the worst one is always recomputed.
  [[nodiscard]] double suspicious() const { return slack_.normwise > 0 ? 0 : 2 * unit_; }

  /// Above this, a row is recomputed although it is not the worst.
  [[nodiscard]] double row_limit() const {
    return random_walk() * (slack_.normwise > 0 ? std::sqrt(k_ + 4) : 1);
  }

  /// What errors come to when they add up at random.
  [[nodiscard]] double random_walk() const { return 8 * std::sqrt(k_ + 4) * unit_; }

  /// For a long k in single precision the classical bound exceeds a typical entry. Errors add up that far
  /// only when partial sums are large, so it applies to `partial`, a bound on those. The rest add up like a
  /// random walk.
  [[nodiscard]] double allowed(double size, double partial) const {
    return std::min(classical() * size, classical() * partial + random_walk() * size);
  }

  /// What the slack adds to that, for an entry with this size in |A||B| and this product of norms.
  [[nodiscard]] double added(double size, double norms) const {
    return slack_.relative * size + 2 * slack_.normwise * norms;
  }

  /// The size in |A||B| whose rounding is allowed as much as the slack allows a product of norms of 1.
  [[nodiscard]] double norm_weight() const { return added(0, 1) / allowed(1, 0); }

  [[nodiscard]] double underflow(Scalar alpha) const {
    return 4 * (k_ + 4) * smallest_ * std::max(magnitude(alpha), 1.0);
  }
  [[nodiscard]] bool may_overflow(double size) const { return !(size * (1 + classical()) <= largest_); }

 private:
  Slack slack_;
  double k_;
  double unit_;
  double smallest_;
  double largest_;
};

}  // namespace gridgemm::detail

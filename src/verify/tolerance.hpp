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

/// How far rounding can take a correct entry.
class Tolerance {
 public:
  Tolerance(Type type, Index k)
      : k_(double(k)),
        // A complex sum has twice the terms. In double precision our own sums err as much as the product's.
        unit_(unit_roundoff(type) * (is_complex(type) ? 2 : 1) * (is_double(type) ? 2 : 1)),
        smallest_(is_double(type) ? DBL_TRUE_MIN : FLT_TRUE_MIN),
        largest_(is_double(type) ? DBL_MAX : FLT_MAX) {}

  /// The classical bound, relative to an entry's size in |alpha||A||B| + |beta||C|.
  [[nodiscard]] double classical() const { return (k_ + 4) * unit_; }

  /// Above this, a row's residual is more than the usual noise.
  [[nodiscard]] double suspicious() const { return 2 * unit_; }

  /// What errors come to when they add up at random.
  [[nodiscard]] double random_walk() const { return 8 * std::sqrt(k_ + 4) * unit_; }

  /// For a long k in single precision the classical bound exceeds a typical entry. Errors add up that far
  /// only when partial sums are large, so it applies to `partial`, a bound on those. The rest add up like a
  /// random walk.
  [[nodiscard]] double allowed(double size, double partial) const {
    return std::min(classical() * size, classical() * partial + random_walk() * size);
  }

  [[nodiscard]] double underflow(Scalar alpha) const {
    return 4 * (k_ + 4) * smallest_ * std::max(magnitude(alpha), 1.0);
  }
  [[nodiscard]] bool may_overflow(double size) const { return !(size * (1 + classical()) <= largest_); }

 private:
  double k_;
  double unit_;
  double smallest_;
  double largest_;
};

}  // namespace gridgemm::detail

#pragma once

#include <array>
#include <span>
#include <vector>

#include "engine/matrix.hpp"
#include "engine/team.hpp"

namespace gridgemm::detail {

/// Column l of A is multiplied by 2^shifts[l], and row l of B divided by it. None means no balancing.
using Shifts = std::span<const std::int16_t>;

/// A few rows of A and columns of B, on every rank. Which ones, and which of a long k, depends on the shape
/// alone. The entries of C where they meet are the sampled entries.
class Sample {
 public:
  static constexpr int lines = 8;  ///< of each operand; they repeat if it has fewer
  template <class T>
  using PerLine = std::array<T, lines>;
  template <class T>
  using PerEntry = PerLine<PerLine<T>>;

  struct Side {
    PerLine<Index> numbers{};
    std::vector<PerLine<double>> parts;  ///< for each sampled k; or two, the real and the imaginary ones
  };

  /// Collective; needs staging.
  Sample(Team& team, const Matrix& a, const Matrix& b);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] Index k() const { return k_; }
  [[nodiscard]] const std::vector<Runs>& stretches() const { return stretches_; }  ///< of k
  [[nodiscard]] const Side& a() const { return a_; }
  [[nodiscard]] const Side& b() const { return b_; }

 private:
  [[nodiscard]] Side gather(Team& team, const Matrix& rows, std::uint64_t seed) const;

  Type type_;
  Index k_;
  std::vector<Runs> stretches_;
  Side a_;
  Side b_;
};

}  // namespace gridgemm::detail

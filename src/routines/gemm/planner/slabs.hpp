#pragma once

#include <vector>

#include "routines/gemm/planner/cost.hpp"

// A product that keeps checkpoints finishes C in slabs of whole rows, or of whole columns if it has more of
// those. Its progress is then one number, which means the same on any grid.

namespace gridgemm::detail {

constexpr bool slabs_are_rows(const Shape& shape) { return shape.m >= shape.n; }
constexpr Index slab_lines(const Shape& shape) { return std::max(shape.m, shape.n); }

/// The part of C that is lines [from, from + count).
Share slab(const Shape& shape, Index from, Index count);

/// A tile along the slabs' axis that is short enough for every slab to be spread evenly over `owners`.
Index slab_tile(const Shape& shape, Index owners);

/// Chooses how many lines each slab has.
class SlabSizer {
 public:
  /// `interval` is the seconds between checkpoints.
  SlabSizer(const Plan& plan, const Machine& machine, double interval);

  [[nodiscard]] Index next(Index done) const;
  [[nodiscard]] double seconds_for(Index lines) const { return seconds_per_line_ * double(lines); }

  /// Learns from a slab.
  void took(Index lines, double seconds) { seconds_per_line_ = std::max(seconds, 1e-9) / double(lines); }

 private:
  struct Size {
    Index lines;
    bool free;  ///< it is predicted to lose next to nothing
  };

  Index lines_;
  double interval_;
  Index grain_;
  std::vector<Size> sizes_;  ///< that are worth it, longest first
  double seconds_per_line_;
};

}  // namespace gridgemm::detail

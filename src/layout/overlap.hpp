#pragma once

#include "core/runs.hpp"

namespace gridgemm::detail {

/// The indices that are in both of two sequences, as positions in the first. They need not form Runs, so they
/// are handed out a stretch at a time, and never all held.
class Overlap {
 public:
  Overlap(const Runs& mine, const Runs& theirs);

  [[nodiscard]] Index count() const { return count_; }

  /// Writes `length` positions, from the `from`-th on. Going on from the last call is fastest.
  void list(Index from, Index length, Index* positions);

 private:
  /// Moves to the next common index, and says how many consecutive ones start there; 0 at the end.
  Index next_run();

  Runs mine_;
  Runs theirs_;
  Index count_ = 0;
  Index position_ = 0;  ///< in `mine_`
  Index passed_ = 0;    ///< common indices before that
};

}  // namespace gridgemm::detail

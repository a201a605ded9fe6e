#pragma once

#include "core/runs.hpp"

namespace gridgemm::detail {

/// One dimension of a matrix, cut into tiles that are dealt to `procs` owners in turn.
struct Axis {
  Index extent = 0;
  Index tile = 1;
  Index first = 1;  ///< the first tile's size, which a submatrix cuts short
  int procs = 1;
  int source = 0;  ///< the first tile's owner

  static Axis cyclic(Index extent, Index tile, int procs);

  [[nodiscard]] Index tile_of(Index index) const { return index < first ? 0 : (index - first) / tile + 1; }
  [[nodiscard]] Index tiles() const { return extent == 0 ? 0 : tile_of(extent - 1) + 1; }
  [[nodiscard]] int owner(Index index) const { return int((tile_of(index) + source) % procs); }

  /// The global indices that `proc` owns, in the order in which it stores them.
  [[nodiscard]] Runs owned(int proc) const;

  /// The most indices that any owner has.
  [[nodiscard]] Index most() const;

  /// The axis of the indices [start, start + count), each with the owner that it has here.
  [[nodiscard]] Axis sub(Index start, Index count) const;

  bool operator==(const Axis&) const = default;
};

}  // namespace gridgemm::detail

#pragma once

#include "check/freivalds.hpp"

// The check of sums over rows. It keeps totals of its own, tile after tile, and holds the result to them.

namespace gridgemm::detail {

/// For each of some pages and columns, on one device.
class ExpectedTotals {
 public:
  /// Unless it is a sum of squares that we computed ourselves, the totals come from the operands.
  struct Kind {
    bool of_operands = true;
    bool of_squares = false;
  };

  static Index bytes(Index pages, Index cols);

  /// `memory` has bytes().
  ExpectedTotals(Device& device, std::byte* memory, Index pages, Index cols, Kind kind);

  /// Adds the rows of a claim. Its C is read only for squares, and must then have passed Freivalds' test.
  void add(Site& site, const Claim& claim, const Tolerance& tolerance);

  /// Makes each the sum of all ranks' totals. Collective. The sites are those of the totals' devices.
  static void merge(const Communicator& comm, std::span<const std::pair<ExpectedTotals*, Site*>> all);

  /// The site's C is the result, of one row.
  Finding judge(Site& site, const Claim& claim, const kernels::Rules& rules, double tolerance) const;

 private:
  std::byte* memory_;
  Index pages_;
  Index cols_;
  Kind kind_;
};

}  // namespace gridgemm::detail

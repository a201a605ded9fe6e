#pragma once

#include <compare>

namespace gridgemm::detail {

/// A family of lines through the grid of workers, such as its rows. Each line has `size` members, whose
/// numbers are `stride` apart. Workers from `workers` on are idle, and on no line.
struct Fiber {
  int size = 1;
  int stride = 1;
  int workers = 1;

  /// A worker's position on its line.
  [[nodiscard]] int place(int worker) const { return worker / stride % size; }

  /// The worker at `position` on the line through `worker`.
  [[nodiscard]] int member(int worker, int position) const {
    return worker + (position - place(worker)) * stride;
  }

  auto operator<=>(const Fiber&) const = default;  // NOLINT(modernize-use-nullptr): a false report
};

/// Workers arranged along the three dimensions of a product.
struct Grid {
  Fiber along_m;  ///< a grid column: its members share panels of B
  Fiber along_n;  ///< a grid row: its members share panels of A
  Fiber along_k;  ///< the layers: its members add up their parts of C

  [[nodiscard]] int size() const { return along_m.workers; }
  bool operator==(const Grid&) const = default;
};

}  // namespace gridgemm::detail

#pragma once

#include "layout/axis.hpp"
#include "layout/grid.hpp"

namespace gridgemm::detail {

/// What an axis's owner adds to a worker's number. Owners count through `inner` fastest, then through a
/// second dimension of the grid, if the axis is dealt over two.
struct Spread {
  int inner = 1;
  int inner_stride = 1;
  int outer_stride = 1;

  static Spread over(const Fiber& inner, const Fiber& outer = {}) {
    return {inner.size, inner.stride, outer.stride};
  }

  [[nodiscard]] int offset(int proc) const {
    return proc % inner * inner_stride + proc / inner * outer_stride;
  }
  bool operator==(const Spread&) const = default;
};

/// The global rows and columns that one worker owns.
struct Share {
  Runs rows;
  Runs cols;
  [[nodiscard]] Index elements() const { return rows.count * cols.count; }
  [[nodiscard]] Share at(const Share& positions) const {
    return {rows.at(positions.rows), cols.at(positions.cols)};
  }
};

/// A two-dimensional block-cyclic distribution of a matrix over workers.
struct Distribution {
  Axis rows;
  Axis cols;
  Spread row_spread;
  Spread col_spread;
  int base = 0;  ///< the worker of owners (0, 0)

  /// Over a grid of `rows.procs` x `cols.procs` workers, numbered row by row.
  static Distribution row_by_row(const Axis& rows, const Axis& cols) {
    return {rows, cols, {rows.procs, cols.procs}, {cols.procs, 1}};
  }

  [[nodiscard]] int worker(int row_proc, int col_proc) const {
    return base + row_spread.offset(row_proc) + col_spread.offset(col_proc);
  }

  /// Empty for a worker outside the distribution.
  [[nodiscard]] Share share(int worker) const;

  [[nodiscard]] Index largest_share() const { return rows.most() * cols.most(); }
  [[nodiscard]] Distribution transposed() const { return {cols, rows, col_spread, row_spread, base}; }

  [[nodiscard]] Distribution sub(Index row, Index col, Index row_count, Index col_count) const {
    return {rows.sub(row, row_count), cols.sub(col, col_count), row_spread, col_spread, base};
  }

  bool operator==(const Distribution&) const = default;
};

}  // namespace gridgemm::detail

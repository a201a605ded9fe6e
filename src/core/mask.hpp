#pragma once

#include "core/runs.hpp"

namespace gridgemm::detail {

constexpr Triangle flipped(Triangle triangle) {
  return triangle == Triangle::upper ? Triangle::lower : Triangle::upper;
}

/// What a triangle's diagonal is taken to hold.
enum class OnDiagonal {
  stored,
  one,   ///< and it is not read
  real,  ///< its real parts, as in a Hermitian matrix
};

/// The elements of a matrix that a triangle covers, with its diagonal.
struct Mask {
  Triangle triangle = Triangle::upper;
  OnDiagonal diagonal = OnDiagonal::stored;
  Index shift = 0;  ///< the diagonal's column, less its row

  /// Positive inside the triangle, 0 on the diagonal, and negative outside.
  [[nodiscard]] constexpr Index depth(Index row, Index col) const {
    return triangle == Triangle::upper ? col - row - shift : row + shift - col;
  }

  bool operator==(const Mask&) const = default;

  [[nodiscard]] constexpr Mask transposed() const { return {flipped(triangle), diagonal, -shift}; }

  /// Of the submatrix that starts there.
  [[nodiscard]] constexpr Mask from(Index row, Index col) const {
    return {triangle, diagonal, shift + row - col};
  }

  /// Ranges of positions in a sequence of rows.
  struct Cut {
    Runs inside;
    Runs crossing;  ///< the diagonal meets these in some column
    Runs outside;
  };

  /// How the rows lie in all columns from `first` to `last`.
  [[nodiscard]] constexpr Cut cut(const Runs& rows, Index first, Index last) const {
    const Index begin = rows.count_below(first - shift);
    const Index end = rows.count_below(last - shift + 1);
    const Runs above = Runs::range(0, begin);
    const Runs below = Runs::range(end, rows.count - end);
    const bool upper = triangle == Triangle::upper;
    return {upper ? above : below, Runs::range(begin, end - begin), upper ? below : above};
  }
};

}  // namespace gridgemm::detail

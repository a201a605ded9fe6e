#pragma once

#include <limits>

#include "core/view.hpp"
#include "layout/distribution.hpp"

namespace gridgemm::detail {

/// Cuts a rectangle into pieces of at most `elements`, along the lines in which it is stored.
class Chunks {
 public:
  Chunks(const Share& whole, Order order, Index elements,
         Index longest_side = std::numeric_limits<Index>::max())
      : by_columns_(order == Order::column_major),
        length_(by_columns_ ? whole.rows.count : whole.cols.count),
        lines_(by_columns_ ? whole.cols.count : whole.rows.count),
        piece_length_(std::clamp<Index>(length_, 1, std::min(elements, longest_side))),
        piece_lines_(std::min(elements / piece_length_, longest_side)) {}

  [[nodiscard]] Index size() const { return per_line() * ceil_div(lines_, piece_lines_); }

  /// As positions in the rectangle.
  Share operator[](Index i) const {
    const Runs along = Runs::range(0, length_).slice(i % per_line() * piece_length_, piece_length_);
    const Runs across = Runs::range(0, lines_).slice(i / per_line() * piece_lines_, piece_lines_);
    return by_columns_ ? Share{along, across} : Share{across, along};
  }

 private:
  [[nodiscard]] Index per_line() const { return ceil_div(length_, piece_length_); }

  bool by_columns_;
  Index length_;
  Index lines_;
  Index piece_length_;
  Index piece_lines_;
};

}  // namespace gridgemm::detail

#pragma once

#include <array>

#include "core/runs.hpp"

namespace gridgemm::detail::io {

/// Pages, rows of a page, and columns.
using Sides = std::array<Index, 3>;

/// Part of a stack of pages. Its values lie page by page and row by row.
struct Box {
  Sides start{};
  Sides size{};

  [[nodiscard]] Index elements() const { return size[0] * size[1] * size[2]; }
};

/// Cuts a box into smaller ones, each of whole grains and as long along the last axes as `elements` allow.
/// A grain that has more elements than that is a piece by itself.
class Boxes {
 public:
  /// `whole` is not empty. Along each axis it starts `skipped` indices into its first grain.
  Boxes(const Box& whole, const Sides& grain, Index elements, const Sides& skipped = {});

  [[nodiscard]] const Box& whole() const { return whole_; }
  [[nodiscard]] Index count() const { return along(0) * along(1) * along(2); }

  Box operator[](Index number) const;

  /// No piece has more.
  [[nodiscard]] Index most_elements() const { return Box{{}, size_}.elements(); }

  /// The elements of the pieces before that one.
  [[nodiscard]] Index before(Index number) const;

  /// The number of the piece that has this element.
  [[nodiscard]] Index holding(const Sides& element) const;

 private:
  [[nodiscard]] Index along(int axis) const {
    return ceil_div(skipped_.at(axis) + whole_.size.at(axis), size_.at(axis));
  }

  Box whole_;
  Sides size_{};
  Sides skipped_;  ///< by which the first pieces are shorter
};

}  // namespace gridgemm::detail::io

#pragma once

#include <algorithm>

#include "core/index.hpp"

namespace gridgemm::detail {

/// An increasing sequence of `count` indices from `start`: `first` consecutive ones, then runs of `run`, with
/// `gap` indices skipped before each. The rows that a worker owns have this form, and so have the tiles that
/// a panel gathers from them.
struct Runs {
  Index start = 0;
  Index count = 0;
  Index first = 0;
  Index run = 1;
  Index gap = 0;

  static constexpr Runs range(Index start, Index count) { return {start, count, count, 1, 0}; }

  [[nodiscard]] constexpr bool contiguous() const { return gap == 0 || count <= first; }

  constexpr Index operator[](Index i) const {
    return start + i + (gap == 0 || i < first ? 0 : ((i - first) / run + 1) * gap);
  }

  /// How many consecutive indices start at position i.
  [[nodiscard]] constexpr Index run_from(Index i) const {
    if (gap == 0) return count - i;
    return std::min(count - i, i < first ? first - i : run - (i - first) % run);
  }

  /// How many of the indices are less than `index`.
  [[nodiscard]] constexpr Index count_below(Index index) const {
    Index below = std::max<Index>(index - start, 0);
    if (gap != 0 && below > first) {
      const Index rest = below - first;
      below = first + rest / (run + gap) * run + std::max<Index>(rest % (run + gap) - gap, 0);
    }
    return std::min(below, count);
  }

  /// Up to `length` indices from position `from`.
  [[nodiscard]] constexpr Runs slice(Index from, Index length) const {
    length = std::min(length, count - from);
    if (length <= 0) return {};
    const Index head = run_from(from);
    return head >= length ? range((*this)[from], length) : Runs{(*this)[from], length, head, run, gap};
  }

  /// The indices in [low, high).
  [[nodiscard]] constexpr Runs within(Index low, Index high) const {
    return slice(count_below(low), count_below(high) - count_below(low));
  }

  [[nodiscard]] constexpr Runs shifted(Index by) const { return {start + by, count, first, run, gap}; }

  /// The indices at the given positions. One of the two sequences must be contiguous.
  [[nodiscard]] constexpr Runs at(const Runs& positions) const {
    return positions.contiguous() ? slice(positions.start, positions.count) : positions.shifted(start);
  }

  /// Where the indices of `some` stand in this sequence. They must be all of a stretch of it, or the same
  /// part of every n-th run.
  [[nodiscard]] constexpr Runs positions_of(const Runs& some) const {
    const Index from = count_below(some.start);
    if (some.contiguous()) return range(from, some.count);
    return {from, some.count, some.first, some.run, count_below(some[some.first]) - from - some.first};
  }

  bool operator==(const Runs&) const = default;
};

}  // namespace gridgemm::detail

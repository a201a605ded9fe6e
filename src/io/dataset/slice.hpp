#pragma once

#include <string>
#include <vector>

#include "io/dataset/folding.hpp"

// NumPy's basic indexing, such as [1000:2000, ::2]. A slice's text includes its brackets.

namespace gridgemm::detail::io {

/// The indices that a slice takes along one axis.
struct Range {
  Index start = 0;
  Index count = 0;
  Index step = 1;        ///< it may be negative, and is 1 unless there are several indices
  bool dropped = false;  ///< an integer chose it, so the result lacks the axis

  bool operator==(const Range&) const = default;
};

/// The ranges that take all of an array.
std::vector<Range> whole_ranges(const Extents& shape);

/// One range for each axis of `shape`. Bad input if NumPy would refuse the slice, or if it is not made of
/// integers, ranges and an ellipsis.
std::vector<Range> parse_slice(const std::string& text, const Extents& shape);

/// Whether some shape would suit it.
bool is_slice(const std::string& text);

}  // namespace gridgemm::detail::io

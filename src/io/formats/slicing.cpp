#include "io/formats/slicing.hpp"

#include <algorithm>

namespace gridgemm::detail::io {

Subarray take_slice(Found& found, const std::string& slice) {
  const bool reversed = found.origin.order == Order::column_major;
  std::vector<Range> ranges = whole_ranges(found.extents);
  if (!slice.empty()) {
    ranges =
        parse_slice(slice, reversed ? Extents(found.extents.rbegin(), found.extents.rend()) : found.extents);
    if (reversed) std::ranges::reverse(ranges);
  }
  Subarray part(found.extents, found.matrix.chunk, found.matrix.element.bytes, ranges);
  // NumPy's pages come first in either order. In Fortran's they are interleaved, and are gathered as read.
  if (reversed && found.is_npy() && part.folding().extents.size() == 3) {
    part.transpose({2, 1, 0});
    found.origin.order = Order::row_major;
    found.origin.producer += ", gathered from Fortran order";
  }
  found.extents = part.folding().extents;
  return part;
}

}  // namespace gridgemm::detail::io
